"""Prints a trigger test's progress to stderr, and its result to stdout."""

from collections.abc import Iterator

from skillcull.cli.rendering.console import print_stderr, print_stdout
from skillcull.core.utils.text import format_count, to_single_line
from skillcull.sandboxes.cases.trigger_sets import TriggerQuery
from skillcull.sandboxes.runners.result import RunResult
from skillcull.shadow.canary.triggers_result import QueryResult, ReadRate, TriggerResult

_MAX_QUERY_LENGTH = 70
_MAX_LISTED_ITEMS = 10


def print_trigger_progress(
    query: TriggerQuery, result: RunResult, run_number: int, run_count: int
) -> None:
    status = f"read {', '.join(result.reads) or 'no skill'}"
    if result.fault:
        status = f"{result.fault} fault: {result.detail}"
    print_stderr(to_single_line(f"[{run_number}/{run_count}] {_quote_query(query.text)}: {status}"))


def print_trigger_result(result: TriggerResult) -> None:
    print_stdout("\n".join(_iter_lines(result)))


def _iter_lines(result: TriggerResult) -> Iterator[str]:
    runs, skills = format_count(result.runs, "run"), format_count(result.library_size, "skill")
    yield to_single_line(f"{result.skill}: {runs} in a library of {skills}.")
    yield f"Read when it should be:     {_format_rate(result.should_trigger)}"
    yield f"Read when it should not be: {_format_rate(result.should_not_trigger)}"
    if result.origin == "model-written":
        yield "The queries are model-written from the description, which favours it. Review them."
    for confusion in result.confusions[:_MAX_LISTED_ITEMS]:
        counts = {"read instead": confusion.read_instead, "displaced": confusion.displaced}
        details = [f"{verb} in {format_count(n, 'run')}" for verb, n in counts.items() if n]
        yield to_single_line(f"Confused with {confusion.skill}: {', '.join(details)}.")
    missed = [q for q in result.queries if q.should_trigger and q.reads < q.runs]
    unexpected = [q for q in result.queries if not q.should_trigger and q.reads]
    yield from _iter_query_lines("Missed:", sorted(missed, key=lambda q: q.reads / q.runs))
    yield from _iter_query_lines("Read unexpectedly:", sorted(unexpected, key=lambda q: -q.reads))
    for kind, run_count in result.faults.items():
        yield f"Not counted: {format_count(run_count, 'run')} with a fault in the {kind}."
    if reason := result.paused or result.broken:
        yield to_single_line(f"{'Paused' if result.paused else 'Stopped'}: {reason}")
    if result.pending_runs:
        yield f"The same command resumes, with {format_count(result.pending_runs, 'run')} to go."
    elif missed or unexpected:
        yield "Next: edit the skill's description to separate these queries, and run this again."


def _iter_query_lines(heading: str, queries: list[QueryResult]) -> Iterator[str]:
    if queries:
        yield heading
    for query in queries[:_MAX_LISTED_ITEMS]:
        yield f"  read in {query.reads} of {query.runs}: {_quote_query(query.query)}"
    if len(queries) > _MAX_LISTED_ITEMS:
        yield f"  and {len(queries) - _MAX_LISTED_ITEMS:,} more, which --json lists"


def _format_rate(rate: ReadRate | None) -> str:
    if rate is None:
        return "no runs"
    queries = "1 query" if rate.queries == 1 else f"{rate.queries:,} queries"
    return f"{rate.rate:.0%} (95% interval {rate.low:.0%} to {rate.high:.0%}; {queries})"


def _quote_query(text: str) -> str:
    line = to_single_line(text)
    ellipsis = "..." if len(line) > _MAX_QUERY_LENGTH else ""
    return f'"{line[:_MAX_QUERY_LENGTH]}{ellipsis}"'
