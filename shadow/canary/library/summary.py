"""The sentences and table rows that every view of a library experiment shares, unescaped."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skillcull.core.utils.text import format_count
from skillcull.sandboxes.runners.result import RunResult
from skillcull.shadow.canary.library.plan import LibraryPlan
from skillcull.shadow.canary.library.runner import LibraryCanaryResult
from skillcull.shadow.canary.renderers import summary
from skillcull.shadow.canary.renderers.summary import TableRow
from skillcull.shadow.statistics.library.models import Comparison, DropSet, SkillResult
from skillcull.shadow.statistics.verdict import EffectEstimate

_MAX_LISTED_NAMES = 20
_PAIR_PHRASES = {
    "redundant": "do the same job, so keep one of them",
    "complementary": "help more together than apart, so keep both",
    "conflicting": "conflict, so keep only one of them",
}


@dataclass(frozen=True)
class LibrarySummary:
    plan: LibraryPlan
    result: LibraryCanaryResult
    faults: Sequence[RunResult]

    @property
    def tested_skills(self) -> list[SkillResult]:
        return [skill for skill in self.result.skills if skill.name not in self.result.untested]

    def format_headline(self) -> str:
        library = self.result.library
        name = f"The library of {self.plan.library.subject.name}"
        if self.result.broken:
            return f"{name} has no result: {self.result.broken.rstrip('.')}."
        headline = f"{name} {summary.COMPARATIVE_PHRASES[summary.get_answer(library)]} no skills"
        if library.verdict == "undecided" and library.task_count:
            headline += f" on {format_count(library.task_count, 'case')}"
        lift = get_answer_lift(library)
        headline += f": {lift}." if lift else "."
        if not (tokens := library.tokens):
            return headline
        return (
            f"{headline} A run uses {tokens.treated:,.0f} tokens with it and "
            f"{tokens.control:,.0f} without: {summary.format_change(tokens)}."
        )

    def list_tables(self) -> list[list[TableRow]]:
        rows = [
            (skill.name, str(get_answer_lift(skill) or "-"), skill.case_verdict, skill.verdict)
            for skill in self.tested_skills
            if skill.run_count
        ]
        header = ("Skill", "Lift", "On its cases", "On new tasks")
        return [[header, *rows]] if rows and not self.result.broken else []

    def list_notes(self) -> Iterator[str]:
        result = self.result
        for pair in result.interactions:
            first, second = pair.skills
            yield (
                f"{first} and {second} {_PAIR_PHRASES[pair.kind]}. "
                f"Each changes the other's lift by {pair.interaction}."
            )
        if result.drop and not result.broken:
            yield _describe_drop_set(result.drop)
        if result.tampering_suspects:
            names = format_names(result.tampering_suspects)
            yield f"Every run that tampered with the grading had: {names}. Test each one alone."
        if pending := [skill.name for skill in self.tested_skills if not skill.run_count]:
            yield f"No runs yet: {format_names(pending)}."
        if result.untested:
            yield f"Not tested, for lack of a task: {format_names(result.untested)}."
        if result.excluded_tasks:
            yield f"Left out after repeated faults: {format_names(result.excluded_tasks)}."
        if result.paused:
            yield f"Paused at the usage limit: {result.paused}"
        earlier_count = result.runs - result.new_runs
        earlier = f", {earlier_count:,} from earlier" if earlier_count else ""
        yield f"{format_count(result.runs, 'graded run')}{earlier}."
        yield from summary.describe_grading(self.plan.comparison, result.source)
        yield from summary.describe_faults(self.faults)

    def format_next_step(self) -> str:
        result, drop = self.result, self.result.drop
        if result.paused:
            return summary.PAUSED_NEXT_STEP
        if result.broken or result.stop_reason == "faults":
            return f"Read the runs with `skillcull episodes --canary {self.plan.id}`, and fix them."
        if drop and drop.status == "passed":
            command = f"skillcull retire {shlex.join(drop.skills)}"
            return f"`{command}`, and then the same command, to test the remaining skills."
        if result.stop_reason == "budget":
            return summary.RESUME_NEXT_STEP
        answers = {skill.name: summary.get_answer(skill) for skill in self.tested_skills}
        if harmful := [name for name, answer in answers.items() if answer == "hurts"]:
            name = shlex.quote(harmful[-1])
            return f"See why it hurts: `skillcull canary run {name} --html FILE`."
        if result.untested:
            return "Name the untested skills in another run, which finds cases for them."
        if "undecided" in answers.values():
            return "Add cases for the undecided skills, or raise --rounds. These runs still count."
        return "Keep them."


def format_names(names: Sequence[str]) -> str:
    omitted_count = len(names) - _MAX_LISTED_NAMES
    return ", ".join(names[:_MAX_LISTED_NAMES]) + f" and {omitted_count} more" * (omitted_count > 0)


def get_answer_lift(comparison: Comparison) -> EffectEstimate | None:
    is_about_cases = comparison.verdict == "undecided"
    return (comparison.case_lift if is_about_cases else None) or comparison.lift


def _describe_drop_set(drop: DropSet) -> str:
    names = format_names(drop.skills)
    if drop.status == "pending":
        return f"Do not drop yet: {names}. The smaller library has yet to match the whole one."
    evidence = f"Against the whole library, in {drop.run_count:,} runs, the smaller one scored"
    prefix = (
        "May be dropped together" if drop.status == "passed" else "Not shown to be safe to drop"
    )
    return f"{prefix}: {names}. {evidence} {drop.lift}."
