"""Run SkillForge's lifecycle during training, on a copy of the user's library."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from pydantic import Field, TypeAdapter

from skillcull.core.config.settings import LifecycleSettings
from skillcull.core.releases.release import SkillStatus
from skillcull.shadow.lifecycle.planner import plan_transitions
from skillcull.shadow.lifecycle.transitions import AssessedSkill
from skillcull.shadow.statistics.assessment import SkillAssessment
from skillcull.shadow.statistics.fitness import compute_fitness, compute_recent_fitness
from skillcull.trainer.data.examples import SkillCard, SlateExample
from skillcull.trainer.skillgate.credit import RolloutTrajectory

CYCLE_INTERVAL_STEPS = 10


@dataclass
class EvolvingLibrary:
    """The skills and their lifecycle state. Checkpoints store it as `library.json`."""

    cards: dict[str, SkillCard]
    statuses: Annotated[dict[str, SkillStatus], Field(alias="standings")] = field(
        default_factory=dict
    )
    rewards: dict[str, list[float]] = field(default_factory=dict)
    events: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, content: bytes) -> "EvolvingLibrary":
        return TypeAdapter(cls).validate_json(content)

    def to_json(self) -> bytes:
        return TypeAdapter(EvolvingLibrary).dump_json(self, by_alias=True)

    def record_rewards(self, trajectories: Iterable[RolloutTrajectory]) -> None:
        for trajectory in trajectories:
            if not math.isnan(trajectory.reward):
                for name in self.cards.keys() & trajectory.reads:
                    self.rewards.setdefault(name, []).append(trajectory.reward)

    def run_cycle(
        self, step: int, rewrite: Callable[[SkillCard], SkillCard | None] | None = None
    ) -> None:
        """Apply the `fitness` policy, which is valid here since all skills see the same tasks."""
        assessed_skills = [self._assess_skill(name) for name in sorted(self.rewards)]
        for transition in plan_transitions(
            assessed_skills, LifecycleSettings(policy="fitness"), cycle=step
        ):
            name = transition.status.name
            if transition.action != "rewrite":
                self.statuses[name] = transition.compute_next_status(step)
            elif rewrite and (child := rewrite(self.cards[name])):
                child = child._replace(name=f"{name}-rev-{step}")
                self.cards[child.name] = child
                # The parent is recorded as `origin`, not `parent`, so it stays and is assessed as
                # before.
                self.statuses[child.name] = SkillStatus(child.name, name, state="trial", parent="")
            else:
                continue
            self.events.append(
                f"Step {step}: {transition.action} {name}. {' '.join(transition.reasons)}"
            )

    def revise_example(self, example: SlateExample) -> SlateExample:
        """Remove retired skills from the slate, and add the available rewrites of its skills."""
        children = defaultdict(list)
        for status in self.statuses.values():
            children[status.origin].append(status.name)
        slate = list(example.slate)
        for name in slate:
            slate += children[name]
        slate = [name for name in slate if self.statuses.get(name, SkillStatus(name)).is_available]
        oracle_candidates = [
            name for name in (example.oracle, *children[example.oracle or ""]) if name in slate
        ]
        return example.model_copy(
            update={"slate": slate, "oracle": next(iter(oracle_candidates), None)}
        )

    def _assess_skill(self, name: str) -> AssessedSkill:
        rewards = np.array(self.rewards[name])
        assessment = SkillAssessment(
            uses=len(rewards),
            outcomes={"verified": len(rewards)},
            fitness=compute_fitness(rewards),
            recent_fitness=compute_recent_fitness(rewards),
        )
        return AssessedSkill(self.statuses.get(name, SkillStatus(name)), assessment)
