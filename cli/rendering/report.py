"""Prints the report to a terminal."""

import textwrap
from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console

from skillcull.cli.rendering.report_tables import print_cost_table, print_evidence_table
from skillcull.core.utils.text import format_count, to_single_line
from skillcull.shadow.report.model import GrowthAlert, ShadowReport, SkillReport
from skillcull.shadow.report.renderers import formatters
from skillcull.shadow.report.renderers.actions import ReportItem
from skillcull.shadow.report.renderers.sections import ReportSection, list_sections
from skillcull.shadow.report.renderers.summary import (
    ReportSummary,
    build_summary,
    describe_empty_scope,
)

_MAX_WIDTH = 120
_MIN_TEXT_WIDTH = 20
_LABEL_WIDTH = 9
_MAX_ITEMS = 8
_MAX_EVIDENCE_ROWS = 20
_NO_BREAK_SPACE = "\u00a0"


def print_report(
    report: ShadowReport, show_all: bool = False, alerts: Sequence[GrowthAlert] = ()
) -> None:
    """Print the summary, then any evidence from tests. `show_all` adds every other detail."""
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    sections = list_sections(report)
    _print_summary(console, build_summary(report))
    if describe_empty_scope(report):
        return
    if not show_all and (report.skills or report.messages):
        _print_paragraph(console, _format_details_hint(report, sections), style="dim")
    for alert in alerts:
        console.print("\nAlert", style="bold yellow")
        _print_paragraph(console, alert.message, "  ")
    for section in sections:
        if show_all or section.is_essential:
            _print_section(console, section, None if show_all else _MAX_ITEMS)
    _print_evidence(console, report, show_all)
    if show_all and report.skills:
        print_cost_table(console, report)
        console.print("\nTerms", style="bold")
        for term, meaning in formatters.GLOSSARY.items():
            _print_paragraph(console, f"{term}: {meaning}", "  ", indent=6)


def _print_summary(console: Console, summary: ReportSummary) -> None:
    _print_paragraph(console, f"{summary.headline}.", style="bold")
    console.print()
    for label, text in summary.overview:
        _print_paragraph(console, text, label.ljust(_LABEL_WIDTH))
    console.print()
    for number, item in enumerate(summary.actions, 1):
        prefix = f"{number}. "
        name_count = None if item.names_all else _count_fitting_names(console, item, len(prefix))
        _print_item(console, item, prefix, len(prefix), name_count)
    if summary.actions:
        console.print()
    _print_paragraph(console, summary.next_step)
    for note in summary.notes:
        _print_paragraph(console, note, style="dim")


def _format_details_hint(report: ShadowReport, sections: list[ReportSection]) -> str:
    hint = "`skillcull report --all` has every name, reason and figure"
    if any(section.key == "messages" and not section.is_essential for section in sections):
        hint += f", and {format_count(len(report.messages), 'problem')} with skills' files"
    return f"{hint}."


def _count_fitting_names(console: Console, item: ReportItem, indent: int) -> int:
    """Return how many of the item's skills fit in two lines with its title, and at least one."""
    remaining_width = 2 * (_get_width(console) - indent) - len(f"{item.title}: and 999 more.")
    for count, name in enumerate(item.skills):
        remaining_width -= cell_len(name) + len(", ")
        if remaining_width < 0:
            return max(count, 1)
    return len(item.skills)


def _print_section(console: Console, section: ReportSection, limit: int | None) -> None:
    console.print(f"\n{section.title}", style="bold")
    for item in section.items[:limit]:
        _print_item(console, item, "    - " if item.is_nested else "  ", 6)
    if limit and len(section.items) > limit:
        console.print(f"  --all shows all {len(section.items):,}.")


def _print_item(
    console: Console, item: ReportItem, prefix: str, indent: int, name_count: int | None = None
) -> None:
    names = formatters.format_names(item.skills, name_count or len(item.skills))
    subject = ": ".join(filter(None, (item.title, names)))
    separator = "." if item.title else ":"
    text = f"{subject}{separator} {item.text}" if subject else item.text
    _print_paragraph(console, text, prefix, indent)
    for prompt in item.example_prompts:
        _print_paragraph(console, f'"{prompt}"', " " * indent + "> ", style="dim")
    if item.command:  # never wrapped, so that it can be pasted
        console.print(" " * indent + to_single_line(item.command), style="bold cyan")


def _print_evidence(console: Console, report: ShadowReport, show_all: bool) -> None:
    def has_evidence(skill: SkillReport) -> bool:
        # Without a verifier, an observed lift is too weak to be worth the space.
        is_weak = skill.lift and skill.lift.evidence == "observed"
        return bool(skill.lift) and not (is_weak and "verified" not in report.outcomes)

    is_listed = formatters.is_notable if show_all else has_evidence
    if not (skills := formatters.sort_skills(filter(is_listed, report.skills))):
        return
    listed = skills if show_all else skills[:_MAX_EVIDENCE_ROWS]
    console.print("\nEvidence", style="bold")
    for note in (f"{formatters.format_scope(report)}.", *formatters.list_scope_notes(report)):
        _print_paragraph(console, note)
    print_evidence_table(console, listed)
    if len(listed) < len(skills):
        console.print(f"--all shows all {len(skills):,}.")
    for note in formatters.list_legend_notes(listed):
        _print_paragraph(console, note, style="dim")


def _print_paragraph(
    console: Console,
    text: str,
    prefix: str = "",
    indent: int | None = None,
    style: str | None = None,
) -> None:
    """Wrap `text` at spaces outside `commands`. `indent` defaults to the length of `prefix`."""
    parts = to_single_line(text).split("`")
    parts[1:-1:2] = (part.replace(" ", _NO_BREAK_SPACE) for part in parts[1:-1:2])
    paragraph = textwrap.fill(
        "`".join(parts),
        max(_get_width(console), len(prefix) + _MIN_TEXT_WIDTH),
        initial_indent=prefix,
        subsequent_indent=" " * (len(prefix) if indent is None else indent),
        break_on_hyphens=False,
        break_long_words=False,
    )
    console.out(paragraph.replace(_NO_BREAK_SPACE, " "), style=style, highlight=False)


def _get_width(console: Console) -> int:
    return min(console.width, _MAX_WIDTH)
