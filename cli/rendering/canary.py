"""Prints a canary's plan and progress to stderr, and its result to stdout."""

import sys
import textwrap
from collections.abc import Mapping, Sequence
from shutil import get_terminal_size

from rich.cells import cell_len, set_cell_size

from skillcull.cli.rendering.console import print_stderr, print_stdout
from skillcull.core.utils.text import format_count, to_single_line
from skillcull.sandboxes.runners.result import RunResult
from skillcull.shadow.canary.executor import CostEstimate
from skillcull.shadow.canary.renderers.summary import SummaryView, TableRow

_MAX_CELL_WIDTH = 44
_MAX_LINE_WIDTH = 100
_MAX_LISTED_COPIES = 5


def print_plan(fields: Mapping[str, str | None]) -> None:
    for label, text in fields.items():
        if text:
            print_stderr(f"{label:<8} {to_single_line(text)}")


def print_skipped_cases(reasons: Mapping[str, str]) -> None:
    for name, reason in reasons.items():
        print_stderr(to_single_line(f"{name} is left out: {reason}"))


def print_removed_copies(copies: Sequence[str]) -> None:
    for copy in copies[:_MAX_LISTED_COPIES]:
        print_stderr(to_single_line(f"Kept out of both arms: {copy}"))
    if len(copies) > _MAX_LISTED_COPIES:
        print_stderr(f"Kept out of both arms: {len(copies) - _MAX_LISTED_COPIES:,} more")


def format_estimate(estimate: CostEstimate, has_judge: bool = False) -> str:
    text = f"At most {format_count(estimate.remaining_runs, 'run')}"
    costs = [f"{estimate.tokens:,} tokens"] if estimate.tokens else []
    costs += [f"{estimate.minutes:.1f} minutes"] if estimate.minutes is not None else []
    costs += [f"${estimate.usd:,.2f} at API prices"] if estimate.usd else []
    if costs:
        text += f": about {', '.join(costs)}."
    else:
        text += ". This agent has no earlier run from which to estimate tokens and time."
    sentences = [
        text,
        has_judge and "Each adds one call to the judge.",
        estimate.completed_runs and f"{estimate.completed_runs:,} are already done.",
        estimate.reusable_runs and f"{estimate.reusable_runs:,} baseline runs are reused.",
    ]
    return " ".join(sentence for sentence in sentences if isinstance(sentence, str))


def print_progress(label: str, result: RunResult, run_number: int, run_count: int) -> None:
    status = f"{result.fault} fault:" if result.fault else f"{result.reward:.0%}"
    line = f"[{run_number}/{run_count}] {label}: {status} {result.detail}"
    line = to_single_line(line)
    is_shortened = not result.fault and len(line) > _MAX_LINE_WIDTH
    print_stderr(f"{line[: _MAX_LINE_WIDTH - 1]}…" if is_shortened else line)


def print_summary(summary: SummaryView) -> None:
    blocks = [
        _wrap_text(summary.format_headline()),
        *map(_format_table, summary.list_tables()),
        "\n".join(map(_wrap_text, summary.list_notes())),
        to_single_line(f"Next: {summary.format_next_step()}"),
    ]
    print_stdout("\n" * sys.stdout.isatty() + "\n\n".join(filter(None, blocks)))


def _wrap_text(text: str) -> str:
    if not sys.stdout.isatty():
        return to_single_line(text)
    width = min(get_terminal_size().columns, _MAX_LINE_WIDTH)
    return textwrap.fill(to_single_line(text), width, break_on_hyphens=False)


def _format_table(rows: list[TableRow]) -> str:
    cells = [[to_single_line(cell) for cell in row] for row in rows]
    widths = [
        min(max(map(cell_len, column)), _MAX_CELL_WIDTH) for column in zip(*cells, strict=True)
    ]
    return "\n".join("  " + "  ".join(map(set_cell_size, row, widths)).rstrip() for row in cells)
