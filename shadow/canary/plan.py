"""The arms, run order and budget of a canary."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple

from skillcull.core.errors import InvalidInputError
from skillcull.core.utils.hashing import compute_digest
from skillcull.sandboxes.agents.base import SandboxAgent
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.cases.case import CanaryTask, CaseOrigin, EvalCase
from skillcull.sandboxes.graders.judge import Judge
from skillcull.sandboxes.runners.protocol import SandboxKind
from skillcull.shadow.canary.subject import CanarySubject

MAX_ROUNDS = 1000
DEFAULT_ROUNDS = 5
_DEFAULT_MIN_PAIRS = 30


class PlannedRun(NamedTuple):
    task: CanaryTask
    round: int
    treated: bool


@dataclass(frozen=True)
class CanaryPlan:
    subject: CanarySubject
    tasks: Sequence[CanaryTask]
    agent: SandboxAgent
    judge: Judge | None = None
    sandbox: SandboxKind = "docker"
    salt: str = ""
    """Distinguishes a repetition of the same comparison, which reuses no baseline run."""
    image: str | None = None
    """The image that overrides the cases' default."""
    client_version: str | None = None
    """Not part of `id`, so that a paused canary resumes after the client updates itself."""

    def __post_init__(self) -> None:
        for name, count in Counter(task.name for task in self.tasks).items():
            if count > 1:
                raise InvalidInputError(f"{count} cases have the name {name!r}. Rename them.")

    @cached_property
    def id(self) -> str:
        """A digest of the comparison. A canary resumes from the episodes stored with its id."""
        subject = self.subject
        tasks = sorted(task.digest for task in self.tasks)
        parts = [subject.version, sorted(subject.shared_versions), self.agent.key, tasks, self.salt]
        # Default values add no part, since stored ids were computed without them.
        judge_key = next(filter(None, map(self.get_judge_key, self.tasks)), None)
        if (judge_key, self.sandbox, self.image) != (None, "docker", None):
            parts += [[judge_key or "", self.sandbox, self.image or ""]]
        if not subject.is_lifecycle_evidence:
            parts += [_compute_arm_digest(subject.treated), self._control_digest]
        return compute_digest(*parts)

    @property
    def case_origin(self) -> CaseOrigin:
        """The least trusted origin among the tasks."""
        origins = set(map(get_case_origin, self.tasks))
        ranked: tuple[CaseOrigin, ...] = ("model-written", "history")
        return next((origin for origin in ranked if origin in origins), "author")

    def get_episode_id(self, run: PlannedRun) -> str:
        return compute_digest(self.id, run.task.name, run.round, run.treated)

    def compute_baseline_digest(self, task: CanaryTask) -> str:
        """Return a digest of everything that affects a run of `task` in the control arm."""
        environment = (self.agent.key, self.client_version, self.sandbox, self.image)
        grading = self.get_judge_key(task)
        return compute_digest(task.digest, *environment, grading, self._control_digest)

    def plan_round(self, round_index: int) -> list[PlannedRun]:
        """Return shuffled runs. A task's two runs are adjacent, so drift affects both arms."""
        rng = random.Random(f"{self.id}{round_index}")
        return [
            PlannedRun(task, round_index, treated)
            for task in rng.sample(list(self.tasks), len(self.tasks))
            for treated in rng.sample([True, False], 2)
        ]

    @cached_property
    def _control_digest(self) -> str:
        return _compute_arm_digest(self.subject.control)

    def get_judge_key(self, task: CanaryTask) -> str | None:
        is_judged = isinstance(task, EvalCase) and task.needs_judge
        return self.judge.key if self.judge and is_judged else None


@dataclass(frozen=True)
class CanaryBudget:
    rounds: int | None = None
    """The maximum number of runs of each task in each arm. None depends on the task count."""
    max_runs: int | None = None
    max_tokens: int | None = None
    max_minutes: float | None = None
    min_runs: int = 10
    """A verdict stops the canary early only after this many runs."""

    def get_round_count(self, task_count: int) -> int:
        """A small suite gets more rounds by default, since a case verdict depends on all runs."""
        default = max(DEFAULT_ROUNDS, math.ceil(_DEFAULT_MIN_PAIRS / max(task_count, 1)))
        return self.rounds or default

    def is_exhausted(self, run_count: int, token_count: int, seconds: float) -> bool:
        limits = (self.max_runs, self.max_tokens, self.max_minutes)
        usage = zip(limits, (run_count, token_count, seconds / 60), strict=True)
        return any(limit is not None and used >= limit for limit, used in usage)


def count_planned_runs(task_count: int, budget: CanaryBudget) -> int:
    """Return the maximum number of runs of a new canary."""
    run_count = 2 * task_count * budget.get_round_count(task_count)
    return min(run_count, budget.max_runs or run_count)


def get_case_origin(task: CanaryTask) -> CaseOrigin:
    if isinstance(task, EvalCase):
        return task.origin
    # A mined task's tests are the project's own, even if a model wrote its prompt.
    return "history" if task.config.metadata.prompt_source else "author"


def _compute_arm_digest(arm: Arm) -> str:
    """Only the names of `tested_skills` count: the agent never sees their content."""
    groups = [("", arm.workspace_files), *sorted(arm.skills.items())]
    files = [
        (name, path, None if content is None else sha256(content).hexdigest())
        for name, contents in groups
        for path, content in sorted(contents.items())
    ]
    return compute_digest(files, sorted(arm.tested_skills))
