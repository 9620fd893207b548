"""Classifies a label, such as `db_password`, by how strongly it implies a secret value."""

from functools import lru_cache

from skillcull.core.redaction.rule import compile_pattern

NOT_SECRET, WEAK, MEDIUM, STRONG, PASSWORD = range(5)

_TRANSLATED_LABELS = (
    *("密码", "密碼", "密钥", "口令", "令牌", "パスワード", "비밀번호"),
    *("пароль", "contraseña", "senha", "kennwort"),
)
LABEL_KEYWORDS = (
    *("pass", "pw", "secret", "token", "key", "cred", "auth", "sessionid", "sessid", "salt"),
    *("psk", "_pat", "mnemonic", *_TRANSLATED_LABELS),
)

# These apply to a label's words, in lower case and joined by spaces.
_STRENGTHS = (
    (
        PASSWORD,
        r"pass ?(?:w(?:or)?d|wort|phrase|code)|(?:\b|db)pwd|(?<=\w )pw|(?<=\w )pass|mnemonic|"
        r"\b(?:require|store|key|ssh|db|bind)pass|masterauth|" + "|".join(_TRANSLATED_LABELS),
    ),
    (
        STRONG,
        r"secret|token|credentials?|\bcreds|\bpsk|(?<=\w )pat|(?:api|access|secret|private|priv"
        r"|account|signing|encryption|master|auth|license|subscription|shared|client|app) ?key",
    ),
    (MEDIUM, r"(?<=\w )key|\bauth(?:orization)?|\bpass|\bpw|passwords|api ?keys|sess(?:ion)?id"),
    (WEAK, r"keys?|tokens|secrets|salt"),
)
_VARIANT_SUFFIX = (
    r"(?: (?:\d+|v|prod|production|dev|development|staging|test|live|local|base|value|old|new|b"
    r"|data|string|str|hash|confirm|confirmation|plain|text|raw|admin|root))*"
)
_METADATA_SUFFIX = (
    r" (?:files?|path|dir|names?|ids?|url|uri|arn|ref|type|length|len|count|limit|size|policy"
    r"|env|var|field|header|prefix|endpoint|ttl|expiry|expires|at|stdin|method|provider|version"
    r"|threshold|rate|address|algorithm|format|mode|label|pattern|regex|fingerprint|domain|host|user|username)$"
)
_PUBLIC_LABEL = (
    r"\b(?:public|publishable|pub|foreign|sort|partition|cache|idempotency|object|row|routing"
    r"|issue|project|translation|page|next|continuation|max|eos|bos|pad|unk|mask|cancellation"
    r"|citation|all|design|first|second|render|test(?= pass$)) (?:key|token|key token|pass)$"
)


@lru_cache(4096)
def classify_label(label: str) -> int:
    """Return the strength of `label` as evidence that its value is a secret."""
    if not any(map(label.lower().__contains__, LABEL_KEYWORDS)):
        return NOT_SECRET
    words = compile_pattern(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+").findall(label)
    name = " ".join(words).lower()
    if compile_pattern(_PUBLIC_LABEL).search(name):
        return NOT_SECRET
    for strength, pattern in _STRENGTHS:
        if matches := list(compile_pattern(rf"(?:{pattern})(?= |$)").finditer(name)):
            suffix = name[matches[-1].end() :]
            if compile_pattern(_VARIANT_SUFFIX).fullmatch(suffix):
                return strength
            if compile_pattern(_METADATA_SUFFIX).search(suffix):
                return MEDIUM if name.endswith("secret id") else NOT_SECRET
            # DB_PASSWORD_REPLICA names a password, and passwordStrength does not.
            return (
                strength
                if label.isupper() and strength >= STRONG
                else max(min(strength, STRONG) - 1, WEAK)
            )
    return NOT_SECRET
