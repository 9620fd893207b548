"""Compute the 1-based line numbers that findings refer to."""

from skillcull.core.utils.markdown import find_code_blocks


def get_line_number(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def find_code_lines(markdown: str) -> set[int]:
    return {
        block.line_number + index
        for block in find_code_blocks(markdown)
        for index in range(block.text.count("\n"))
    }
