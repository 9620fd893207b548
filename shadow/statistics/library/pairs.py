"""Group the records of a library experiment into pairs of runs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from skillcull.shadow.statistics.library.models import PlannedRun, Relevance, RunKind, RunRecord

MAX_CONSECUTIVE_FAULTS = 4
"""After this many on one task, the task is excluded."""


class RunPair(NamedTuple):
    """Two graded runs on one task. The first installed `run.installed`."""

    run: PlannedRun
    rewards: tuple[float, float]
    tokens: tuple[float | None, float | None]

    def get_sign(self, skill: str) -> int:
        """Return 1 if the first run installed the varied `skill`, and -1 if the second did."""
        return 1 if skill in self.run.installed else -1


class PairIndex:
    """The pairs that apply to the library in `relevance`, in the order of planning."""

    def __init__(self, records: Sequence[RunRecord], relevance: Relevance) -> None:
        self.skills = frozenset(relevance)
        self.excluded_tasks = _find_faulty_tasks(records)
        self.tasks_by_skill = {
            skill: sorted(set(relevance[skill]) - self.excluded_tasks)
            for skill in sorted(relevance)
        }
        self.tasks = self.get_tasks(self.skills)
        self.next_pair_number = 1 + max(
            (int(record.run.pair_id.partition("-")[0]) for record in records), default=0
        )
        self._pairs: list[RunPair] = []
        self._missing_runs: list[PlannedRun] = []
        graded: dict[str, dict[PlannedRun, tuple[float, float | None]]] = defaultdict(dict)
        tasks = set(self.tasks)
        for run, reward, tokens in records:
            if reward is not None and run.task in tasks and self._is_current(run):
                graded[run.pair_id].setdefault(run, (reward, tokens))
        for _, outcomes in sorted(graded.items()):
            first = max(outcomes, key=lambda run: len(run.installed))
            if (second := get_complement(first)) in outcomes:
                (reward, tokens), (other_reward, other_tokens) = outcomes[first], outcomes[second]
                self._pairs.append(RunPair(first, (reward, other_reward), (tokens, other_tokens)))
            else:
                self._missing_runs.append(second)

    def get_tasks(self, skills: Iterable[str]) -> list[str]:
        return sorted({task for skill in skills for task in self.tasks_by_skill[skill]})

    def get_pairs(self, kind: RunKind, varied: frozenset[str] | None = None) -> list[RunPair]:
        return [pair for pair in self._pairs if _matches_phase(pair.run, kind, varied)]

    def get_missing_runs(
        self, kind: RunKind, varied: frozenset[str] | None = None
    ) -> list[PlannedRun]:
        """Return the runs whose complement is graded."""
        return [run for run in self._missing_runs if _matches_phase(run, kind, varied)]

    def _is_current(self, run: PlannedRun) -> bool:
        skills = run.installed | run.varied
        return skills <= self.skills if run.kind == "screening" else skills == self.skills


def get_complement(run: PlannedRun) -> PlannedRun:
    return replace(run, installed=run.installed ^ run.varied)


def _matches_phase(run: PlannedRun, kind: RunKind, varied: frozenset[str] | None) -> bool:
    return run.kind == kind and varied in (None, run.varied)


def _find_faulty_tasks(records: Sequence[RunRecord]) -> set[str]:
    fault_counts: Counter[str] = Counter()
    for run, reward, _ in records:
        fault_counts[run.task] = fault_counts[run.task] + 1 if reward is None else 0
    return {task for task, count in fault_counts.items() if count >= MAX_CONSECUTIVE_FAULTS}
