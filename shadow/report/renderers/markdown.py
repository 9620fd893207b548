"""Render the report as a pull request comment, in GitHub Flavored Markdown."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, chain

from skillcull.core.utils.markdown_escaping import escape_markdown, format_code_span
from skillcull.core.utils.text import format_count, to_single_line
from skillcull.shadow.report.model import ReportWithAlerts, SkillReport
from skillcull.shadow.report.renderers import formatters
from skillcull.shadow.report.renderers.actions import ReportItem
from skillcull.shadow.report.renderers.sections import list_sections
from skillcull.shadow.report.renderers.summary import ReportSummary, build_summary

# With the summary and the other sections, these stay under GitHub's limit of 65,536 characters.
_MAX_SECTION_BYTES = {"actions": 10_000, "proposals": 14_000, "skills": 10_000, "costs": 6_000}
_DEFAULT_SECTION_BYTES = 2_000
_MAX_NAMES = 10
_MAX_HARMFUL_NAMES = 100
_MAX_COMMAND_LENGTH = 500

_EVIDENCE_HEADER = (
    "| Skill | Verdict | Lift (95% interval) | Tokens | Needs | Reads | State |\n"
    "|---|---|--:|--:|--:|--:|---|"
)
_COST_HEADER = (
    "| Skill | Listing | Per read | Reads | Last read | Status |\n|---|--:|--:|--:|--:|---|"
)


def render_markdown(report: ReportWithAlerts) -> str:
    return "\n\n".join(_render_blocks(report)) + "\n"


def _render_blocks(report: ReportWithAlerts) -> Iterator[str]:
    yield from _render_summary(build_summary(report))
    alerts = [f"> [!WARNING]\n> {escape_markdown(alert.message)}" for alert in report.alerts]
    yield from _truncate_section("alerts", alerts)
    for section in list_sections(report):
        if section.key == "messages":  # they hold local paths
            continue
        lines = ["  " * item.is_nested + f"- {_render_item(item)}" for item in section.items]
        blocks = _truncate_section(section.key, lines)
        if section.is_essential:
            yield from (f"### {section.title}", *blocks)
        else:
            yield from _render_details(section.title, blocks)
    if skills := formatters.sort_skills(filter(formatters.is_notable, report.skills)):
        notes = [f"{formatters.format_scope(report)}.", *formatters.list_scope_notes(report)]
        blocks = chain(
            map(escape_markdown, notes),
            _render_table("skills", _EVIDENCE_HEADER, [*map(_render_evidence_rows, skills)]),
            [" ".join(formatters.list_legend_notes(skills))],
        )
        yield from _render_details(f"The evidence on {format_count(len(skills), 'skill')}", blocks)
    if report.skills:
        rows = [
            _render_row((format_code_span(skill.name), *formatters.list_cost_cells(skill)))
            for skill in formatters.sort_by_cost(report.skills)
        ]
        table = _render_table("costs", _COST_HEADER, rows)
        yield from _render_details("Cost and use", [formatters.COST_LEGEND, *table])
        terms = "\n".join(f"- **{term}**: {text}" for term, text in formatters.GLOSSARY.items())
        yield from _render_details("Terms", [terms])


def _render_summary(summary: ReportSummary) -> Iterator[str]:
    yield f"## skillcull: {summary.headline}"
    yield "\n".join(
        f"- **{label}:** {escape_markdown(text)}" if label else f"  - {escape_markdown(text)}"
        for label, text in summary.overview
    )
    actions = [f"{index}. {_render_item(item)}" for index, item in enumerate(summary.actions, 1)]
    yield from _truncate_section("actions", actions)
    yield from _truncate_section(
        "notes", [*map(escape_markdown, (summary.next_step, *summary.notes))]
    )


def _render_details(title: str, blocks: Iterable[str]) -> list[str]:
    return [f"<details><summary>{title}</summary>", *blocks, "</details>"]


def _render_item(item: ReportItem) -> str:
    limit = _MAX_HARMFUL_NAMES if item.names_all else _MAX_NAMES
    names = formatters.format_names([*map(format_code_span, item.skills)], limit)
    title = item.title and f"**{_render_title(item.title)}**"
    subject = ": ".join(filter(None, (title, names)))
    parts = [subject and subject + ("." if title else ":"), escape_markdown(item.text)]
    # A code span cannot hold a backtick, and an altered command would be a wrong one.
    if item.command and "`" not in item.command and len(item.command) <= _MAX_COMMAND_LENGTH:
        parts.append(f"`{to_single_line(item.command)}`")
    return " ".join(filter(None, parts))


def _render_title(title: str) -> str:
    """Keep the code spans, in which an owner's `@name` needs no escape."""
    return " ".join(
        format_code_span(part) if index % 2 else escape_markdown(part)
        for index, part in enumerate(title.split("`"))
        if part.strip()
    )


def _render_table(section: str, header: str, rows: list[str]) -> Iterator[str]:
    table, *truncation_notice = _truncate_section(section, rows)
    yield f"{header}\n{table}"
    yield from truncation_notice


def _truncate_section(section: str, lines: list[str]) -> Iterator[str]:
    """Yield the lines within the size limit of `section`, then a count of the omitted ones."""
    sizes = accumulate(len(line.encode()) + 1 for line in lines)
    limit = _MAX_SECTION_BYTES.get(section, _DEFAULT_SECTION_BYTES)
    if count := sum(size <= limit for size in sizes):
        yield "\n".join(lines[:count])
    if count < len(lines):
        yield f"And {len(lines) - count:,} more: `skillcull report --html FILE` shows them all."


def _render_evidence_rows(skill: SkillReport) -> str:
    skill_row = (
        format_code_span(skill.name),
        skill.verdict if skill.verdict == "undecided" else f"**{skill.verdict}**",
        formatters.format_skill_lift(skill),
        formatters.format_token_effect(skill),
        formatters.format_needed_episodes(skill),
        f"{skill.reads:,}",
        formatters.format_state(skill),
    )
    model_rows = (
        (f"↳ {format_code_span(model)}", "", formatters.format_lift(lift), "", "", "", "")
        for model, lift in formatters.list_model_lifts(skill)
    )
    return "\n".join(map(_render_row, (skill_row, *model_rows)))


def _render_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
