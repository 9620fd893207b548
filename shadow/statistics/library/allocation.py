"""Plan the next runs of a library experiment: against no skills, screening, then confirmation."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from skillcull.shadow.statistics.library.analysis import LibraryAnalysis
from skillcull.shadow.statistics.library.contrasts import Contrast
from skillcull.shadow.statistics.library.drop_set import MAX_CONFIRMATION_PAIRS
from skillcull.shadow.statistics.library.models import (
    Comparison,
    PlannedRun,
    Relevance,
    RunKind,
    RunRecord,
    SkillResult,
)
from skillcull.shadow.statistics.library.pairs import get_complement

_LIBRARY_BATCH_PAIRS = 6
_DEFAULT_LIBRARY_PAIRS = 30
_LIBRARY_BUDGET_SHARE = 0.25
_DEFAULT_ROUNDS = 5
_DEFAULT_PAIRS_PER_SKILL = 80
_NEAR_VERDICT_ERROR_RATE = 0.1
_MIN_PAIRS_FOR_FUTILITY = 16
_DETECTABLE_LIFT_SUM = 7.5
"""About the smallest sum of a skill's differences that gives a verdict."""
_RESERVED_CONFIRMATION_PAIRS = 16


def plan_batch(
    records: Sequence[RunRecord],
    relevance: Relevance,
    *,
    seed: int,
    remaining_runs: int | None = None,
    max_rounds: int | None = None,
) -> list[PlannedRun]:
    """Return at most `remaining_runs` runs, or none if the experiment is finished.

    `max_rounds` limits the screening pairs of each skill on each task, and disables futility stops.
    """
    run_limit = math.inf if remaining_runs is None else remaining_runs
    rng = random.Random(f"{seed}/{len(records)}")
    planner = _BatchPlanner(LibraryAnalysis(records, relevance), rng, max_rounds)
    if not (pairs := planner.plan_library_comparison(len(records) + run_limit)):
        pairs, reserved_runs = planner.plan_screening(), planner.count_reserved_runs()
        if not pairs or (reserved_runs and sum(map(len, pairs)) + reserved_runs > run_limit):
            pairs = planner.plan_confirmation()
    batch: list[PlannedRun] = []
    for runs in pairs:
        if len(batch) + len(runs) > run_limit:
            break
        batch += runs
    return batch


def compute_max_run_count(
    relevance: Relevance, max_rounds: int | None = None, records: Sequence[RunRecord] = ()
) -> int:
    """Return the runs after `records`, if none has a fault and nothing is settled early."""
    analysis = LibraryAnalysis(records, relevance)
    if not (task_count := len(analysis.index.tasks)):
        return 0
    screening_pairs: Counter[str] = Counter()
    for skill, tasks in analysis.index.tasks_by_skill.items():
        round_limit = _get_round_limit(len(tasks), max_rounds)
        counts = analysis.contrasts[skill].pair_counts
        screening_pairs |= Counter({task: round_limit - counts[task] for task in tasks})
    library_limit = _get_library_pair_limit(task_count, max_rounds)
    library_pairs = max(library_limit - analysis.library_contrast.pair_counts.total(), 0)
    confirmation_pairs = MAX_CONFIRMATION_PAIRS + task_count - 1
    return 2 * (library_pairs + screening_pairs.total() + confirmation_pairs)


def _get_library_pair_limit(task_count: int, max_rounds: int | None) -> int:
    if not max_rounds:
        return _DEFAULT_LIBRARY_PAIRS
    return min(max_rounds * task_count, max(_DEFAULT_LIBRARY_PAIRS, 2 * max_rounds))


def _get_round_limit(task_count: int, max_rounds: int | None) -> int:
    default = max(_DEFAULT_ROUNDS, math.ceil(_DEFAULT_PAIRS_PER_SKILL / max(task_count, 1)))
    return max_rounds or default


class _BatchPlanner:
    """Each phase returns its next pairs, or the missing runs of its incomplete pairs."""

    def __init__(
        self, analysis: LibraryAnalysis, rng: random.Random, max_rounds: int | None
    ) -> None:
        self._analysis, self._index = analysis, analysis.index
        self._rng, self._max_rounds = rng, max_rounds
        self._pair_number = self._index.next_pair_number

    def plan_library_comparison(self, total_runs: float) -> list[list[PlannedRun]]:
        contrast = self._analysis.library_contrast
        counts = contrast.pair_counts
        limit = min(
            _get_library_pair_limit(len(self._index.tasks), self._max_rounds),
            max(_LIBRARY_BUDGET_SHARE * total_runs / 2, 1),
        )
        pair_count = min(_LIBRARY_BATCH_PAIRS, int(limit) - counts.total())
        if pair_count <= 0 or _is_decided(self._analysis.library, contrast):
            return []
        if missing := self._index.get_missing_runs("library"):
            return [[run] for run in missing[:pair_count]]
        tasks = sorted(self._shuffle_tasks(self._index.tasks), key=lambda task: counts[task])
        return [self._build_pair("library", t, self._index.skills) for t in tasks[:pair_count]]

    def plan_screening(self) -> list[list[PlannedRun]]:
        """Vary the open skills of each task. No settled skill is installed."""
        contrasts = self._analysis.contrasts
        open_skills = [skill for skill in self._analysis.skills if self._is_open(skill)]
        # The skills with the fewest rounds go first, so an edited skill catches up alone.
        first_round = min((skill.round_count for skill in open_skills), default=0)
        # If the budget ends the batch, the skills nearest to a verdict have completed their round.
        open_skills.sort(
            key=lambda skill: (
                skill.case_verdict != "undecided",
                -abs(contrasts[skill.name].estimate),
            )
        )
        varied: dict[str, set[str]] = defaultdict(set)
        due: dict[str, set[str]] = defaultdict(set)
        for skill in open_skills:
            for task in self._shuffle_tasks(self._index.tasks_by_skill[skill.name]):
                varied[task].add(skill.name)
                if contrasts[skill.name].pair_counts[task] <= first_round:
                    due[task].add(skill.name)
        missing: dict[str, PlannedRun] = {}
        for run in self._index.get_missing_runs("screening"):
            if not run.varied.isdisjoint(due.get(run.task, ())):
                missing.setdefault(run.task, run)
        return [
            [missing[task]]
            if task in missing
            else self._build_pair("screening", task, frozenset(varied[task]))
            for task in due
        ]

    def count_reserved_runs(self) -> int:
        """Return the runs to keep from screening, to confirm the skills that hurt so far."""
        drop = self._analysis.candidate_drop
        is_harmful = any(skill.has_verdict("hurts") for skill in self._analysis.skills)
        if not (is_harmful and drop and drop.status == "pending"):
            return 0
        task_count = len(self._index.get_tasks(drop.skills))
        return 2 * task_count * math.ceil(_RESERVED_CONFIRMATION_PAIRS / task_count)

    def plan_confirmation(self) -> list[list[PlannedRun]]:
        if not (drop := self._analysis.candidate_drop) or drop.status != "pending":
            return []
        skills = frozenset(drop.skills)
        counts = Counter(pair.run.task for pair in self._index.get_pairs("confirmation", skills))
        missing = {run.task: run for run in self._index.get_missing_runs("confirmation", skills)}
        tasks = self._index.get_tasks(skills)
        round_count = min(counts[task] for task in tasks)
        return [
            [missing[task]]
            if task in missing
            else self._build_pair("confirmation", task, skills, self._index.skills - skills)
            for task in self._shuffle_tasks(tasks)
            if counts[task] == round_count
        ]

    def _is_open(self, skill: SkillResult) -> bool:
        task_count = len(self._index.tasks_by_skill[skill.name])
        round_limit = _get_round_limit(task_count, self._max_rounds)
        if not task_count or skill.round_count >= round_limit:
            return False
        if any(skill.name in pair for pair in self._analysis.findings.suspected):
            return True
        contrast = self._analysis.contrasts[skill.name]
        if skill.case_verdict != "undecided":
            return not _is_decided(skill, contrast)
        return bool(self._max_rounds) or not _is_futile(contrast, round_limit * task_count)

    def _shuffle_tasks(self, tasks: Iterable[str]) -> list[str]:
        ordered = sorted(tasks)
        return self._rng.sample(ordered, len(ordered))

    def _build_pair(
        self, kind: RunKind, task: str, varied: frozenset[str], fixed: frozenset[str] = frozenset()
    ) -> list[PlannedRun]:
        if kind == "screening":
            subset = frozenset(skill for skill in sorted(varied) if self._rng.getrandbits(1))
        else:  # only the order of the two runs is random
            subset = varied if self._rng.getrandbits(1) else frozenset()
        pair_id = f"{self._pair_number:08d}-{self._rng.getrandbits(32):08x}"
        self._pair_number += 1
        run = PlannedRun(pair_id, kind, task, fixed | subset, varied)
        return [run, get_complement(run)]


def _is_decided(result: Comparison, contrast: Contrast) -> bool:
    """Whether there is a case verdict, and `verdict` is either decided or far from it."""
    if result.case_verdict == "undecided":
        return False
    likely_verdict = contrast.classify_lift(contrast.compute_lift(_NEAR_VERDICT_ERROR_RATE))
    return result.verdict != "undecided" or likely_verdict == "undecided"


def _is_futile(contrast: Contrast, pair_limit: int) -> bool:
    """Whether remaining pairs one standard error above the estimate would give no verdict."""
    count = len(contrast.values)
    if count < _MIN_PAIRS_FOR_FUTILITY or not contrast.round_count:
        return False
    lift, error = abs(contrast.estimate), float(contrast.values.std()) / math.sqrt(count)
    return lift * pair_limit + error * (pair_limit - count) < _DETECTABLE_LIFT_SUM
