"""Parse the tool calls in a model's raw text, in Qwen's or Llama's format."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from skillcull.plugin.agent_config.jsonc import JsonNode, parse_value_at

READ_TOOL = "read_skill"

_OPENING_TAG = re.compile(r"(?:<tool_call>\s*|<\|python_tag\|>\s*)?(?=\{)")
_CLOSING_TAG = re.compile(r"\s*</tool_call>")


class SkillNameSpan(NamedTuple):
    """A skill's name and its character offsets, excluding the quotes."""

    skill: str
    start: int
    end: int


class ParsedToolCall(NamedTuple):
    tool: str
    arguments: dict[str, Any]
    start: int
    end: int
    names: list[SkillNameSpan]
    """The skills that the call reads."""


def parse_tool_calls(text: str) -> Iterator[ParsedToolCall]:
    """Yield the calls in `text`. A malformed call is skipped without affecting the others."""
    offset = 0
    while opening := _OPENING_TAG.search(text, offset):
        offset = opening.end() + 1
        try:
            node = parse_value_at(text, opening.end())
        except ValueError:
            continue
        tool = node.value.get("name")
        arguments = node.children.get("arguments") or node.children.get("parameters")
        if isinstance(tool, str) and arguments and isinstance(arguments.value, dict):
            closing = _CLOSING_TAG.match(text, node.end)
            offset = closing.end() if closing else node.end
            names = list(_iter_name_spans(arguments)) if tool.endswith(READ_TOOL) else []
            yield ParsedToolCall(tool, arguments.value, opening.start(), offset, names)


def parse_read_skill_names(text: str) -> list[str]:
    return [name.skill for call in parse_tool_calls(text) for name in call.names]


def _iter_name_spans(arguments: JsonNode) -> Iterator[SkillNameSpan]:
    if name_node := arguments.children.get("name"):
        for node in (
            name_node.children.values() if isinstance(name_node.value, list) else [name_node]
        ):
            if isinstance(node.value, str) and node.value:
                yield SkillNameSpan(node.value, node.start + 1, node.end - 1)
