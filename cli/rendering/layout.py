"""Plain-text layout for `list`, `show` and `episodes`. Each value is reduced to one line."""

import shutil
import textwrap
from collections.abc import Iterable, Sequence

from skillcull.core.utils.text import to_single_line

NO_HISTORY_HINT = (
    "No episode is logged yet. `skillcull import` reads your agents' transcripts, "
    "and `skillcull install` logs new episodes."
)

_MAX_WIDTH = 100
_MIN_TEXT_WIDTH = 20


def get_line_width() -> int:
    return min(shutil.get_terminal_size().columns, _MAX_WIDTH)


def wrap_text(text: str, prefix: str = "") -> list[str]:
    """Wrap `text` after `prefix`. Paths and names are not split, so that they can be copied."""
    width = max(get_line_width() - len(prefix), _MIN_TEXT_WIDTH)
    first, *rest = textwrap.wrap(
        to_single_line(text), width, break_on_hyphens=False, break_long_words=False
    ) or [""]
    return [prefix + first, *(" " * len(prefix) + line for line in rest)]


def format_fields(fields: Iterable[tuple[str, str | None]]) -> list[str]:
    """Return indented lines of labels and wrapped values, without the empty values."""
    return [line for label, text in fields if text for line in wrap_text(text, f"  {label:<13} ")]


def format_columns(rows: Sequence[Sequence[str]], indent: str = "") -> list[str]:
    """Right-align all columns but the last, which may be of any width and in any script."""
    cells = [[to_single_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [indent + "  ".join([*map(str.rjust, row[:-1], widths), row[-1]]) for row in cells]
