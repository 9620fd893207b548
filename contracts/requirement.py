"""Requirements as plain data, so that hooks can cache and check them without importing pydantic."""

import re
from typing import Any, Literal, NamedTuple

RequirementKind = Literal[
    "os",
    "bins",
    "optional_bins",
    "env",
    "files",
    "paths",
    "python",
    "npm",
    "mcp",
    "permissions",
    "resources",
    "task_types",
    "error_codes",
    "any_of",
    "none_of",
    "unknowable",
]


class Requirement(NamedTuple):
    kind: RequirementKind
    subject: Any
    """A name, a list of alternatives or, for `any_of` and `none_of`, lists of requirements."""
    detail: Any = None
    """A version range, the allowed states, a call, or a program's install command."""


class ContractDiagnostic(NamedTuple):
    """An error in a contract file, with its location."""

    file: str
    line: int
    key: str
    message: str

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}: {self.key and f'{self.key}: '}{self.message}"


SYSTEM_ALIASES = {
    "linux": "linux",
    **dict.fromkeys(("macos", "darwin", "mac", "osx"), "macos"),
    **dict.fromkeys(("windows", "win32", "win"), "windows"),
}


def split_comma_list(text: str) -> list[str]:
    """Split `text` at commas, except inside a glob's braces."""
    return re.split(r",(?![^{]*\})", text)
