"""Render a canary as a pull request comment, in GitHub Flavored Markdown."""

from skillcull.core.utils.markdown_escaping import escape_markdown
from skillcull.shadow.canary.renderers.summary import SummaryView, TableRow

# With the limit on a cell, this stays under GitHub's limit of 65,536 characters.
_MAX_ROW_COUNT = 100
_MAX_CELL_LENGTH = 80


def render_markdown(summary: SummaryView) -> str:
    blocks = [
        f"## {escape_markdown(summary.format_headline())}",
        *map(_render_table, summary.list_tables()),
        "\n".join(f"- {escape_markdown(note)}" for note in summary.list_notes()),
        f"**Next:** {escape_markdown(summary.format_next_step())}",
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _render_table(rows: list[TableRow]) -> str:
    lines = [
        f"| {' | '.join(escape_markdown(cell[:_MAX_CELL_LENGTH]) for cell in row)} |"
        for row in rows[: _MAX_ROW_COUNT + 1]
    ]
    if len(rows) > len(lines):
        lines.append(f"| And {len(rows) - len(lines):,} more | | | |")
    return "\n".join([lines[0], "|---|--:|--:|---|", *lines[1:]]) if lines else ""
