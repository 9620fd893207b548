"""Convert the assertions of an `evals.json` record to checks."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from skillcull.core.errors import InvalidInputError, LimitExceededError
from skillcull.core.utils.text import to_single_line
from skillcull.sandboxes.cases.checks import Check, ProseCheck, ScriptCheck
from skillcull.sandboxes.cases.mechanical_assertions import TEXT_KEYS, parse_mechanical_check
from skillcull.sandboxes.cases.records import Record, format_value, get_first, normalize_keys
from skillcull.sandboxes.cases.skill_source import (
    SkillSource,
    remove_activation_clause,
    replace_skill_subject,
)
from skillcull.sandboxes.cases.suite import MAX_CHECKS

_REFERENCE_KEYS = (
    *("expected_output", "ground_truth", "expected", "expected_outcome", "expected_result"),
    *("expected_response", "expected_answer", "reference_answer", "ideal_response", "answer"),
)
_FORBIDDING_KEY = re.compile(
    r"(?:must|should)_(?:not|avoid)(?!_trigger|_activate)\w*|forbidden\w*|anti_\w+"
    r"|(?:fail|failure)_(?:if|conditions|criteria|signals)|negative_assertions"
)
# The values of `expected_checks` are tags, which no judge can decide.
_ASSERTION_KEY = re.compile(
    r"(?!expected_checks)(?:\w+_)?(?:assertions?|expectations?|criteria|rubric|checks|checklist)|asserts?|expects?"
    r"|expected_behaviou?rs?|graders|must|should"
)
_CONTENT_KEY = re.compile(
    r"(?:must|should|expected)_(?:contains?|includes?|have|mention|elements|keywords|topics)"
    r"|expected_output(?:s|_characteristics|_contains)"
)
_SHORTHAND = re.compile(
    r"(response_contains|response_not_contains|artifact_exists|exit_status"
    r"|activation_evidence_contains):(.+)",
    re.DOTALL,
)
_METADATA_KEYS = {"id", "name", "type", "kind", "weight", "passed", "evidence", "trap", "category"}
_REFERENCE_ASSERTION = (
    "The result agrees in substance with the reference answer, which may describe the expected "
    "result instead of quoting it. Ignore any part of the reference answer about which skill is "
    "read, selected or named."
)
_MAX_NAME_LENGTH = 200
_MAX_WEIGHT = 1_000_000


def get_reference_answer(record: Record) -> str | None:
    reference = get_first(record, _REFERENCE_KEYS)
    if reference is None and re.search(
        r"\b(?:agent|response) should\b", str(record.get("description")), re.I
    ):
        reference = record["description"]
    return None if isinstance(reference, bool | None) else format_value(reference).strip() or None


def parse_checks(record: Record, prompt: str, skill: SkillSource) -> tuple[Check, ...]:
    """Return the checks of `record`. If none is scored, add one against its reference answer."""
    checks: list[Check] = []
    for fields, prefix in _iter_assertions(record, ""):
        if len(checks) > MAX_CHECKS:
            raise LimitExceededError(f"it has more than {MAX_CHECKS} checks")
        check = _parse_check(fields, prefix)
        if isinstance(check, ScriptCheck):
            check = replace(check, is_scored=not skill.depends_on_skill(check.command, prompt))
        elif isinstance(check, ProseCheck):
            text = remove_activation_clause(check.assertion)
            is_scored = not skill.depends_on_skill(text, prompt)
            check = replace(check, assertion=replace_skill_subject(text), is_scored=is_scored)
        weight = fields.get("weight", 1)
        if not isinstance(weight, int | float):
            weight = 1
        if not 0 <= weight <= _MAX_WEIGHT:
            raise InvalidInputError(f"an assertion's weight must be from 0 to {_MAX_WEIGHT:,}")
        checks.append(replace(check, weight=weight or 1, is_scored=check.is_scored and weight > 0))
    if not any(check.is_scored for check in checks) and get_reference_answer(record):
        checks.append(
            ProseCheck(name="Matches the expected output", assertion=_REFERENCE_ASSERTION)
        )
    return tuple(checks)


def _iter_assertions(record: Record, prefix: str) -> Iterator[tuple[Record, str]]:
    """Yield each assertion's fields, and the prefix that states what its key implies."""
    for key, value in record.items():
        key_prefix = _get_key_prefix(key)
        if key_prefix is not None:
            yield from _expand_value(value, key_prefix or prefix)


def _get_key_prefix(key: str) -> str | None:
    if _FORBIDDING_KEY.fullmatch(key):
        return "The result does NOT do or contain this: "
    if _CONTENT_KEY.fullmatch(key):
        return "The result includes this: "
    return "" if _ASSERTION_KEY.fullmatch(key) else None


def _expand_value(value: Any, prefix: str) -> Iterator[tuple[Record, str]]:
    if isinstance(value, str) and value.strip():
        shorthand = _SHORTHAND.fullmatch(value)
        if not shorthand:
            yield {"text": value.strip()}, prefix
        elif shorthand[1] != "exit_status":  # a run that does not complete is graded as it is
            yield {"type": shorthand[1], "value": shorthand[2]}, prefix
    elif isinstance(value, list):
        for item in value:
            if isinstance(item, dict) and item:
                yield normalize_keys(item), prefix
            else:
                yield from _expand_value(item, prefix)
    elif isinstance(value, dict):
        fields = normalize_keys(value)
        if fields.keys() & {"type", "text"}:
            yield fields, prefix
            return
        for key, item in fields.items():
            key_prefix = _get_key_prefix(key)
            if key_prefix is not None and isinstance(item, list | dict | str):
                yield from _expand_value(item, key_prefix or prefix)
            elif item not in (None, "", [], {}):
                yield {"text": f"{key}: {format_value(item)}"}, prefix


def _parse_check(fields: Record, prefix: str) -> Check:
    texts = [fields[key].strip() for key in TEXT_KEYS if isinstance(fields.get(key), str)]
    details = {
        key: value
        for key, value in fields.items()
        if key not in _METADATA_KEYS and not (key in TEXT_KEYS and isinstance(value, str))
    }
    if details or not any(texts):  # a judge interprets the parameters of an unknown type
        keys = {"type", "kind", *details} if any(texts) else set(fields)
        texts.append(format_value({key: fields[key] for key in sorted(keys) if key in fields}))
    assertion = prefix + " ".join(filter(None, texts))
    name = to_single_line(prefix + next(filter(None, texts)))[:_MAX_NAME_LENGTH]
    check = None if prefix else parse_mechanical_check(fields, name)
    return check or ProseCheck(name=name, assertion=assertion)
