"""Edit TOML in place, with the same methods as `JsonDocument`.

Each edit tries minimal line changes, and applies the first that parses to the expected data.
tomlkit is the fallback, because it regroups tables and deletes the comment above the next one.
"""

import copy
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from skillcull.plugin.agent_config.jsonc import KeyPath

Lines = list[str]

_MAX_TABLES_PER_ENTRY = 8


class TomlDocument:
    """Raises `ValueError` for text that it cannot parse, or cannot edit safely."""

    def __init__(self, text: str) -> None:
        self.data = tomllib.loads(text)
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._trailing_whitespace = text[len(text.rstrip()) :] if text.strip() else "\n"
        self._lines = text.replace("\r\n", "\n").rstrip().split("\n") if text.strip() else []

    @property
    def text(self) -> str:
        body = self._newline.join(self._lines).rstrip()
        return body and body + self._trailing_whitespace

    def get_source(self, path: KeyPath) -> str:
        return tomlkit.dumps({"value": _get_value(self.data, path)})

    def restore_source(self, path: KeyPath, source: str) -> None:
        self.set_value(path, tomllib.loads(source)["value"])

    def set_value(self, path: KeyPath, value: Any) -> None:
        def apply_change(root: Any) -> None:
            if isinstance(path[-1], int):
                _get_value(root, path[:-1]).append(value)
            else:
                _get_value(root, path[:-1])[path[-1]] = value

        expected = copy.deepcopy(self.data)
        apply_change(expected)
        if not self._apply_first_match(self._generate_additions(path, value), expected):
            self._apply_with_tomlkit(apply_change, expected)

    def delete_value(self, path: KeyPath) -> None:
        def apply_change(root: Any) -> None:
            del _get_value(root, path[:-1])[path[-1]]

        expected = copy.deepcopy(self.data)
        apply_change(expected)
        # A table without a header disappears when its last entry is deleted.
        for variant in _prune_empty_parents(expected, path):
            if self._apply_first_match(self._generate_removals(path), variant):
                return
        self._apply_with_tomlkit(apply_change, expected)

    def _generate_additions(self, path: KeyPath, value: Any) -> Iterator[Lines]:
        """Yield candidates with `value` appended, or inserted under a header or at the top."""
        lines, fragment = self._lines, value
        for step in reversed(path):
            fragment = [fragment] if isinstance(step, int) else {step: fragment}
        added = tomlkit.dumps(fragment).strip().split("\n")
        separator = [""] if lines and added[0].startswith("[") else []
        yield lines + separator + added
        if isinstance(key := path[-1], str) and isinstance(value, int | str):
            assignment = tomlkit.dumps({key: value}).strip()
            for index in self._find_headers(path):
                yield [*lines[: index + 1], assignment, *lines[index + 1 :]]
            # Below the opening comments, since editors look for `#:schema` on the first line.
            top = len(list(takewhile(_is_comment, lines)))
            yield [*lines[:top], assignment, *lines[top:]]

    def _generate_removals(self, path: KeyPath) -> Iterator[Lines]:
        """Yield candidates without whole tables (keeping their comments), or without one line."""
        lines = self._lines
        for start in self._find_headers(path):
            ends = [index for index in self._find_headers() if index > start][
                :_MAX_TABLES_PER_ENTRY
            ]
            before = lines[: start - (start > 0 and not lines[start - 1])]
            for end in (*ends, len(lines)):
                content_indices = [
                    index for index in range(start, end) if not _is_comment_or_blank(lines[index])
                ]
                comments = [
                    line for line in lines[start : content_indices[-1]] if _is_comment(line)
                ]
                yield before + comments + lines[content_indices[-1] + 1 :]
        for index, line in enumerate(lines):
            if str(path[-1]) in line:
                yield lines[:index] + lines[index + 1 :]

    def _find_headers(self, path: KeyPath = ("",)) -> list[int]:
        numbered = enumerate(self._lines)
        return [
            index for index, line in numbered if line.lstrip()[:1] == "[" and str(path[0]) in line
        ]

    def _apply_with_tomlkit(self, apply_change: Callable[[Any], None], expected: Any) -> None:
        with suppress(TOMLKitError):
            document = tomlkit.parse("\n".join(self._lines) + "\n")
            apply_change(document)
            if self._apply_first_match([document.as_string().rstrip().split("\n")], expected):
                return
        raise ValueError("its layout cannot be changed safely")

    def _apply_first_match(self, candidates: Iterable[Lines], expected: Any) -> bool:
        for lines in candidates:
            with suppress(tomllib.TOMLDecodeError):
                if tomllib.loads("\n".join(lines)) == expected:
                    self._lines, self.data = lines, expected
                    return True
        return False


def _get_value(node: Any, path: KeyPath) -> Any:
    for step in path:
        node = node[step]
    return node


def _prune_empty_parents(data: Any, path: KeyPath) -> Iterator[Any]:
    yield data
    while (path := path[:-1]) and not _get_value(data, path):
        data = copy.deepcopy(data)
        del _get_value(data, path[:-1])[path[-1]]
        yield data


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def _is_comment_or_blank(line: str) -> bool:
    return _is_comment(line) or not line.strip()
