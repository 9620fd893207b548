"""The catalogue of lint rules, and the findings that they report."""

import os
from enum import StrEnum
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from skillcull.core.models.skill import Skill

LintLevel = Literal["error", "warning"]


class LintRule(StrEnum):
    level: LintLevel
    summary: str

    FRONTMATTER = "frontmatter", "error", "A coding agent would drop the skill."
    SKIPPED_FILE = "skipped-file", "error", "A file cannot be used."
    BROKEN_CONTRACT = "broken-contract", "error", "The contract cannot be read."
    HIDDEN_TEXT = "hidden-text", "error", "The text has characters that a reviewer cannot see."
    SECRET = "secret", "error", "A credential is written in the skill."
    MERGE_CONFLICT = "merge-conflict", "error", "The text has an unresolved merge conflict."
    EMPTY_BODY = "empty-body", "warning", "The skill has no instructions."
    PLACEHOLDER = "placeholder", "warning", "The description or a section was never written."
    CUT_DESCRIPTION = "cut-description", "warning", "Agents see only part of the description."
    CONTESTED_NAME = "contested-name", "warning", "An agent gets two skills with one name."
    DANGLING_REFERENCE = "dangling-reference", "warning", "The skill points to a missing file."
    OVERSIZED = "oversized", "warning", "The body or description is over its size limit."
    NEAR_DUPLICATE = "near-duplicate", "warning", "Two descriptions are nearly identical."
    FAILING_CONTRACT = "failing-contract", "warning", "The contract file does not hold here."
    INVISIBLE_CHARACTER = "invisible-character", "warning", "A zero-width character is not needed."

    def __new__(cls, name: str, level: LintLevel, summary: str) -> "LintRule":
        rule = str.__new__(cls, name)
        rule._value_, rule.level, rule.summary = name, level, summary
        return rule


class LintFinding(NamedTuple):
    rule: LintRule
    message: str
    """The problem and its fix."""
    line: int = 1
    file: str | None = None
    """An absolute path, or None for a finding of `lint_text`."""
    skill: str | None = None

    def with_skill(self, skill: "Skill") -> "LintFinding":
        """Attribute the finding to `skill`, and resolve `file` against its directory."""
        file = os.path.join(skill.directory, self.file or skill.entry)
        return self._replace(file=file, skill=skill.name)
