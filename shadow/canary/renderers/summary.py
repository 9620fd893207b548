"""The sentences and table rows that every view of a canary shares. They are not escaped."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from skillcull.core.models.enums import Verdict
from skillcull.core.utils.text import format_count
from skillcull.sandboxes.graders.grade import GradeSource
from skillcull.sandboxes.runners.result import RunResult
from skillcull.shadow.canary.plan import CanaryPlan
from skillcull.shadow.canary.records import RecordedRun
from skillcull.shadow.canary.result import CanaryResult, CanaryTaskResult, CostKind
from skillcull.shadow.canary.stopping import MIN_TASKS_FOR_VERDICT
from skillcull.shadow.statistics.case_costs import CostComparison
from skillcull.shadow.statistics.library.models import Comparison
from skillcull.shadow.statistics.verdict import EffectEstimate

PAUSED_NEXT_STEP = "Run the same command when the limit resets. It resumes from these runs."
RESUME_NEXT_STEP = "Run the same command again. It resumes from these runs."

_LOW_READ_RATE = 0.5
_PHRASES: dict[Verdict, str] = {
    "helps": "helps",
    "hurts": "hurts",
    "no-effect": "has no effect",
    "undecided": "is undecided",
}
COMPARATIVE_PHRASES: dict[Verdict, str] = {
    "helps": "is better than",
    "hurts": "is worse than",
    "no-effect": "is as good as",
    "undecided": "is undecided against",
}
_COST_LABELS: dict[CostKind, tuple[str, str]] = {
    "tokens": ("Tokens", "{:,.0f}"),
    "seconds": ("Seconds", "{:,.1f}"),
    "usd": ("API price", "${:,.3f}"),
}
_UNINFORMATIVE_NOTES = {
    "always-passes": "uninformative: always passes",
    "always-fails": "uninformative: always fails",
}

TableRow = tuple[str, str, str, str]


class SummaryView(Protocol):
    """What the terminal and Markdown show of one skill's canary, or of a library's."""

    def format_headline(self) -> str: ...
    def list_tables(self) -> list[list[TableRow]]: ...
    def list_notes(self) -> Iterator[str]: ...
    def format_next_step(self) -> str: ...


@dataclass(frozen=True)
class CanarySummary:
    plan: CanaryPlan
    result: CanaryResult
    runs: Sequence[RecordedRun]
    argument: str
    """The skill's name or path, as the user typed it."""

    @property
    def answer(self) -> Verdict:
        return get_answer(self.result)

    def format_headline(self) -> str:
        result, subject = self.result, self.plan.subject
        if result.broken:
            return f"{subject.name} has no result: {result.broken.rstrip('.')}."
        phrase = _PHRASES[self.answer]
        if subject.control_label != "without":
            other = "its parent" if subject.kind == "rewrite" else subject.control_label
            phrase = f"{COMPARATIVE_PHRASES[self.answer]} {other}"
        lift: EffectEstimate | None = result.lift
        if result.verdict == "undecided":
            case_count, lift = len(self.plan.tasks), result.case_lift
            phrase += " on this case" if case_count == 1 else f" on these {case_count:,} cases"
        headline = f"{subject.name} {phrase}" + (f": {lift}." if lift else ".")
        tokens = result.costs.get("tokens")
        if tokens and tokens.low is not None and tokens.low * (tokens.high or 0) > 0:
            direction = "more" if tokens.change > 0 else "fewer"
            headline += f" It uses {abs(tokens.change):.0%} {direction} tokens."
        return headline

    def list_notes(self) -> Iterator[str]:
        result = self.result
        if result.paused:
            yield f"Paused at the usage limit: {result.paused}"
        if not result.broken and result.runs:
            yield self._describe_other_verdict()
        reused = f", {result.reused_runs:,} reused from earlier" if result.reused_runs else ""
        yield f"{format_count(result.runs, 'graded run')}{reused}. Intervals are 95%."
        yield from describe_grading(self.plan, result.source)
        if result.read_rate is not None:
            yield f"The agent read the skill in {result.read_rate:.0%} of the runs that had it."
        yield from describe_faults(self.runs)

    def list_tables(self) -> list[list[TableRow]]:
        return [self.list_case_rows(), self.list_cost_rows()]

    def list_case_rows(self) -> list[TableRow]:
        """Return a header and a row for each case, or nothing if no case has both arms."""
        rows = [
            (
                task.task,
                f"{task.treated:.0%} in {format_count(task.treated_runs, 'run')}",
                f"{task.control:.0%} in {format_count(task.control_runs, 'run')}",
                describe_case(task),
            )
            for task in self.result.tasks
        ]
        return [("Mean score", *self._arm_labels, "Difference"), *rows] if rows else []

    def list_cost_rows(self) -> list[TableRow]:
        rows = [
            (
                label,
                template.format(cost.treated),
                template.format(cost.control),
                format_change(cost),
            )
            for kind, (label, template) in _COST_LABELS.items()
            if (cost := self.result.costs.get(kind))
        ]
        return [("Cost of a run", *self._arm_labels, "Change"), *rows] if rows else []

    def format_next_step(self) -> str:
        result, subject, name = self.result, self.plan.subject, shlex.quote(self.argument)
        if result.paused:
            return PAUSED_NEXT_STEP
        if result.broken or result.stop_reason == "faults":
            return "Read the transcripts with --html FILE, fix the cause, and run it again."
        is_rarely_read = result.read_rate is not None and result.read_rate < _LOW_READ_RATE
        if is_rarely_read and self.answer in ("undecided", "no-effect"):
            return f"It is rarely read. Test that: `skillcull canary run {name} --triggers`."
        if result.verdict in ("helps", "hurts") and subject.is_lifecycle_evidence:
            return "`skillcull report` shows what this evidence proposes."
        if self.answer == "helps":
            return "Keep it."
        if self.answer == "hurts":
            return "See why with --html FILE. After an edit, the same command tests it again."
        if self.answer == "no-effect":
            return "It adds nothing here. Remove it, unless it is for tasks unlike these."
        if result.tasks and all(task.uninformative for task in result.tasks):
            return "These cases cannot tell the arms apart. Pass others with --tasks."
        if result.stop_reason == "budget":
            return RESUME_NEXT_STEP
        round_count = 2 * max((task.treated_runs for task in result.tasks), default=1)
        return f"Add --rounds {round_count} to resume from these runs, or add cases."

    @property
    def _arm_labels(self) -> tuple[str, str]:
        return self.plan.subject.treated_label, self.plan.subject.control_label

    def _describe_other_verdict(self) -> str:
        result = self.result
        if result.verdict != "undecided":
            on_cases = f"On these cases alone: {result.case_verdict}, {result.case_lift}."
            return f"This verdict is about new tasks like these. {on_cases}"
        if len(self.plan.tasks) < MIN_TASKS_FOR_VERDICT:
            need = f" A verdict needs {MIN_TASKS_FOR_VERDICT} cases at least, and usually more."
        elif result.needed_runs:
            need = f" A verdict needs about {result.needed_runs:,} more runs, on new cases."
        else:
            need = ""
        return f"On new tasks it is undecided, so no change of state is proposed.{need}"


def get_answer(result: CanaryResult | Comparison) -> Verdict:
    """Return the verdict if there is one, and otherwise the case verdict."""
    return result.case_verdict if result.verdict == "undecided" else result.verdict


def list_verdicts(result: CanaryResult | Comparison) -> set[str]:
    """Return the verdicts that were reached, or `undecided` if neither was."""
    verdicts: set[str] = {result.verdict, result.case_verdict}
    return verdicts - {"undecided"} or verdicts


def describe_grading(plan: CanaryPlan, source: GradeSource) -> Iterator[str]:
    if source == "judged" and plan.judge:
        yield f"The outcomes are judged: {plan.judge.name} graded them without seeing the arm."
    if plan.case_origin == "model-written":
        yield "The prompts are model-written. Review them before you rely on this result."


def describe_faults(runs: Sequence[RecordedRun | RunResult]) -> Iterator[str]:
    for fault, run_count in Counter(run.fault for run in runs if run.fault).items():
        detail = next(run.detail for run in reversed(runs) if run.fault == fault)
        yield f"Not counted: {format_count(run_count, 'run')} with a {fault} fault. {detail}"


def describe_case(task: CanaryTaskResult) -> str:
    if task.uninformative:
        return _UNINFORMATIVE_NOTES[task.uninformative]
    points = round(100 * (task.treated - task.control))
    return f"{points:+d}" + (", worse" if task.treated < task.control else "")


def format_change(cost: CostComparison) -> str:
    has_interval = cost.low is not None and cost.high is not None
    return f"{cost.change:+.0%}" + (
        f" ({cost.low:+.0%} to {cost.high:+.0%})" if has_interval else ""
    )
