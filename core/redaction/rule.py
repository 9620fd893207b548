"""A lazily compiled pattern, and the tests on values that rules share.

Every pattern must run in linear time: a repetition is bounded, or it consumes what it scans.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache

MASK = "[redacted]"

Span = tuple[int, int]

compile_pattern: Callable[[str], re.Pattern[str]] = cache(re.compile)

# The quotes may be escaped, as in JSON inside JSON. An unclosed string ends with its line.
QUOTED_VALUE = r"""(?:
      (?P<triple>"{3}|'{3})(?P<secret_multiline>(?s:(?!(?P=triple)).)*+)
    | (?P<escape>\\{1,7})["'](?P<secret_escaped>(?:(?!(?P=escape)["'])(?:\\{1,8}.|.))*+)
    | (?P<quote>["'`])(?P<secret_quoted>(?:\\.|(?P=quote){2}(?=\w)|(?!(?P=quote)).)*+)
    | [“‘「](?P<secret_typographic>[^”’」\n]*+)
)"""

_REFERENCE = r"""(?x)
      \$\{[^}]*\}? | \$\(.* | \$(?:env:)?[A-Za-z_]+\d? | %\w+% | %\(?\w*\)?s
    | [$\#]?\{\{.* | \#?\{[\w.()\[\]'"]*\}? | <[\w .:/-]*>? | \$\d
    | [*x.•…_-]+ | (?:op|vault|arn):.* | (?i:your[-_ ][a-z_ -]+)
"""
_ALTERNATION = r"\d(?=[A-Za-z])|[A-Za-z](?=\d)|[a-z](?=[A-Z]{2})|[A-Z](?=[a-z][A-Z])"
_MAX_INSPECTED_LENGTH = 256


class SecretRule:
    """Reports the last group of each match whose name starts with `secret`, or the whole match.

    Args:
        keywords: In lower case. The pattern is compiled only for a text that contains one.
        pattern: A verbose regular expression.
        scope: If given, `pattern` is applied only inside the matches of this expression.
        accept: Takes the matched value, and returns whether it is a secret.
    """

    def __init__(
        self,
        keywords: tuple[str, ...],
        pattern: str,
        scope: str | None = None,
        accept: Callable[[str], object] | None = None,
    ) -> None:
        self.keywords = keywords
        self._pattern, self._scope = f"(?x){pattern}", scope and f"(?x){scope}"
        self._accept = accept or is_literal

    def find_spans(self, text: str, lowered: str) -> Iterator[Span]:
        if not any(map(lowered.__contains__, self.keywords)):
            return
        scopes = compile_pattern(self._scope).finditer(text) if self._scope else None
        for scope in map(re.Match.span, scopes) if scopes else [(0, len(text))]:
            for match in compile_pattern(self._pattern).finditer(text, *scope):
                start, end = get_secret_span(match)
                if self._accept(text[start:end]):
                    yield start, end


def get_secret_span(match: re.Match[str]) -> Span:
    group = match.lastgroup or ""
    return match.span(group if group.startswith("secret") else 0)


def is_literal(value: str) -> bool:
    """False for an empty value, a variable reference, a template or a placeholder."""
    if len(value) > _MAX_INSPECTED_LENGTH:
        return True
    if value.startswith(("<", "{")) and is_random(value):
        return True
    return bool(value.strip()) and not compile_pattern(_REFERENCE).fullmatch(value)


def is_random(value: str, min_length: int = 12) -> bool:
    """Whether digits and letter cases alternate more often than in words and identifiers."""
    if len(value) < min_length:
        return False
    segments = compile_pattern(r"[^-_.:/=\s]{6,}").findall(value[:_MAX_INSPECTED_LENGTH])
    counts = (len(compile_pattern(_ALTERNATION).findall(segment)) for segment in segments)
    return sum(count for count in counts if count > 1) > 2
