"""Edit JSON with comments in place. Deleting an added value restores the original bytes."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

_TRIVIA = re.compile(r"(?:\s|//[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_DECODER = json.JSONDecoder()
_MAX_DEPTH = 100

KeyPath = Sequence[str | int]


@dataclass
class JsonNode:
    start: int
    end: int = 0
    value: Any = None
    children: dict[str | int, "JsonNode"] = field(default_factory=dict)
    member_start: int = 0
    """The offset of the node's key, or of the node itself in a list."""
    comma_offset: int | None = None
    """The offset of the following comma."""


class JsonDocument:
    """Raises `ValueError` for text that it cannot parse."""

    def __init__(self, text: str) -> None:
        self._load_text(text if text.strip() else "{\n}\n")

    @property
    def data(self) -> Any:
        return self._root.value

    def get_source(self, path: KeyPath) -> str:
        node = self._get_node(path)
        return self.text[node.start : node.end]

    def restore_source(self, path: KeyPath, source: str) -> None:
        node = self._get_node(path)
        self._load_text(self.text[: node.start] + source + self.text[node.end :])

    def set_value(self, path: KeyPath, value: Any) -> None:
        """Set a key, or append if the last element of `path` is the list's length."""
        parent = self._get_node(path[:-1])
        if existing := parent.children.get(path[-1]):
            self.restore_source(
                path, self._render_value(value, self._get_indent(existing.member_start))
            )
            return
        last = next(reversed(parent.children.values()), None)
        content = self.text[parent.start : parent.end - 1]
        end = parent.start + len(content.rstrip())
        key = f"{json.dumps(path[-1], ensure_ascii=False)}: " if isinstance(path[-1], str) else ""
        if "\n" in content:
            indent = self._get_indent(parent.start) + self._indent_unit
            member = f"{self._newline}{indent}{key}{self._render_value(value, indent)}"
        else:
            member = f"{' ' if last else ''}{key}{json.dumps(value, ensure_ascii=False)}"
        before, after = self.text[:end], self.text[end:]
        if last and last.comma_offset is not None:
            member += ","
        elif last:
            before = f"{before[: last.end]},{before[last.end :]}"
        self._load_text(before + member + after)

    def delete_value(self, path: KeyPath) -> None:
        siblings = list(self._get_node(path[:-1]).children.values())
        node = self._get_node(path)
        before, after = self.text[: node.member_start].rstrip(), self.text[node.end :]
        if node.comma_offset is not None:
            after = self.text[node.end : node.comma_offset] + self.text[node.comma_offset + 1 :]
        elif len(siblings) > 1 and (comma_offset := siblings[-2].comma_offset) is not None:
            before = before[:comma_offset] + before[comma_offset + 1 :]
        self._load_text(before + after)

    def _load_text(self, text: str) -> None:
        root = _parse_value(text, _skip_trivia(text, 0), 0)
        if _skip_trivia(text, root.end) != len(text):
            raise json.JSONDecodeError("Extra data", text, root.end)
        self.text, self._root = text, root
        self._newline = "\r\n" if "\r\n" in text else "\n"
        indented = re.search(r'^([ \t]+)"', text, re.MULTILINE)
        self._indent_unit = indented[1] if indented else "  "

    def _get_node(self, path: KeyPath) -> JsonNode:
        node = self._root
        for key in path:
            node = node.children[key]
        return node

    def _get_indent(self, offset: int) -> str:
        line = self.text[self.text.rfind("\n", 0, offset) + 1 : offset]
        return line[: len(line) - len(line.lstrip())]

    def _render_value(self, value: Any, indent: str) -> str:
        text = json.dumps(value, indent=self._indent_unit, ensure_ascii=False)
        return text.replace("\n", self._newline + indent)


def parse_value_at(text: str, start: int) -> JsonNode:
    """Parse the value at offset `start`, with the offsets of its members. Raises `ValueError`."""
    return _parse_value(text, start, 0)


def _skip_trivia(text: str, offset: int) -> int:
    match = _TRIVIA.match(text, offset)
    return match.end() if match else offset


def _parse_value(text: str, start: int, depth: int) -> JsonNode:
    if not text.startswith(("{", "["), start):
        value, end = _DECODER.raw_decode(text, start)
        return JsonNode(start, end, value)
    if depth > _MAX_DEPTH:
        raise json.JSONDecodeError("Nested too deeply", text, start)
    node = JsonNode(start)
    node.children = dict(_parse_members(text, node, depth))
    values = {key: child.value for key, child in node.children.items()}
    node.value = values if text[start] == "{" else list(values.values())
    return node


def _parse_members(text: str, node: JsonNode, depth: int) -> Iterator[tuple[str | int, JsonNode]]:
    closing = "}" if text[node.start] == "{" else "]"
    offset, index = _skip_trivia(text, node.start + 1), 0
    while not text.startswith(closing, offset):
        member_start = offset
        key, offset = _parse_key(text, offset) if closing == "}" else (index, offset)
        child = _parse_value(text, offset, depth + 1)
        child.member_start = member_start
        offset = _skip_trivia(text, child.end)
        if text.startswith(",", offset):
            child.comma_offset, offset = offset, _skip_trivia(text, offset + 1)
        elif not text.startswith(closing, offset):
            raise json.JSONDecodeError(f"Expecting ',' or '{closing}'", text, offset)
        yield key, child
        index += 1
    node.end = offset + 1


def _parse_key(text: str, offset: int) -> tuple[str | int, int]:
    if text.startswith('"', offset):
        key, end = _DECODER.raw_decode(text, offset)
        if text.startswith(":", colon := _skip_trivia(text, end)):
            return key, _skip_trivia(text, colon + 1)
    raise json.JSONDecodeError("Expecting a quoted key and a colon", text, offset)
