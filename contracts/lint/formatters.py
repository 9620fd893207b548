"""Format lint findings as text, JSON or SARIF. Paths are relative to `base`."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from skillcull.contracts.lint.finding import LintFinding, LintRule
from skillcull.core.redaction.redactor import redact_label
from skillcull.core.utils.text import format_count, to_single_line

_MAX_REPEATS = 10


def format_text(findings: Sequence[LintFinding], skill_count: int, base: Path) -> str:
    """Format one line a finding, but only the first of a long series."""
    template = "{file}:{line}: {level}: {message} [{rule}]"
    lines = []
    for first, *others in _group_repeats(findings):
        lines.append(to_single_line(template.format_map(_to_record(first, base))))
        if others:
            lines.append(f"  And {len(others):,} more like it, which --json lists.")
    errors = sum(finding.rule.level == "error" for finding in findings)
    totals = f"{format_count(errors, 'error')}, {format_count(len(findings) - errors, 'warning')}"
    return "\n".join([*lines, f"Checked {format_count(skill_count, 'skill')}: {totals}."])


def format_json(findings: Sequence[LintFinding], skill_count: int, base: Path) -> dict[str, Any]:
    return {"skills": skill_count, "findings": [_to_record(finding, base) for finding in findings]}


def format_sarif(findings: Sequence[LintFinding], base: Path) -> dict[str, Any]:
    from importlib.metadata import version

    rules = [
        {
            "id": rule.value,
            "shortDescription": {"text": rule.summary},
            "defaultConfiguration": {"level": rule.level},
        }
        for rule in LintRule
    ]
    driver = {"name": "skillcull", "version": version("skillcull"), "rules": rules}
    results = [_to_sarif_result(finding, base) for finding in findings]
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": results}],
    }


def _group_repeats(findings: Sequence[LintFinding]) -> Iterable[list[LintFinding]]:
    """Group over `_MAX_REPEATS` findings of one rule in a file, or with one message."""
    message_counts = Counter(finding.message for finding in findings)
    file_counts = Counter((finding.rule, finding.file) for finding in findings)
    groups: dict[object, list[LintFinding]] = defaultdict(list)
    for index, finding in enumerate(findings):
        key: object = index
        if file_counts[finding.rule, finding.file] > _MAX_REPEATS:
            key = finding.rule, finding.file
        elif message_counts[finding.message] > _MAX_REPEATS and finding.rule != LintRule.SECRET:
            key = finding.message
        groups[key].append(finding)
    return groups.values()


def _to_sarif_result(finding: LintFinding, base: Path) -> dict[str, Any]:
    relative = Path(os.path.relpath(finding.file or base, base)).as_posix()
    location = {
        "artifactLocation": {"uri": quote(os.fsencode(relative))},
        "region": {"startLine": finding.line},
    }
    return {
        "ruleId": finding.rule.value,
        "level": finding.rule.level,
        "message": {"text": _redact_message(finding)},
        "locations": [{"physicalLocation": location}],
        "properties": {"skill": finding.skill},
    }


def _to_record(finding: LintFinding, base: Path) -> dict[str, Any]:
    return {
        "rule": finding.rule.value,
        "level": finding.rule.level,
        "skill": finding.skill,
        "file": finding.file and finding.file.removeprefix(f"{base}{os.sep}"),
        "line": finding.line,
        "message": _redact_message(finding),
    }


def _redact_message(finding: LintFinding) -> str:
    """Messages can quote the skill, and CI logs can be public."""
    return redact_label(finding.message)
