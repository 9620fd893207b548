"""Parsing of `--since`, `--model` and `--project`."""

import random
from datetime import UTC, datetime

import pytest

from skillcull.core.errors import InvalidInputError
from skillcull.shadow.operations.report_scope import parse_scope, parse_since

NOW = datetime(2027, 1, 7, 12).astimezone().timestamp()


def test_durations():
    days_by_text = {"30d": 30, "30 Days": 30, "2 weeks ago": 14, "2.weeks": 14, "-7d": 7}
    days_by_text |= {"12h": 0.5, "1.5d": 1.5, "3mo": 90, "1y": 365, "90min": 1 / 16}
    assert {text: (NOW - parse_since(text, NOW)) / 86_400 for text in days_by_text} == days_by_text


def test_dates_are_local_unless_they_have_a_zone():
    midnight = datetime(2026, 12, 1).astimezone().timestamp()
    for text in ("2026-12-01", "2026/12/1", "2026-12", "20261201", " 2026-12-01 00:00 "):
        assert parse_since(text, NOW) == midnight
    assert parse_since("yesterday", NOW) == datetime(2027, 1, 6).astimezone().timestamp()
    assert parse_since("2026-12-01t08:00z", NOW) == datetime(2026, 12, 1, 8, tzinfo=UTC).timestamp()


def test_invalid_values_are_explained():
    messages = {"3m": "3mo or 3min", "2030-01-01": "future", "30": "30d", "2026-02-30": "a date"}
    for text, message in messages.items():
        with pytest.raises(InvalidInputError, match=message):
            parse_since(text, NOW)
    with pytest.raises(InvalidInputError, match="--model needs a value"):
        parse_scope(None, " ", None)


def test_any_text_gives_a_past_time_or_an_input_error():
    rng = random.Random(0)
    parts = ["0001", "9999", "2026", "1", "12", "999999999", *"-/. :+dyTZ٣\0", "ago"]
    timestamps = []
    for _ in range(2_000):
        try:
            timestamps.append(parse_since("".join(rng.choices(parts, k=rng.randint(1, 5))), NOW))
        except InvalidInputError:
            continue
    assert 0 <= min(timestamps) <= max(timestamps) <= NOW


def test_project_paths_become_absolute(project, user_home):
    values = (".", "sub/", "~/api", "api")
    expected = [str(project), str(project / "sub"), str(user_home / "api"), "api"]
    assert [parse_scope(None, None, value).project for value in values] == expected
