"""Find credentials in a skill. A finding never includes any part of the value."""

import re
from collections.abc import Iterator

from skillcull.contracts.lint.finding import LintFinding, LintRule
from skillcull.contracts.lint.lines import get_line_number
from skillcull.contracts.lint.sample_credentials import has_sample_context, is_sample_value
from skillcull.core.redaction.format_rules import find_formatted_secrets
from skillcull.core.redaction.redactor import find_likely_secrets
from skillcull.core.redaction.rule import Span, is_random

# The redactor also masks a random value that is merely near a label, such as the next line's id.
_LABEL = re.compile(r"""([\w-]++)(?:["']?\s?=|["']:|:\s)\s?(?:\[[^\]{]*?)?["']?\Z""")
_CREDENTIAL_LABEL = re.compile(
    r"(?:pass|pwd|secret|token|auth|cred|cookie|session|jwt|value|(?-i:(?<![a-z])K)ey|(?-i:key)"
    r"|(?:api|access|private|sign\w*|crypt\w*|licen[cs]e|master|account|client|app|tion)key)"
    r"(?!.*ids?\Z)",
    re.IGNORECASE,
)
_CREDENTIAL_SYNTAX = re.compile(
    r"""(?:://[^\s/:]*+:|\s-p\ ?|\s(?:-u|--user)\ ["']?(?:[^\s:]++:)?|\([^()\n]{1,80},\ ?
        |\b(?:bearer|basic|token|password|secret|key)[\s*`:]++)["'`]?\Z""",
    re.IGNORECASE | re.VERBOSE,
)
_URL_USER = re.compile(r"://[^\s/:]*+:\Z")
_CODE_SYNTAX = re.compile(r"://|\[.*[\],]|,.*,|\\[dux]")
_MIN_TOKEN_LENGTH = 26
"""Examples use short look-alikes of vendors' tokens. GitLab's, the shortest, has 26 characters."""
# JWTs expire, test-mode keys and password hashes are published, and an AWS key ID is no secret.
# Examples invent their own `sk-` formats.
_WEAK_FORMAT = re.compile(r"eyJ|\$|A[KS]IA|[a-z]++_test_|sk-(?!ant-|proj-|or-|svcacct-|\w{32})")
_SHORT_LOOK_ALIKE = re.compile(r"(?:sk[_-]|gh[pousr]_|xox[a-z]-).{,28}")
_GPG_FINGERPRINT = re.compile(r"(?:0x)?(?:[0-9A-F]{16}|[0-9A-F]{40})")
_LINK_QUERY = re.compile(r"\]\(https?://[^\s)?]*\?[^\s)]*\Z")
_WORD = re.compile(r"[A-Z]?[a-z]{2,}")
# `is_random` needs a digit beside a letter, or a capital inside a word.
_ALTERNATION = re.compile(r"[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z][A-Za-z]?[A-Z]|[A-Z][a-z][A-Z]")
_MIN_SECRET_LENGTH = 12
_MAX_WORD_LENGTH = 200
_LONG_TOKEN = re.compile(r"[A-Za-z0-9]{24}|A[KS]IA[A-Z0-9]{16}")
_CONTEXT_LENGTH = 800


def check_secrets(text: str, is_sample: bool = False) -> Iterator[LintFinding]:
    """Report one finding a line. If `is_sample`, only vendors' tokens and URL passwords."""
    line_numbers = {
        get_line_number(text, start)
        for start, end in _find_secrets(text)
        if _is_credential(text, start, end, is_sample)
    }
    message = "This looks like a credential. Revoke it, and name a variable in its place."
    yield from (LintFinding(LintRule.SECRET, message, number) for number in sorted(line_numbers))


def _is_credential(text: str, start: int, end: int, is_sample: bool) -> bool:
    value, preceding = text[start:end], text[max(start - _MAX_WORD_LENGTH, 0) : start]
    is_truncated = "..." in text[end - 2 : end + 3] or text.startswith("…", end)
    is_url_fragment = text.endswith("#diff-", 0, start + len("diff-"))
    if is_truncated or is_url_fragment or is_sample_value(value):
        return False
    if _SHORT_LOOK_ALIKE.fullmatch(value):
        return False
    is_vendor_token = (
        len(value) >= _MIN_TOKEN_LENGTH
        and not _WEAK_FORMAT.match(value)
        and _has_token_format(text, start, end, known_only=True)
    )
    if has_sample_context(text, start, end, is_vendor_token):
        return False
    if is_vendor_token:
        return True
    if is_sample and not _URL_USER.search(preceding):
        return False
    return not _is_identifier(value, preceding) or _has_token_format(text, start, end)


def _find_secrets(text: str) -> Iterator[Span]:
    """The redactor is slow, so it gets only the context of the words that can be a secret."""
    words = [word for word in text.split() if len(word) >= _MIN_SECRET_LENGTH]
    candidates = set(filter(_may_be_secret, set(words)))
    if not candidates:
        return
    windows: list[Span] = []
    offset = 0
    for word in filter(candidates.__contains__, words):
        start = text.index(word, offset)
        offset = start + len(word)
        if windows and start - _CONTEXT_LENGTH <= windows[-1][1]:
            windows[-1] = windows[-1][0], offset + _CONTEXT_LENGTH
        else:
            windows.append((max(start - _CONTEXT_LENGTH, 0), offset + _CONTEXT_LENGTH))
    for offset, end in windows:
        for span in find_likely_secrets(text[offset:end]):
            yield offset + span[0], offset + span[1]


def _may_be_secret(word: str) -> bool:
    if len(word) > _MAX_WORD_LENGTH or _LONG_TOKEN.search(word):
        return True
    return bool(_ALTERNATION.search(word)) and is_random(word)


def _has_token_format(text: str, start: int, end: int, known_only: bool = False) -> bool:
    """Some formats are recognized by a public id or a URL before the secret part."""
    offset = max(start - _MAX_WORD_LENGTH, 0)
    context = text[offset:end]
    spans = find_formatted_secrets(context, context.lower(), known_only)
    return any(offset + stop > start for _, stop in spans)


def _is_identifier(value: str, preceding: str) -> bool:
    """Return whether `value` is a record's id, a key's fingerprint, a name or part of a link."""
    if _GPG_FINGERPRINT.fullmatch(value) or _LINK_QUERY.search(preceding):
        return True
    label = _LABEL.search(preceding)
    has_label = label and _CREDENTIAL_LABEL.search(label[1])
    if not has_label and not _CREDENTIAL_SYNTAX.search(preceding):
        return True
    return bool(_CODE_SYNTAX.search(value)) or len(_WORD.sub("", value)) <= len(value) // 4
