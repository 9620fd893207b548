"""Find the case records in a JSON document, whichever dialect wraps them."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from skillcull.core.errors import InvalidInputError
from skillcull.core.utils.text import normalize_pasted_text, read_text, replace_surrogates
from skillcull.sandboxes.cases.case import CaseOrigin
from skillcull.sandboxes.cases.suite import check_case_count

MAX_DOCUMENT_BYTES = 10 * 2**20
_MAX_DEPTH = 32

Record = dict[str, Any]
"""A case's fields, with keys in snake case."""

PROMPT_KEYS = (
    *("prompt", "question", "query", "user_prompt", "user_message", "user_input", "user_request"),
    *("input_prompt", "request", "task", "instruction", "input", "scenario"),
)
_CONVERSATION_KEYS = ("turns", "messages", "conversation")
_CASE_LIST_KEYS = ("evals", "cases", "test_cases", "tests", "evaluations", "scenarios", "queries")
_SECTION_KEYS = ("execution", "grading", "evaluation")
_TRIGGER_KEYS = (
    "should_trigger",
    "should_activate",
    "expected_trigger",
    "expected_activation",
    "trigger",
)
_TRIGGER_GROUP = re.compile(
    r"(?:should_)?(?P<negation>not?_|non_)?(?:trigger|activate)s?(?:_queries|_prompts)?"
    r"|(?:positive|(?P<negative>negative))(?:s|_queries|_triggers)?"
)
_STRING = r'("(?:\\.|[^"\\])*+"?)'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[}}\]])", re.DOTALL)
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def read_records(path: Path) -> list[Record]:
    """Return the records of the JSON or JSON Lines file `path`.

    Raises:
        InvalidInputError: The file is unreadable, is invalid, or exceeds a limit.
    """
    try:
        if not path.is_file():
            raise InvalidInputError(f"{path} is not a file.")
        records = list_records(parse_json(read_text(path, MAX_DOCUMENT_BYTES)))
    except OSError as error:
        raise InvalidInputError(f"{path}: {error.strerror}.") from error
    except ValueError as error:
        raise InvalidInputError(f"{path} is not valid JSON: {error}.") from error
    check_case_count(len(records), path)
    return records


def parse_json(text: str) -> Any:
    """Parse one JSON value, or several as a list, with optional comments. Raises `ValueError`."""
    decoder, values, index = json.JSONDecoder(strict=False), [], 0
    if not text.lstrip(" \n").startswith(("{", "[")):
        text = normalize_pasted_text(text)
    for pattern in (_COMMENT, _TRAILING_COMMA):  # strings are kept, as are the offsets of errors
        text = pattern.sub(lambda match: match[1] or re.sub(".", " ", match[0]), text)
    try:
        while start := re.compile(r"\S").search(text, index):
            value, index = decoder.raw_decode(text, start.start())
            values.append(_sanitize_value(value, 0))
    except RecursionError:
        raise ValueError(f"nested deeper than {_MAX_DEPTH} levels") from None
    return values[0] if len(values) == 1 else values


def list_records(document: Any) -> list[Record]:
    return list(_iter_records(document, {}, is_case=False))


def normalize_keys(fields: dict[str, Any]) -> Record:
    return {to_snake_case(key): value for key, value in fields.items()}


def to_snake_case(key: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", key.strip()).lower()


def get_first(record: Record, keys: Iterable[str]) -> Any:
    """Return the first value of `keys` that is not null or empty, or None."""
    return next((record[key] for key in keys if record.get(key) not in (None, "", [], {})), None)


def format_value(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def parse_boolean(value: Any) -> bool | None:
    return _BOOLEANS.get(str(value).strip().lower())


def get_origin(record: Record) -> CaseOrigin:
    return "model-written" if record.get("origin") == "model-written" else "author"


def get_prompt(record: Record) -> str:
    """Return the prompt, followed by the `context` and `input` that it refers to."""
    turns = get_first(record, _CONVERSATION_KEYS)
    prompt = get_first(record, PROMPT_KEYS)
    if isinstance(turns, list):
        if len(turns) > 1:
            raise InvalidInputError("conversations with several turns are not supported")
        prompt = prompt or turns[0]
    attachments = [record.get(key) for key in ("context", "input") if record.get(key) != prompt]
    if isinstance(prompt, dict) and len(prompt.keys() - {"role"}) == 1:
        prompt = get_first(prompt, (*PROMPT_KEYS, "content", "text", "user")) or prompt
    parts = [prompt, *attachments] if prompt else []
    return "\n\n".join(format_value(part).strip() for part in parts if part)


def list_trigger_labels(records: list[Record], skill_names: set[str]) -> list[bool | None]:
    """Return whether each record should trigger the skill, or None where it does not say."""
    expected_names = Counter(filter(None, map(get_expected_skill, records)))
    if expected_names and skill_names.isdisjoint(expected_names):  # the skill was renamed
        name, count = expected_names.most_common(1)[0]
        if count * 2 > len(records) or any(known.endswith(name) for known in skill_names):
            skill_names = {name}

    def get_label(record: Record) -> bool | None:
        label = parse_boolean(get_first(record, _TRIGGER_KEYS))
        if label is None and isinstance(record.get("expected_skill", False), str | None):
            return get_expected_skill(record) in skill_names
        return label

    return list(map(get_label, records))


def get_expected_skill(record: Record) -> str | None:
    name = record.get("expected_skill")
    return name.rpartition(":")[2].strip() if isinstance(name, str) else None


def _sanitize_value(value: Any, depth: int) -> Any:
    if depth > _MAX_DEPTH:
        raise RecursionError
    if isinstance(value, dict):
        return {replace_surrogates(k): _sanitize_value(v, depth + 1) for k, v in value.items()}
    if isinstance(value, list):
        return [_sanitize_value(item, depth + 1) for item in value]
    return replace_surrogates(value) if isinstance(value, str) else value


def _iter_records(node: Any, inherited: Record, is_case: bool) -> Iterator[Record]:
    """`is_case` marks an item of a known case list, which is a record even without a prompt."""
    if isinstance(node, list):
        for item in node:
            if isinstance(item, str) and (is_case or "should_trigger" in inherited):
                item = {"prompt": item}
            yield from _iter_records(item, inherited, is_case)
    if not isinstance(node, dict):
        return
    fields = normalize_keys(node)
    has_case_list = any(isinstance(fields.get(key), list) for key in _CASE_LIST_KEYS)
    has_prompt = any(key in fields for key in (*PROMPT_KEYS, *_CONVERSATION_KEYS))
    if (has_prompt or is_case) and not has_case_list:
        sections = (fields[key] for key in _SECTION_KEYS if isinstance(fields.get(key), dict))
        nested = {
            key: value for section in sections for key, value in normalize_keys(section).items()
        }
        yield inherited | nested | fields
        return
    inherited = inherited | {key: fields[key] for key in ("skill_name", "origin") if key in fields}
    for key, child in zip(map(to_snake_case, node), node.values(), strict=True):
        defaults = dict(inherited)
        if group := _TRIGGER_GROUP.fullmatch(key):
            defaults["should_trigger"] = not (group["negation"] or group["negative"])
        elif isinstance(child, dict):
            defaults["id"] = key
        if group or not has_case_list or key.endswith(_CASE_LIST_KEYS):
            is_case_list = key in _CASE_LIST_KEYS and isinstance(child, list)
            yield from _iter_records(child, defaults, is_case_list)
