"""What an agent has, and must lack, in one arm of a comparison."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

SkillFileMap = Mapping[str, Mapping[str, bytes]]
"""File contents by skill name and relative path."""


@dataclass(frozen=True)
class Arm:
    skills: SkillFileMap = field(default_factory=dict)
    """The skills to install, without their evaluation files."""
    tested_skills: SkillFileMap = field(default_factory=dict)
    """The skill under test, the same in both arms. Every copy outside `skills` must be absent."""
    workspace_files: Mapping[str, bytes | None] = field(default_factory=dict)
    """Overrides of workspace files, such as `CLAUDE.md`, by relative path. None removes a file."""
    stop_at_first_read: bool = False
    """Whether to end the run, ungraded, when the agent reads any skill."""
    hidden_paths: tuple[Path, ...] = ()
    """Host paths that a local run must not read, such as the skill's source and its cases."""
    tested_texts: tuple[bytes, ...] = ()
    """Markdown that either arm has and the judge must not see, beyond that in `tested_skills`.

    It is the same in both arms: the instruction file, or the other version of the skill.
    """
