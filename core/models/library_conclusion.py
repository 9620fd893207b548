"""The stored result of a library experiment. It identifies each skill by its version."""

from pydantic import BaseModel

from skillcull.core.models.enums import Verdict

EXPERIMENT_ID_PREFIX = "library-"
"""Starts the `canary` field of every episode of a library experiment."""


class SkillConclusion(BaseModel):
    version: str
    verdict: Verdict = "undecided"
    lift: tuple[float, float, float] | None = None
    """The estimate, and the bounds of its interval."""
    partners: list[str] = []
    """The skills with which it is redundant or conflicts. One skill of each pair must stay."""
    substitutes: list[str] | None = None
    """Set if dropping it was confirmed: the skills of the smaller library that share its tasks."""


class LibraryConclusion(BaseModel):
    experiment_id: str
    skills: list[SkillConclusion]
