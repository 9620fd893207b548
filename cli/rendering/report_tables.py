"""Prints the report's tables of skills."""

from itertools import groupby

from rich.cells import cell_len
from rich.console import Console

from skillcull.core.utils.text import to_single_line
from skillcull.shadow.report.model import ShadowReport, SkillReport
from skillcull.shadow.report.renderers import formatters

_VERDICT_COLOURS = {"helps": "green", "hurts": "red", "no-effect": "yellow"}
_EVIDENCE_HEADINGS = ("Shown", "Reads", "Fitness", "Lift (95% interval)", "Tokens", "Needs")
_COST_HEADINGS = ("Listing", "Per read", "Reads", "Last read")
_NUMERIC_HEADINGS = {*_EVIDENCE_HEADINGS, *_COST_HEADINGS}


def print_evidence_table(console: Console, skills: list[SkillReport]) -> None:
    rows = [(skill.verdict, row) for skill in skills for row in _list_evidence_rows(skill)]
    headings = ("Skill", *_EVIDENCE_HEADINGS, "Verdict", "State")
    heading, *lines = _format_table([headings, *(row for _, row in rows)])
    console.print(heading, style="bold")
    # One call for each verdict, since a call for each line is slow at thousands of skills.
    for verdict, group in groupby(zip(rows, lines, strict=True), lambda pair: pair[0][0]):
        console.out("\n".join(line for _, line in group), style=_VERDICT_COLOURS.get(verdict))


def print_cost_table(console: Console, report: ShadowReport) -> None:
    skills = formatters.sort_by_cost(report.skills)
    rows = [(to_single_line(s.name), *formatters.list_cost_cells(s)) for s in skills]
    heading, *lines = _format_table([("Skill", *_COST_HEADINGS, "Status"), *rows])
    console.print("\nCost and use", style="bold")
    console.print(formatters.COST_LEGEND)
    console.print(heading, style="bold")
    console.out("\n".join(lines))


def _list_evidence_rows(skill: SkillReport) -> list[tuple[str, ...]]:
    """Return the skill's row, and one for each model."""
    skill_row = (
        to_single_line(skill.name),
        f"{skill.shown:,}",
        f"{skill.reads:,}",
        formatters.format_fitness(skill),
        formatters.format_skill_lift(skill),
        formatters.format_token_effect(skill),
        formatters.format_needed_episodes(skill),
        skill.verdict,
        formatters.format_state(skill),
    )
    model_rows = (
        (f"  {to_single_line(model)}", "", "", "", formatters.format_lift(lift), "", "", "", "")
        for model, lift in formatters.list_model_lifts(skill)
    )
    return [skill_row, *model_rows]


def _format_table(rows: list[tuple[str, ...]]) -> list[str]:
    """Align the columns, and drop the uninformative ones. Unlike Rich's table, wrap no cell."""
    columns = (column for column in zip(*rows, strict=True) if _has_content(column))
    return ["  ".join(row).rstrip() for row in zip(*map(_pad_column, columns), strict=True)]


def _pad_column(column: tuple[str, ...]) -> list[str]:
    width, is_numeric = max(map(cell_len, column)), column[0] in _NUMERIC_HEADINGS
    cells = ((" " * (width - cell_len(cell)), cell) for cell in column)
    return [padding + cell if is_numeric else cell + padding for padding, cell in cells]


def _has_content(column: tuple[str, ...]) -> bool:
    if column[0] == "State":
        return not set(column[1:]) <= {"active", ""}
    return column[0] not in _NUMERIC_HEADINGS or not set(column[1:]) <= {"-", ""}
