"""Classify each generated token as identity (a skill name), wrapper (its call) or execution."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from skillcull.plugin.selector.tool_calls import parse_tool_calls

OBSERVATION, EXECUTION, WRAPPER = -3, -2, -1
"""A role of 0 or more marks an identity token, and is the index of its read."""


class TokenTrace(NamedTuple):
    roles: list[int]
    reads: list[str]


def trace_turn(pieces: Sequence[str], ends_turn: bool, previous_read_count: int = 0) -> TokenTrace:
    """Return the token roles and skill reads of one assistant turn.

    Args:
        pieces: The text that each token adds. Empty for the start of a multi-token character.
        ends_turn: Whether the last token is the end-of-turn token.
        previous_read_count: The number of reads in earlier turns.
    """
    text = "".join(pieces[: len(pieces) - ends_turn])
    ends = list(accumulate(map(len, pieces)))
    spans = [(end - len(piece), end + (not piece)) for piece, end in zip(pieces, ends, strict=True)]
    roles = [EXECUTION] * len(pieces)
    reads: list[str] = []

    def find_overlapping_tokens(start: int, end: int) -> list[int]:
        return [index for index, (first, last) in enumerate(spans) if first < end and last > start]

    for call in (call for call in parse_tool_calls(text) if call.names):
        is_last = not text[call.end :].strip()
        for index in find_overlapping_tokens(call.start, ends[-1] if is_last else call.end):
            roles[index] = max(roles[index], WRAPPER)
        for name in call.names:
            for index in find_overlapping_tokens(name.start, name.end):
                roles[index] = previous_read_count + len(reads)
            reads.append(name.skill)
    return TokenTrace(roles, reads)
