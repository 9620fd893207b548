"""Values that a label identifies, such as `password: VALUE`, in data files, code and prose.

The label decides how much evidence the value must add: none for `db_password`, a digit for
`deploy_key`, and randomness for a bare `key`.
"""

import re
from collections.abc import Iterator

from skillcull.core.redaction.label_strength import (
    LABEL_KEYWORDS,
    MEDIUM,
    NOT_SECRET,
    PASSWORD,
    STRONG,
    WEAK,
    classify_label,
)
from skillcull.core.redaction.rule import (
    MASK,
    QUOTED_VALUE,
    Span,
    compile_pattern,
    get_secret_span,
    is_literal,
    is_random,
)

_QUOTE = r"""(?:\\{0,7}["'`])?"""
_BLANK = r"[ \t\xa0]{0,40}+"
# What can stand between a label and its value, in lower case. The first that matches is used.
_SEPARATORS = {
    # name: LABEL, value: VALUE, and a Terraform variable's default
    "pair": rf"""{_QUOTE}(?:
          (?:[,\s]|\\n){{1,40}}+{_QUOTE}(?:parameter)?(?:value|default){_QUOTE}{_BLANK}[:=]
        | "\ \{{[^{{}}]{{0,200}}?default{_BLANK}=
    ){_BLANK}""",
    "element": r"""
        (?:</(?:key|name)>\s{0,40}<(?:string|value) | \\?" | (?:\ [\w:]{1,40}=[^<>\ ]{2,200}){0,4})>
        (?=[^<]{1,4096}+</|<!\[cdata)\s{0,40}+(?:<!\[cdata\[)?""",
    # An optional type, an operator, and perhaps a line break before a string
    "assignment": rf"""{_QUOTE}(?:\]|\*\*)?
        (?:\??:\ ?[&\w\[\]<>|?.'\ ]{{1,30}}?(?=\ =|=["'])|\ (?:as\ )?string(?=\ =)|\[\d{{0,4}}\])?
        {_BLANK}(?:[=:]\[redacted\](?=\ ["'])  # => or :=, as earlier rules left it
            |===?|!==?|=>|:=|\?=|\|\|=|<-|:-(?=[^\s}}]{{1,200}}\}})|=|:(?!:)|：|%3d)
        (?:\*\*(?=\ ))?{_BLANK}(?:(?<=:\ )(?:!!|&(?!'))[a-z_]{{1,20}}\ (?=\S))?
        (?:\r?\n{_BLANK}(?=["'][^\n"']{{1,4096}}+["'](?!\ ?:)))?""",
    "argument": rf"""(?:{_QUOTE},\s{{0,20}}|\(|["']?[)\]]?\ (?:\|\||\?\?|or)\ )
        (?=\\{{0,7}}["'])""",
    "prose": r"""(?:\ (?:for|of|on)(?:\ [\w@.'-]{1,40}+){1,3}?)?\ (?:is|was|to)(?:\ now)?:?\s
        |\ for(?:\ [\w@.'-]{1,40}+){1,3}?:\s|[是为は]\ ?""",
    "space": r"(?:[ \t]|\\t){1,40}+",
}
_LABEL = r"(?x)(?:{})[a-z0-9_.-]{{0,48}}+(?P<end>)(?:{})".format(
    "|".join(LABEL_KEYWORDS),
    "|".join(f"(?P<{name}>{value})" for name, value in _SEPARATORS.items()),
)
_STRING_PREFIX = (
    r"(?:(?:(?P<call>[A-Za-z.:]{1,30})\(|\[\]byte\(|\[|[rbufRBLN@$]{1,2})(?=\\{0,7}[\"']))?"
)
_VALUE = rf"""(?x){_STRING_PREFIX}{QUOTED_VALUE}
    | \{{(?P<secret_braced>[^\s{{}}:"']{{1,200}}+)\}}(?=;)"""
_CONSTRUCTOR = r"(?:Str|String|from|Some|[bB]ytes|encode)$"
_BLOCK_SCALAR = r"""(?x)(?:[|>][-+]?|(?<=:\ )\[redacted\])\r?\n
    (?P<indent>[ ]++)(?P<secret>.*+(?:\n(?P=indent).*+)*+)"""

# Where an unquoted value ends.
_VALUE_END = r"""\s|[，。；]|\\{0,7}["'`](?!\w)|\\[nr](?=\s|\\|[\w-]{1,60}[=:])|</"""
_NEXT_PARAMETER = r"|[;&,](?=[A-Za-z_][\w -]{1,40}=)"

_KEYWORD_VALUE = r"""(?xi)true|false|null|none|nil|undefined|yes|no|on|off|str|string|int|bool
    |boolean|number|bytes|text|any|required|optional|await|new|lambda|function|async|not|include
    |same-origin|omit|inherit|write|read|secretstr|bearer|basic|n/a|!(?:ref|sub|getatt|vault|secret|env)|[^\w]{1,3}"""
_STOP_WORD = r"""(?xi)a|an|the|is|are|was|to|of|in|for|and|or|if|it|its|this|that|with|from|at|as
    |by|be|must|should|can|will|may|use|using|we|i|you|your|my|our|what|how|when|which|please
    |flag|option|argument|min|minimum|max|only|see|one|all|each|reset|expired|invalid|missing"""
# The start of a call, a subscript or a collection literal.
_EXPRESSION = r"""(?x)[&*@$:]?(?:[A-Za-z_]++\d{0,2}(?:\??\.|::|->))*+[A-Za-z_]++\d{0,2}!?[(\[<]
    (?:r?["'{$)]|$|[A-Za-z_.]++(?:\d?_[a-z_]++|\d)?(?:[=,()\[\]>]|$)|\d{1,4}[,)\]])
    | [{(\[]++[A-Za-z_"']*+:?$"""
_ATTRIBUTE = r"[A-Za-z_]++(?:\??\.[A-Za-z_]++\d?)++!?"
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_PATH_OR_URL = r"(?:~|\.{0,2})(?:/[a-z_.-][\w.-]*+)++/?|\w+://.*"
# Letters with a digit or a symbol, unlike a lower-case identifier, a version or an algorithm.
_PASSWORD_LIKE = r"""(?x)(?=.*[A-Za-z])(?=.*[\d!@#$%^])(?![a-z\d]++(?:[-_./:][a-z\d]++)++$)
    (?!(?i:[a-z]{0,2}[\d.,]++[a-z]{0,5}|(?:sha|aes|oauth|base|argon|pbkdf|utf|fido)-?\d.*)$)
    [!#-&*-Z^_a-z~]{6,}"""
_MAX_CANDIDATE_LENGTH = 128
"""Only this much of an unquoted value is inspected, which keeps rejections linear."""


def find_labelled_secrets(text: str, lowered: str, min_strength: int = WEAK) -> Iterator[Span]:
    if not any(map(lowered.__contains__, LABEL_KEYWORDS)):
        return
    position = 0
    while match := compile_pattern(_LABEL).search(lowered, position):
        position = match.end()
        label_start = _find_label_start(lowered, match.start())
        label = text[label_start : match.start("end")]
        strength = classify_label(label)
        if strength < min_strength:
            position = match.start("end")
            continue
        preceding = text[max(label_start - 40, 0) : label_start]
        span = _find_value(text, match, label, preceding, strength)
        if span:
            position = span[1]
            yield span


def is_secret_entry(label: str, value: str) -> bool:
    """Whether `value` is a secret, given that it is the whole value of `label`."""
    return _is_secret_value(value, classify_label(label[-100:]))


def _find_label_start(lowered: str, keyword_start: int) -> int:
    before = lowered[max(keyword_start - 48, 0) : keyword_start]
    if lowered.startswith("key", keyword_start):
        for qualifier in ("api ", "access ", "secret ", "private ", "license ", "public "):
            if before.endswith(qualifier):
                return keyword_start - len(qualifier)
    remainder = before.rstrip("abcdefghijklmnopqrstuvwxyz0123456789_.-")
    follows_escape = remainder.endswith("\\") and before.startswith(("n", "r", "t"), len(remainder))
    return keyword_start - len(before) + len(remainder) + follows_escape


def _find_value(
    text: str, match: re.Match[str], label: str, preceding: str, strength: int
) -> Span | None:
    """Return the span of the secret after the label and separator in `match`, if any."""
    separator, start = match.lastgroup, match.end()
    if separator == "element":
        end = _find_end(text, start, r"</|\]\]>")
        value = text[start:end].rstrip()
        return (start, start + len(value)) if _is_secret_value(value, strength) else None
    if strength >= MEDIUM and (block_span := _find_block_scalar(text, start, preceding)):
        return block_span
    is_option = label.startswith("-") and separator in ("space", "argument", "prose")
    if is_option and separator == "prose":
        return None
    is_quoted = compile_pattern(r"""\S{0,40}["'`“‘「{]""").match(text, start)  # cheap to compile
    quoted = compile_pattern(_VALUE).match(text, start) if is_quoted else None
    is_explicit = separator in ("assignment", "pair") or is_option
    if separator in ("space", "prose") and quoted and strength == PASSWORD:
        is_explicit = True  # as in SQL
    if separator == "argument" and label.lower().startswith(("set", "with"), label.rfind(".") + 1):
        is_explicit = True
    if not is_explicit:
        strength = MEDIUM if strength >= STRONG else WEAK
    if quoted and quoted["call"] and not compile_pattern(_CONSTRUCTOR).search(quoted["call"]):
        strength = WEAK  # the argument is more likely a name, as in getenv("API_KEY")
    if match["assignment"] == ":" and not quoted and strength == STRONG:
        strength = MEDIUM  # more likely a namespace, as in token:refresh
    if quoted:
        span = get_secret_span(quoted)
        return span if _is_secret_value(text[slice(*span)], strength) else None
    if is_option and text.startswith("-", start):
        return None
    return _find_unquoted_value(text, match, label, preceding, strength)


def _find_block_scalar(text: str, start: int, preceding: str) -> Span | None:
    """Earlier rules masked a YAML block's indicator and left its lines, which are indented."""
    indentation = " " * (len(preceding.rpartition("\n")[2]) + 1)
    if not text.startswith(("|", ">", f"{MASK}\n{indentation}"), start):
        return None
    block = compile_pattern(_BLOCK_SCALAR).match(text, start)
    return block.span("secret") if block else None


def _find_unquoted_value(
    text: str, match: re.Match[str], label: str, preceding: str, strength: int
) -> Span | None:
    start, separator = match.end(), match[match.lastgroup or 0]
    line_prefix = preceding.rpartition("\n")[2]
    starts_line = not line_prefix.strip(" \t-") or line_prefix == "export "
    is_variable = separator == "=" and (label.isupper() or starts_line)
    if preceding.endswith(("?", "&")):
        terminator = _VALUE_END + "|[&#]"
    elif preceding.endswith(";") and separator == "=":  # a connection string
        terminator = r"""\n|;(?![^\s=;"'<\\]{1,60}+(?![\w ]{0,40}=))|\\{0,7}["'`](?!\w)"""
    else:
        terminator = _VALUE_END + ("" if is_variable else _NEXT_PARAMETER)
    end = _find_end(text, start, terminator, _MAX_CANDIDATE_LENGTH)
    word = text[start:end]
    value = _strip_punctuation(word)
    is_code = not is_variable and word[len(value) :].startswith((",", ")", ";"))
    if not _is_secret_value(value, strength) or _is_syntax(value, word, label, is_code):
        return None
    if len(word) == _MAX_CANDIDATE_LENGTH:
        return start, _find_end(text, end, terminator)
    has_more_words = compile_pattern(r" [^\W\d]").match(text, end)
    if has_more_words and value.isalpha() and separator != "=" and not is_random(value):
        if compile_pattern(_STOP_WORD).fullmatch(value):
            return None
        if strength < PASSWORD and not label.startswith("-"):
            return None
    is_setting = starts_line and separator != "=" and match.lastgroup == "assignment"
    if has_more_words and is_setting and strength == PASSWORD and value.isalpha():
        return start, _find_end(text, end, r"[\r\n]| #| [\w-]{1,60}=")  # a passphrase
    return start, start + len(value)


def _find_end(text: str, start: int, terminator: str, max_length: int | None = None) -> int:
    limit = min(start + max_length, len(text)) if max_length else len(text)
    match = compile_pattern(terminator).search(text, start, limit)
    return match.start() if match else limit


def _strip_punctuation(word: str) -> str:
    """Remove what belongs to the enclosing sentence or expression."""
    value = word.removesuffix("):").rstrip(",;.)]}")
    return (
        value + "]" if value.endswith(MASK[:-1]) and word[len(value) :].startswith("]") else value
    )


def _is_syntax(value: str, word: str, label: str, is_code: bool) -> bool:
    """Whether an unquoted value is an expression that refers to a secret, not a literal."""
    if any(map(word.__contains__, "([<{")) and compile_pattern(_EXPRESSION).match(word):
        return True
    if is_random(value):
        return False
    if "." in value and compile_pattern(_ATTRIBUTE).fullmatch(value):
        return classify_label(value) > NOT_SECRET or is_code or "env" in value
    is_identifier = value.replace("_", "").isalpha()
    return is_identifier and is_code and (classify_label(value) > NOT_SECRET or "_" in value)


def _is_secret_value(value: str, strength: int) -> bool:
    if strength == NOT_SECRET or not is_literal(value):
        return False
    if value.startswith(MASK):
        return strength >= STRONG
    head = value[:_MAX_CANDIDATE_LENGTH]
    is_path = "/" in head and compile_pattern(_PATH_OR_URL).fullmatch(head)
    if is_path and not (head.startswith("/") and strength >= STRONG and is_random(head, 20)):
        return False
    if strength >= STRONG:
        is_count = strength < PASSWORD and len(value) < 6 and value.replace(".", "").isdecimal()
        return not is_count and not compile_pattern(_KEYWORD_VALUE).fullmatch(head)
    if " " in head:
        return False
    if strength == WEAK:
        return is_random(value, 16) and not compile_pattern(_UUID).fullmatch(head)
    return is_random(value, 8) or bool(compile_pattern(_PASSWORD_LIKE).fullmatch(head))
