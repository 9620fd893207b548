"""Parse a judge's reply."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from skillcull.sandboxes.errors import JudgeError
from skillcull.sandboxes.graders.grade import CheckOutcome

_MAX_REPLY_LENGTH = 100_000
_MAX_REASON_LENGTH = 500
_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "pass", "passed", "1"), True),
    **dict.fromkeys(("false", "no", "fail", "failed", "0"), False),
}
_OBJECT_START = re.compile(r'\{\s*"(?!(?:id|reason|passed)")')
# A string, which is kept; or a trailing comma, a comment or a Python boolean, which JSON rejects.
_LENIENT_TOKEN = re.compile(
    r'(?P<string>"(?:\\.|[^"\\])*+"?)'
    r"|,(?=(?:\s|//[^\n]*+)*+[\]}])|//[^\n]*|(?P<boolean>\b(?:True|False)\b)"
)
_ESCAPE = re.compile(r'\\(["\\/bfnrt]|u[0-9a-fA-F]{4})?')


def parse_judge_reply(reply: str, nonce: str, assertion_count: int) -> list[CheckOutcome]:
    """Return the outcome of each assertion, from the last JSON object that has `nonce`.

    The graded run ended before `nonce` was generated, so text quoted from it cannot contain it.

    Raises:
        JudgeError: There is no such object, or it does not grade each assertion exactly once.
    """
    objects = _iter_objects_in_reverse(reply[-_MAX_REPLY_LENGTH:])
    match next((value for value in objects if value.get("nonce") == nonce), None):
        case {"grades": list(grades)}:
            outcomes = dict(map(_parse_grade, grades))
        case _:
            raise JudgeError("it has no JSON object with the keys `nonce` and `grades`")
    expected_ids = [str(number) for number in range(1, assertion_count + 1)]
    if len(grades) != assertion_count or set(outcomes) != set(expected_ids):
        raise JudgeError(f"it does not grade each id from 1 to {assertion_count} exactly once")
    return [outcomes[assertion_id] for assertion_id in expected_ids]


def _iter_objects_in_reverse(reply: str) -> Iterator[dict[str, Any]]:
    decoder = json.JSONDecoder(strict=False)
    for start in reversed([match.start() for match in _OBJECT_START.finditer(reply)][-50:]):
        with suppress(ValueError, RecursionError):
            yield decoder.raw_decode(_LENIENT_TOKEN.sub(_repair_token, reply[start:]))[0]


def _repair_token(token: re.Match[str]) -> str:
    if token["string"]:  # A reason that quotes a regex or a Windows path has invalid escapes.
        return _ESCAPE.sub(lambda escape: escape[0] if escape[1] else r"\\", token["string"])
    return (token["boolean"] or "").lower()


def _parse_grade(grade: object) -> tuple[str, CheckOutcome]:
    match grade:
        case {"id": assertion_id, "passed": value, **rest}:
            if (passed := _BOOLEANS.get(str(value).strip().lower())) is not None:
                reason = str(rest.get("reason") or "")[:_MAX_REASON_LENGTH]
                return str(assertion_id).strip(), CheckOutcome(passed, reason)
    raise JudgeError("each grade needs an `id`, and `passed` as true or false")
