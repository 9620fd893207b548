"""Compute the result of a library experiment from its records."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from skillcull.shadow.statistics.case_costs import CostComparison, compare_costs
from skillcull.shadow.statistics.case_lift import CaseSamples
from skillcull.shadow.statistics.library.adjustment import compute_adjusted_differences
from skillcull.shadow.statistics.library.contrasts import (
    Contrast,
    PairedDifference,
    select_error_rate,
)
from skillcull.shadow.statistics.library.drop_set import judge_drop_set, select_drop_set
from skillcull.shadow.statistics.library.interactions import InteractionFindings, find_interactions
from skillcull.shadow.statistics.library.models import (
    DropSet,
    LibraryComparison,
    LibraryResult,
    Relevance,
    RunRecord,
    SkillResult,
)
from skillcull.shadow.statistics.library.pairs import PairIndex, RunPair


def analyze_library(records: Sequence[RunRecord], relevance: Relevance) -> LibraryResult:
    """Return the result so far. `records` are oldest first, and may end at any point."""
    analysis = LibraryAnalysis(records, relevance)
    return LibraryResult(
        library=analysis.library,
        skills=analysis.skills,
        interactions=analysis.findings.interactions,
        drop=analysis.drop,
        excluded_tasks=sorted(analysis.index.excluded_tasks),
    )


class LibraryAnalysis:
    """The parts of a result, each computed on first use."""

    def __init__(self, records: Sequence[RunRecord], relevance: Relevance) -> None:
        self.index = PairIndex(records, relevance)

    @cached_property
    def library_contrast(self) -> Contrast:
        pairs = self.index.get_pairs("library")
        return Contrast([PairedDifference(pair.run.task, *pair.rewards) for pair in pairs])

    @cached_property
    def library(self) -> LibraryComparison:
        tokens = _compare_tokens(self.index.get_pairs("library"))
        return LibraryComparison(**dict(self.library_contrast.summarize()), tokens=tokens)

    @cached_property
    def contrasts(self) -> dict[str, Contrast]:
        differences = compute_adjusted_differences(self.index.get_pairs("screening"))
        return {
            skill: Contrast([d for d in differences.get(skill, ()) if d.task in tasks], tasks)
            for skill, tasks in self.index.tasks_by_skill.items()
        }

    @cached_property
    def skills(self) -> list[SkillResult]:
        family = [self.contrasts[s] for s, tasks in self.index.tasks_by_skill.items() if tasks]
        error_rate = select_error_rate(family, Contrast.compute_lift)
        case_error_rate = select_error_rate(family, Contrast.compute_case_lift)
        results = (
            SkillResult(
                **dict(contrast.summarize(error_rate, case_error_rate)),
                name=skill,
                round_count=contrast.round_count,
            )
            for skill, contrast in self.contrasts.items()
        )
        return sorted(results, key=lambda skill: -skill.lift.estimate if skill.lift else 2)

    @cached_property
    def findings(self) -> InteractionFindings:
        return find_interactions(self.index.get_pairs("screening"), self.index.tasks_by_skill)

    @cached_property
    def candidate_drop(self) -> DropSet | None:
        skills = select_drop_set(self.skills, self.findings, self.index.tasks_by_skill)
        return self._judge_drop_set(skills) if skills else None

    @cached_property
    def drop(self) -> DropSet | None:
        """The candidate or, until it passes, the largest subset of it that has passed."""
        if not (candidate := self.candidate_drop) or candidate.status == "passed":
            return candidate
        tested = dict.fromkeys(pair.run.varied for pair in self.index.get_pairs("confirmation"))
        subsets = (
            self._judge_drop_set(skills) for skills in tested if skills < {*candidate.skills}
        )
        passed = [subset for subset in subsets if subset.status == "passed"]
        return max(passed, key=lambda subset: len(subset.skills), default=candidate)

    def _judge_drop_set(self, skills: frozenset[str]) -> DropSet:
        tasks = self.index.get_tasks(skills)
        differences = [
            PairedDifference(pair.run.task, treated=pair.rewards[1], control=pair.rewards[0])
            for pair in self.index.get_pairs("confirmation", skills)
            if pair.run.task in tasks
        ]
        return judge_drop_set(skills, Contrast(differences, tasks))


def _compare_tokens(pairs: Sequence[RunPair]) -> CostComparison | None:
    by_task: dict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for pair in pairs:
        treated, control = pair.tokens
        if treated is not None and control is not None:
            by_task[pair.run.task][0].append(treated)
            by_task[pair.run.task][1].append(control)
    return compare_costs([CaseSamples(*arms) for arms in by_task.values()])
