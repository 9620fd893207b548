"""Drop the findings that a `skillcull-ignore: RULE` comment suppresses."""

import re
from collections.abc import Iterable, Iterator

from skillcull.contracts.lint.finding import LintFinding, LintRule

_DIRECTIVE = re.compile(r"skillcull-ignore: *([a-z]+(?:(?:-|, *)[a-z]+)*)")
_COMMENT_OPENER = re.compile(r"\s*(?:<!--|#|//|/\*|--|;)\s*")


def filter_suppressed(findings: Iterable[LintFinding], text: str) -> Iterator[LintFinding]:
    """A directive applies to its line, and to the next one if the comment starts its line.

    `hidden-text` is never suppressed, because it protects the user from the skill's author.
    """
    suppressed = set()
    for number, line in enumerate(text.split("\n") if "skillcull-ignore" in text else (), 1):
        if directive := _DIRECTIVE.search(line):
            is_standalone = _COMMENT_OPENER.fullmatch(line, 0, directive.start())
            for rule in directive[1].split(","):
                suppressed.add((rule.strip(), number))
                if is_standalone:
                    suppressed.add((rule.strip(), number + 1))
    for finding in findings:
        if finding.rule is LintRule.HIDDEN_TEXT or (finding.rule, finding.line) not in suppressed:
            yield finding
