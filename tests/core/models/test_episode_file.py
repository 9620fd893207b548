"""Values in an episode file that could be misread without an error."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import testutils

from skillcull.core.models.episode import Episode
from skillcull.core.models.episode_file import serialize_episode


@pytest.fixture
def import_lines(cli, tmp_path):
    return lambda *lines, code=0: cli(
        "import", testutils.write_jsonl(tmp_path / "in.jsonl", lines), code=code
    )


@pytest.mark.parametrize(
    ("time_value", "expected"),
    [
        ("20270103", "2027-01-03T00:00:00Z"),
        ("20270103T101500+0100", "2027-01-03T09:15:00Z"),
        ("2027-01-03", "2027-01-03T00:00:00Z"),
        (1798934400, "2027-01-03T00:00:00Z"),
        ("1798934400", "2027-01-03T00:00:00Z"),
        (1798934400_000, "2027-01-03T00:00:00Z"),
    ],
)
def test_time_formats(cli, import_lines, time_value, expected):
    outcome = {"reward": 1, "source": "verified", "time": time_value}
    read = {"skill": "a", "time": time_value}
    import_lines({"id": "e", "time": time_value, "outcomes": [outcome], "read_log": [read]})
    (line,) = cli("export", "episodes").lines
    assert {item["time"] for item in (line, *line["outcomes"], *line["read_log"])} == {expected}


@pytest.mark.parametrize(
    "time_value",
    [20270103, 46390.5, "2027", "202701031015", 20270103101500, "03012027", "1.2.3", 0],
)
def test_an_ambiguous_time_is_rejected(import_lines, time_value):
    assert "line 1: time: " in import_lines({"id": "e", "time": time_value}, code=1).err
    nested = {"id": "e", "read_log": [{"skill": "a", "time": time_value}]}
    assert "line 1: read_log[0].time: " in import_lines(nested, code=1).err


def test_unknown_keys_of_items_are_reported_and_exported(cli, import_lines):
    line = {
        "id": "e",
        "offers": [
            {"skill": "a", "offered": True, "p": None},
            {"skill": "b", "offered": True, "p": None, "prob": 0.5},
        ],
        "reads": ["a", "a"],
        "read_log": [{"skill": "a"}, {"skill": "a", "page": 2}],
        "outcomes": [{"reward": 1, "source": "verified", "judge": "ci"}],
        "reward": 1,
        "source": "verified",
    }
    assert "offers[].prob, outcomes[].judge, read_log[].page" in import_lines(line).err
    assert cli("export", "episodes").lines == [line]


def test_extra_never_supplies_a_field_of_the_format():
    forged_offers = [["a", {"offered": False, "version": "v"}], "garbage", ["b", {}]]
    extra = {"id": "x", "reward": 1, "source": "verified", "member": "m", "offers": forged_offers}
    episode = Episode(id="e", offers=[{"skill": "a", "offered": True}], extra=extra | {"team": 1})
    offers = [{"skill": "a", "offered": True, "p": None}]
    assert json.loads(serialize_episode(episode)) == {
        "id": "e",
        "offers": offers,
        "reads": [],
        "team": 1,
    }


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("offset", [2**18 - 1, 2**18, 2**21])
def test_encoding_is_detected_after_a_long_ascii_prefix(cli, tmp_path, encoding, offset):
    start = '{"id": "e", "task": "caf'
    text = "\n" * (offset - len(start)) + start + 'é au lait"}\n'
    cli("import", testutils.write_file(tmp_path / "in.jsonl", text.encode(encoding)))
    assert cli("export", "episodes").lines[0]["task"] == "café au lait"


def test_importing_again_repairs_a_misdecoded_task(cli, import_lines):
    import_lines({"id": "e", "task": "cafÃ©"})
    import_lines({"id": "e", "task": "café"})
    assert cli("export", "episodes").lines[0]["task"] == "café"


def test_the_upgrade_repairs_a_date_stored_as_1970(cli, home):
    home.path.mkdir()
    with closing(sqlite3.connect(home.ledger)) as db:
        db.executescript((Path(__file__).parents[1] / "ledger/dumps/0002.sql").read_text("utf-8"))
        db.executescript("UPDATE episode SET time = 20270103")
    assert {line["time"] for line in cli("export", "episodes").lines} == {"2027-01-03T00:00:00Z"}
