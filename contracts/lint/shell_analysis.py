"""Infer the programs and environment variables that a shell script requires, by static analysis."""

import re
from collections.abc import Iterator

from skillcull.core.utils.shell import tokenize_script

SHELL_LANGUAGES = ("bash", "sh", "shell", "zsh")
"""The code block languages that denote a shell script."""

_PROGRAM = re.compile(r"[a-z][a-z0-9_+-]*[a-z0-9+](?:\.\d+)?")
_ASSIGNMENT = re.compile(r"\w+\+?=")
_COMMAND_PREFIXES = {"$", "!", "{", "if", "then", "else", "elif", "while", "until", "do"}
_WRAPPERS = {"sudo", "time", "exec", "env", "nohup"}
_FUNCTION = re.compile(r"\b([\w-]++)[ \t]*\(\)|\bfunction +([\w-]+)")
_PROBED = re.compile(r"\b(?:command -v|which|type) +([\w.+-]+)")
_INSTALLED = re.compile(r"\b(?:install|add|i) (.*)")

_VARIABLE = re.compile(r"(?<!\\)\$\{?([A-Z][A-Z0-9_]{2,})\b")
_SET_OR_OPTIONAL = re.compile(r"\b([A-Z][A-Z0-9_]*+)(?:\+?=|:[-=+])|\b(?:for|read(?: -\w+)*) (\w+)")


def find_required_programs(script: str) -> set[str]:
    """Return the programs that `script` runs, except those it defines, installs or probes for."""
    executed = {word for word in _iter_command_names(script) if _PROGRAM.fullmatch(word)}
    defined = {name for names in _FUNCTION.findall(script) for name in names}
    installed = re.findall(r"[\w-]+", " ".join(_INSTALLED.findall(script)))
    return executed - defined - {*installed, *_PROBED.findall(script)}


def find_required_variables(script: str) -> set[str]:
    """Return the variables that `script` reads, except those that it sets or gives a default."""
    expanded = (token[0] for token in tokenize_script(script) if not token[0].startswith("'"))
    provided = {name for names in _SET_OR_OPTIONAL.findall(script) for name in names}
    return {name for word in expanded for name in _VARIABLE.findall(word)} - provided


def _iter_command_names(script: str) -> Iterator[str]:
    at_start, previous = True, ""
    for token in tokenize_script(script):
        word = token[0]
        if token["separator"]:
            at_start = _starts_command(word, previous)
        elif at_start and word not in _COMMAND_PREFIXES | _WRAPPERS and not _ASSIGNMENT.match(word):
            at_start = False
            is_case_pattern = token.string.startswith(")", token.end()) and previous != "("
            if not is_case_pattern:
                yield word
        previous = word


def _starts_command(separator: str, previous: str) -> bool:
    if separator == ")":
        return previous == "("  # a function's body follows
    return not (separator == "(" and previous.endswith("="))  # `name=(` opens an array
