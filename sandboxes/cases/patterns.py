"""Validate regular expressions, and convert JavaScript's to the syntax of the `regex` package."""

import math
import re

import regex

from skillcull.core.errors import InvalidInputError, LimitExceededError

MAX_PATTERN_LENGTH = 20_000
_MAX_EXPANDED_REPEATS = 100_000

_LINE_BREAK = r"\n\r\u2028\u2029"
_CLASS_ESCAPES = {
    "d": "0-9",
    "w": "A-Za-z0-9_",
    "s": r"\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff",
}
_CHARACTER_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "f": "\f", "v": "\v", "b": "\b", "0": "\0"}
_ESCAPE = (
    r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}|\\c[A-Za-z]|\\."
)
_UNICODE_ESCAPE = r"\\u\{[0-9a-fA-F]+\}|\\[pP]\{[\w=]+\}|"
_STRUCTURE = r"\[(?:\\.|[^\]\\])*\]|\\k<\w+>|\\[1-9][0-9]*|\{[0-9]+(?:,[0-9]*)?\}|"


def validate_pattern(pattern: str) -> str:
    """Return `pattern`. Raises `InvalidInputError` if it does not compile, or is too large."""
    # Compilation unrolls counted repetitions, so nested counts could exhaust memory.
    group_counts = [int(count) for count in re.findall(r"\)\{([1-9][0-9]{0,9})", pattern)]
    atom_counts = [int(count) for count in re.findall(r"(?<![)pPu])\{([0-9]{1,10})", pattern)]
    if math.prod(group_counts) * max([1, *atom_counts]) > _MAX_EXPANDED_REPEATS:
        raise LimitExceededError(f"a pattern repeats more than {_MAX_EXPANDED_REPEATS:,} times")
    if len(pattern) > MAX_PATTERN_LENGTH * 10:  # conversion lengthens a pattern
        raise LimitExceededError(f"a pattern exceeds {MAX_PATTERN_LENGTH:,} characters")
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError, ValueError, KeyError) as error:
        raise InvalidInputError(f"a pattern is invalid: {error}") from error
    return pattern


def convert_javascript_pattern(source: str, flags: str = "") -> str:
    """Return a pattern that matches what `new RegExp(source, flags)` does, by code point."""
    if set(flags) - set("dgimsuvy"):
        raise InvalidInputError(f"the regular expression flags `{flags}` are invalid")
    if len(source) > MAX_PATTERN_LENGTH:
        raise LimitExceededError(f"a pattern exceeds {MAX_PATTERN_LENGTH:,} characters")
    atom = (_UNICODE_ESCAPE if {"u", "v"} & set(flags) else "") + _ESCAPE + "|."
    tokens = re.findall(_STRUCTURE + atom, source, re.DOTALL)
    try:
        body = "".join(_convert_token(token, flags, atom) for token in tokens)
    except (ValueError, OverflowError) as error:
        raise InvalidInputError(f"a pattern has an invalid escape: {error}") from error
    # Version 1 allows nested sets, and `-f` disables its full case folding.
    prefix = "(?V1)" + ("(?i-f)" if "i" in flags else "")
    return validate_pattern(rf"{prefix}\G(?:{body})" if "y" in flags else prefix + body)


def _convert_token(token: str, flags: str, atom: str) -> str:
    replacements = {
        ".": "(?s:.)" if "s" in flags else f"[^{_LINE_BREAK}]",
        "^": f"(?<![^{_LINE_BREAK}])" if "m" in flags else r"\A",
        "$": f"(?![^{_LINE_BREAK}])" if "m" in flags else r"\Z",
        r"\b": r"(?a:\b)",
        r"\B": r"(?a:\B)",
        "{": r"\{",
        "[]": "(?!)",
        "[^]": "(?s:.)",
    }
    if token in replacements:
        return replacements[token]
    if token.startswith("[") and len(token) > 1:
        return _convert_class(token, flags, atom)
    if reference := re.fullmatch(r"\\(?:k<(\w+)>|([1-9][0-9]*))", token):
        group = reference[1] or reference[2]
        return rf"(?({group})\g<{group}>)"  # a group that did not participate matches nothing
    return _convert_atom(token) if token.startswith("\\") and len(token) > 1 else token


def _convert_class(token: str, flags: str, atom: str) -> str:
    negation = "^" if token[1] == "^" else ""
    members = re.findall(atom, token[1 + len(negation) : -1], re.DOTALL)
    if "v" in flags and ("[" in members or "--" in token or "&&" in token or r"\q" in members):
        raise InvalidInputError("set operations in a pattern with the flag `v` are not supported")
    parts, index = [], 0
    while index < len(members):
        first, *following = map(_convert_atom, members[index : index + 3])
        if len(following) == 2 and members[index + 1] == "-":
            is_range = not any(part.startswith("[") for part in (first, following[1]))
            parts.append(first + ("-" if is_range else following[0]) + following[1])
            index += 3
        else:
            parts.append(first)
            index += 1
    return f"[{negation}{''.join(parts)}]"


def _convert_atom(token: str) -> str:
    """Convert one character or escape into a set, or into a character that is safe in a set."""
    kind, argument = token[1:2], token[2:]
    if kind.lower() in _CLASS_ESCAPES:
        return f"[{'^' if kind.isupper() else ''}{_CLASS_ESCAPES[kind.lower()]}]"
    if not argument:
        character = _CHARACTER_ESCAPES.get(kind, token[-1])
    elif kind in "pP":
        return f"[{token}]"
    elif kind == "c":
        character = chr(ord(argument) % 32)
    elif "\\u" in argument:
        character = bytes.fromhex(argument.replace("\\u", "")).decode("utf-16-be")
    else:
        character = chr(int(argument.strip("{}"), 16))
    if character.isalnum() or not character.isascii():
        return character if character.isprintable() else rf"\U{ord(character):08x}"
    return rf"\x{ord(character):02x}"
