"""Recognise the `evals.json` assertions that need no judge."""

import re
from contextlib import suppress

from skillcull.core.errors import InvalidInputError
from skillcull.sandboxes.cases.checks import Check, FileCheck, RegexCheck, ScriptCheck, ToolUseCheck
from skillcull.sandboxes.cases.input_files import normalize_workspace_path
from skillcull.sandboxes.cases.patterns import validate_pattern
from skillcull.sandboxes.cases.records import Record, get_first, parse_boolean, to_snake_case

TEXT_KEYS = (
    *("text", "assertion", "description", "check", "criterion", "criteria", "statement"),
    *("expectation", "question"),
)
_PATTERN_KEYS = ("pattern", "regex", "content_pattern")
_VALUE_KEYS = (*_PATTERN_KEYS, "value", "values", "phrase", "substring", "needle")
_PATH_KEYS = ("path", "file", "glob")
_KNOWN_KEYS = {
    *(*TEXT_KEYS, *_VALUE_KEYS, *_PATH_KEYS, "id", "name", "type", "kind", "weight", "category"),
    *("command", "tool", "flags", "case_sensitive", "case_insensitive", "ignore_case"),
}
_TYPE_ALIASES = {
    "regex_absent": "not_regex",
    "required_text": "icontains",
    "forbidden_text": "not_icontains",
}
_ACTIVATION_TYPE = re.compile(
    r"activation_evidence_contains|(expected|forbidden)_skill|skill_(not_)?(invoked|triggered|used)"
)
_EXISTENCE_TYPE = re.compile(r"(file|artifact|dir|directory)_(not_)?exists|file_matches_glob")
_SEARCH_TYPE = re.compile(
    r"(?:(?:output|response|text|content|file)_)?(?P<negation>not_|does_not_|regex_not_)?"
    r"(?P<verb>i?contains?|includes|regex|match|matches)"
    r"(?:_(?P<operand>pattern|regex|match|phrase|string|text|any|all))?"
)


def parse_mechanical_check(fields: Record, name: str) -> Check | None:
    """Return None unless the assertion's type and all of its parameters are understood."""
    if not fields.keys() <= _KNOWN_KEYS:
        return None
    if isinstance(nested := fields.get("check"), dict) and len(nested) == 1:
        # The runner that defines `{"check": {TYPE: VALUES}}` ignores case, except in patterns.
        [(kind, value)] = nested.items()
        suffix = "_any" if kind.startswith("not_") else ""
        fields = fields | {"type": kind + suffix, "value": value, "ignore_case": "contains" in kind}
    kind = to_snake_case(str(get_first(fields, ("type", "kind"))))
    kind = _TYPE_ALIASES.get(kind, kind)
    if _ACTIVATION_TYPE.fullmatch(kind):
        return ToolUseCheck(name=name, tool="Skill", is_scored=False)
    if kind == "command_succeeds" and isinstance(fields.get("command"), str):
        return ScriptCheck(name=name, command=fields["command"])
    if kind in ("tool_used", "tool_called") and not fields.keys() & {*_VALUE_KEYS, *_PATH_KEYS}:
        tool = fields.get("tool")
        if isinstance(tool, str):
            return ToolUseCheck(name=name, tool=tool, is_scored=tool != "Skill")
    with suppress(InvalidInputError):  # a judge interprets an invalid path or pattern
        if kind == "file_matches_glob" and "content_pattern" in fields:
            kind = "file_contains"
        if match := _EXISTENCE_TYPE.fullmatch(kind):
            path = get_first(fields, (*_PATH_KEYS, "value", "pattern"))
            if isinstance(path, str):
                is_directory = kind.startswith("dir") or path.endswith("/")
                glob = normalize_workspace_path(path) + ("/**" if is_directory else "")
                return FileCheck(name=name, glob=glob, must_exist=not match[2])
        if match := _SEARCH_TYPE.fullmatch(kind):
            return _parse_search(fields, name, match)
    return None


def _parse_search(fields: Record, name: str, kind: re.Match[str]) -> RegexCheck | None:
    value, path = get_first(fields, _VALUE_KEYS), get_first(fields, _PATH_KEYS)
    values = value if isinstance(value, list) and kind["operand"] in ("any", "all") else [value]
    if not all(isinstance(item, str) and item for item in values):
        return None
    if not isinstance(path, str) and (path or kind[0].startswith("file_")):
        return None
    is_regex = bool(fields.keys() & {*_PATTERN_KEYS}) or any(
        word in kind[0] for word in ("regex", "match", "pattern")
    )
    patterns = values if is_regex else [re.escape(item) for item in values]
    pattern = "|".join(patterns)
    if kind["operand"] == "all":
        pattern = r"\A" + "".join(f"(?=(?s:.*?)(?:{item}))" for item in patterns)
    flags = {"m"} | (set(str(fields.get("flags", ""))) & set("is"))
    ignores_case = parse_boolean(get_first(fields, ("case_insensitive", "ignore_case")))
    if ignores_case or kind["verb"] == "icontains" or fields.get("case_sensitive") is False:
        flags.add("i")
    path = path and normalize_workspace_path(path)
    is_glob = path and ("glob" in fields or "*" in path)
    return RegexCheck(
        name=name,
        pattern=validate_pattern(f"(?{''.join(sorted(flags))}){pattern}"),
        path=None if is_glob else path,
        glob=path if is_glob else None,
        must_match=not kind["negation"],
    )
