"""Exports, on simulated episodes."""

import re
from pathlib import Path

import pytest
import testutils

pytestmark = pytest.mark.usefixtures("database")


REPORT_DOC_PATH = Path(__file__).parents[3] / "docs/report.md"


@pytest.fixture
def published_releases(cli, skills, tmp_path):
    for name in ("bad", "other"):
        testutils.write_skill(skills, name)
    cli(
        "import",
        testutils.write_jsonl(
            tmp_path / "log.jsonl", testutils.simulate_episodes("bad", 300, 0.3, 0.8)
        ),
    )
    cli("apply", "--yes")
    cli("block", "other", "--reason", "It leaks.")
    cli("restore", "bad")


def test_last_fitness_matches_the_report(cli, skills, tmp_path, reported):
    testutils.write_skill(skills, "s")
    episodes = [
        *testutils.simulate_episodes("s", 20, 1, 1, source="claimed"),
        *testutils.simulate_episodes("s", 200, 0.9, 0.5, seed=1),
        *testutils.simulate_episodes("s", 200, 0.2, 0.5, seed=2),
        {"id": "unjudged", "reads": ["s"]},
    ]
    cli("import", testutils.write_jsonl(tmp_path / "log.jsonl", episodes))
    lines, entry = cli("export", "fitness").lines, reported("s")
    assert [line["fitness"] for line in lines[:5]] == [0.5, 0.5, 0.5, 0.5, 1]
    assert lines[-1]["reward"] is None
    for field in ("version", "uses", "fitness", "recent_fitness"):
        assert lines[-1][field] == entry[field]
    assert entry["recent_fitness"] < entry["fitness"] - 0.2


def test_snapshots_record_each_skill_at_release_time(cli, published_releases, skills, reported):
    old_version = reported("other")["version"]
    testutils.write_skill(skills, "other", body="Edited.")
    cli("pin", "bad")
    first, *_, last = cli("export", "snapshots").lines
    assert [(s["name"], s["state"], s["blocked"]) for s in first["skills"]] == [
        ("bad", "retired", False),
        ("other", "active", False),
    ]
    assert first["skills"][1]["version"] == old_version
    bad, other = last["skills"]
    assert (bad["pinned"], other["blocked"]) == (True, True)
    assert other["version"] == reported("other")["version"] != old_version


def test_the_audit_has_every_change_with_its_own_reason(cli, published_releases, home):
    cli("pin", "bad")
    testutils.write_file(home.settings, "[lifecycle]\nholdout = 0.1\n")
    cli("cycle")
    retired, *others, holdout = cli("export", "audit").lines
    assert (retired["before"]["state"], retired["after"]["state"]) == ("active", "retired")
    assert "randomised episodes" in retired["reason"]
    assert [line["reason"] for line in others] == ["It leaks.", "restore bad", "pin bad"]
    assert (holdout["release"], holdout["skill"], holdout["after"]) == (5, None, {"holdout": 0.1})


def test_retirements_flag_delayed_obsolescence(cli, published_releases):
    testutils.publish_decision("bad", state="stable", was_stable=True)
    testutils.publish_decision("bad", state="retired", reason="It went stale.")
    lines = cli("export", "retirements").lines
    assert [(line["from_state"], line["delayed_obsolescence"]) for line in lines] == [
        ("active", False),
        ("stable", True),
    ]


@pytest.mark.parametrize("kind", ["fitness", "snapshots", "retirements", "audit"])
def test_every_field_is_documented(cli, published_releases, kind):
    assert set(cli("export", kind).lines[0]) <= set(
        re.findall(r"`(\w+)`", REPORT_DOC_PATH.read_text())
    )
