"""The verdicts and states by which the page filters skills."""

from collections import Counter
from collections.abc import Iterable
from typing import get_args

from skillcull.core.models.enums import LifecycleState, Verdict
from skillcull.shadow.report.model import SkillReport
from skillcull.shadow.report.renderers import formatters

ALL_TAGS: tuple[str, ...] = (
    *get_args(Verdict),
    "unread",
    *get_args(LifecycleState),
    *("pinned", "blocked", "unlisted", "in test", "narrowed", "installed", "not installed"),
)


def get_badge(skill: SkillReport) -> str:
    """Return the verdict or, without one, the category that the summary counts the skill in."""
    return skill.category if skill.category and skill.verdict == "undecided" else skill.verdict


def list_tags(skill: SkillReport) -> list[str]:
    flags = formatters.format_state(skill).split(", ")
    return [*dict.fromkeys([get_badge(skill), *flags, *["installed"] * skill.installed])]


def count_tags(skills: Iterable[SkillReport]) -> dict[str, int]:
    """Return the number of skills with each tag that occurs, in the order of `ALL_TAGS`."""
    counts = Counter(tag for skill in skills for tag in list_tags(skill))
    return {tag: counts[tag] for tag in ALL_TAGS if counts[tag]}
