"""Credentials that their own format identifies: vendors' tokens, private keys and hashes."""

import json
import os
import re
from collections.abc import Iterator
from functools import cache
from importlib.machinery import PathFinder

from skillcull.core.redaction.rule import SecretRule, Span, compile_pattern, is_random

_RULE_PACKAGE = "microsoft_security_utilities_secret_masker"
_RULE_FILE = "GeneratedRegexPatterns/HighConfidenceSecurityModels.json"

# Vendors that the rule package lacks. `_find_unlisted_tokens` covers most others.
_PREFIXES = """
    ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- gldt- glrt- glptt- glcbt- ATATT ATCTT ATBB
    sk- sk_ rk_live_ rk_test_ whsec_ sq0atp- sq0csp- shpat_ shpca_ shppa_ shpss_
    xoxa- xoxb- xoxc- xoxe- xoxp- xoxr- xoxs- xapp- xkeysib- xsmtpsib-
    hf_ gsk_ xai- pplx- r8_ nvapi- tvly- lsv2_ pcsk_ AIza GOCSPX- ABSK LTAI
    npm_ pypi- rubygems_ dckr_pat_ AKCp cmVmdGtu sbp_ sb_secret_ dop_v1_ doo_v1_ dor_v1_
    pscale_ tskey- nfp_ fo1_ pul- glsa_ glc_ sntrys_ sntryu_ NRAK- PMAK- lin_api_ ntn_ figd_
    pat-na1- pat-eu1- AGE-SECRET-KEY- skillcull_
""".split()  # noqa: SIM905
_DOTTED_PREFIXES = ("SG.", "ya29.", "hvs.", "hvb.", "dp.pt.", "dp.st.", "sl.", "sk.eyJ", "1//0")
_UNLISTED_PREFIX = r"(?:(?<![\w\\-])|(?<=\\[nrt]))[a-z][a-z0-9_-]{1,23}\Z"
PUBLIC_ID_PREFIX = r"(?:sha\d+|pk|pub|msg|req|resp|call|toolu|chatcmpl|file|price|cs|pi)[_-]"

_LONG_WORD = r"[A-Za-z0-9_+/~.$-]{20,}"
_BASE64 = "[A-Za-z0-9+/=]"
_KEY_MARKER = r"[A-Z0-9\ ]{0,30}PRIVATE\ KEY(?:\ BLOCK)?\ ?-{4,5}"


def _anchor_prefix(prefix: str) -> str:
    """Match `prefix` at a word start, also after `\\n`, `%3D` or an ANSI color code.

    The literal comes first, since the engine then skips to its occurrences.
    """
    literal = re.escape(prefix)
    after_escape = rf"(?<=\\[nrt]{literal})|(?<=%[0-9A-F]{{2}}{literal})|(?<=\dm{literal})"
    return f"{literal}(?:(?<![A-Za-z0-9]{literal})|{after_escape})"


def _has_token_body(value: str) -> bool:
    return is_random(value, 20) or bool(compile_pattern("[A-Za-z0-9]{24}").search(value))


_RULES = (
    SecretRule(
        ("private key",),
        rf"""----[-\ ]BEGIN{_KEY_MARKER}(?:
              (?s:(?!----).)*+-{{4,5}}\ ?END[A-Z0-9\ ]{{0,50}}-{{4,5}}
            | (?:(?:\s|\\+[nr]|["',]){{0,40}}+(?:{_BASE64}{{16,}}+|[A-Z][\w-]{{3,12}}:\ .*+))*+
        )""",
    ),
    SecretRule(  # a key whose first lines were cut off
        ("private key",),
        rf"(?<!{_BASE64})(?:{_BASE64}++\r?\n)++(?:-----END{_KEY_MARKER})?",
        accept=lambda value: value.endswith("-"),
    ),
    SecretRule(("private-lines",), rf"Private-Lines:\ \d+\s+(?P<secret>(?:{_BASE64}++\r?\n)++)"),
    SecretRule(
        ("ls0tls1crudjti",), rf"LS0tLS1CRUdJTi(?!BDRVJU|BQVUJM){_BASE64}{{40,}}"
    ),  # base64 PEM
    SecretRule(('"kty',), r"""" (?:d|p|q|dp|dq|qi|k) \\?":\s?\\?" (?P<secret>[\w-]{20,})"""),  # JWK
    SecretRule(("akia", "asia"), r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"),
    SecretRule(  # the secret access key beside an AWS key ID
        ("akia", "asia"),
        r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{40}(?![\w+/=])",
        scope=r"A[KS]IA[A-Z0-9]{16}(?s:.{0,200})",
        accept=lambda value: is_random(value) and not value.islower(),
    ),
    SecretRule(
        ("eyj",),
        rf"{_anchor_prefix('eyJ')}[\w-]{{8,}}+(?:\.[\w-]*+){{0,2}}(?:\.[\w-]++){{0,2}}",
        accept=lambda value: value.count(".") > 1,
    ),
    SecretRule(
        ("hooks.slack.com", "/api/webhooks/", "webhook.office.com", "hooks.zapier.com"),
        r"""(?:hooks\.(?:slack|zapier)\.com/\w{1,12}|discord(?:app)?\.com/api/webhooks
            |webhook\.office\.com/\w{1,12})/(?P<secret>[\w/@-]{20,})""",
    ),
    SecretRule((":aa",), r"(?<!\d)\d{8,10}:AA[\w-]{30,}"),  # Telegram
    SecretRule(
        tuple(f"-us{digit}" for digit in range(1, 10)), r"(?<!\w)[0-9a-f]{32}-us\d{1,2}\b"
    ),  # Mailchimp
    SecretRule(("key-",), r"\bkey-[0-9a-f]{32}\b"),  # Mailgun
    SecretRule(("sk",), r"SK(?<!\wSK)[0-9a-f]{32}\b"),  # Twilio
    SecretRule(("eaa",), r"EAA(?<![\w+/]EAA)[A-Za-z0-9_-]{57,}", accept=is_random),  # Meta, Square
    SecretRule((".atlasv1.",), r"\w{14}\.atlasv1\.[\w=-]{40,}"),  # Terraform Cloud
    SecretRule(  # Discord and Airtable: a public ID, then the secret
        (".",),
        r"\.(?:(?<=[A-Za-z0-9]{23}\.)[\w-]{6}\.[\w-]{27,}|(?<=pat\w{14}\.)[0-9a-f]{64})",
        accept=is_random,
    ),
    SecretRule(  # crypt(3) password hashes
        ("$2", "$1$", "$5$", "$6$", "$y$", "$apr1$", "$argon2"),
        r"\$(?:2[aby]|[156y]|apr1|argon2\w{1,2})\$[\w$./+=,]{25,}",
    ),
)


def find_formatted_secrets(text: str, lowered: str, known_only: bool = False) -> Iterator[Span]:
    """If `known_only`, omit the tokens that only follow the `prefix_random` convention."""
    # Most texts have no word as long as the shortest token, and skip every rule.
    if not (long_words := " ".join(compile_pattern(_LONG_WORD).findall(text))):
        return
    for rule in _RULES:
        yield from rule.find_spans(text, lowered)
    for prefix in filter(long_words.__contains__, (*_PREFIXES, *_DOTTED_PREFIXES)):
        yield from _get_prefix_rule(prefix).find_spans(text, lowered)
    for signature, pattern in _load_packaged_rules():
        if signature in long_words:
            for match in compile_pattern(pattern).finditer(text):
                yield match.span("refine" if "refine" in match.re.groupindex else 0)
    if not known_only:
        yield from _find_unlisted_tokens(text)


@cache
def _get_prefix_rule(prefix: str) -> SecretRule:
    if prefix in _DOTTED_PREFIXES:
        pattern = _anchor_prefix(prefix) + r"[\w-]{2,}+(?:\.[\w-]++)*+"
        return SecretRule((prefix.lower(),), pattern, accept=lambda value: is_random(value, 28))
    pattern = _anchor_prefix(prefix) + "[A-Za-z0-9_-]{16,}+=*+"
    return SecretRule((prefix.lower(),), pattern, accept=_has_token_body)


@cache
def _load_packaged_rules() -> list[tuple[str, str]]:
    """Return (signature, pattern) pairs. Importing the package would compile every pattern."""
    spec = PathFinder.find_spec(_RULE_PACKAGE)
    if not spec or not spec.origin:
        raise ModuleNotFoundError(f"The dependency {_RULE_PACKAGE} is not installed.")
    with open(os.path.join(os.path.dirname(spec.origin), _RULE_FILE), "rb") as file:
        rules = json.load(file)
    return sorted({(word, rule["Pattern"]) for rule in rules for word in rule["Signatures"]})


def _find_unlisted_tokens(text: str) -> Iterator[Span]:
    """The common convention: a lower-case prefix, then at least 32 random base62 characters."""
    for match in compile_pattern(r"[_-][A-Za-z0-9]{32,}+(?![+/])[A-Za-z0-9_-]*+").finditer(text):
        body, start = match[0], match.start()
        prefix = compile_pattern(_UNLISTED_PREFIX).search(text, max(start - 24, 0), start)
        is_mixed_case = not body.islower() and not body.isupper()
        is_public = prefix and compile_pattern(PUBLIC_ID_PREFIX).match(text, prefix.start())
        if prefix and not is_public and is_mixed_case and is_random(body):
            yield prefix.start(), match.end()
