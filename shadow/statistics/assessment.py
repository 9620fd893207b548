"""The input and the result of assessing one skill. The result's field names are JSON keys."""

from typing import NamedTuple

from pydantic import BaseModel, Field

from skillcull.core.models.enums import OutcomeSource, Verdict
from skillcull.shadow.statistics.episode_log import VersionEpisodes
from skillcull.shadow.statistics.fitness import DEFAULT_FITNESS, SuccessDrop
from skillcull.shadow.statistics.lift_posterior import LiftPosterior
from skillcull.shadow.statistics.sample_size import RequiredSampleSize
from skillcull.shadow.statistics.verdict import EffectEstimate, LiftEstimate


class SkillHistory(NamedTuple):
    name: str
    current: list[VersionEpisodes]
    """The episodes of the current version, with one entry for each name in the log."""
    earlier: list[VersionEpisodes]
    """The episodes of all other versions."""
    tested_since: float | None = None
    p: float | None = None
    """The offer probability of a running test."""
    excluded_task_types: tuple[str, ...] = ()


class UseStatistics(BaseModel):
    """`shown`, `withheld` and `reads` count every version; the others only the current one."""

    shown: int = 0
    withheld: int = 0
    reads: int = 0
    uses: int = 0
    """The number of episodes that had the skill in their context."""
    outcomes: dict[OutcomeSource, int] = {}
    """The number of outcomes of those episodes, by source."""
    fitness: float = DEFAULT_FITNESS
    recent_fitness: float = DEFAULT_FITNESS
    verified_success: float | None = None
    task_type: str | None = None
    """The most common task type of its uses or, without any use, of its offers."""
    drop: SuccessDrop | None = None
    """A fall in success since its latest test began, adjusted for changes of model."""


class SkillAssessment(UseStatistics):
    verdict: Verdict = "undecided"
    lift: LiftEstimate | None = None
    """The lift on the current models."""
    recent_lift: LiftEstimate | None = None
    test_lift: LiftEstimate | None = None
    models: list[str] = []
    """The current models for this skill, most used first."""
    other_models: list[str] = []
    """The models whose evidence is excluded, because they are no longer or rarely in use."""
    by_model: dict[str, LiftEstimate] = {}
    """Empty if there is one current model, and all the evidence is from it."""
    harmed_task_types: dict[str, LiftEstimate] = {}
    """Empty if the skill hurts overall, unless it helps on the remaining tasks."""
    other_tasks_lift: LiftEstimate | None = None
    """The lift on the tasks that are not in `harmed_task_types`."""
    mixed: bool = False
    """Whether the skill hurts one current model and helps another."""
    inseparable_from: list[str] = []
    tokens: EffectEstimate | None = None
    turns: EffectEstimate | None = None
    needed: RequiredSampleSize | None = None
    outdated_at: float | None = Field(default=None, exclude=True)
    """The time of the last change of model or lift. A test that began earlier may be repeated."""
    posterior: LiftPosterior | None = Field(default=None, exclude=True)
    """The lift from all evidence and the library's prior. It only orders and steers tests."""

    @property
    def deciding_lift(self) -> LiftEstimate | None:
        return self.recent_lift or self.lift
