"""Report, apply and roll back, on simulated episodes."""

import io
import re
import subprocess
import sys

import pytest
import testutils


@pytest.fixture
def imported_episodes(cli, skills, tmp_path):
    for name in ("good", "bad", "unused"):
        testutils.write_skill(skills, name)
    episodes = testutils.simulate_episodes("good", 200, 0.8, 0.3) + testutils.simulate_episodes(
        "bad", 200, 0.3, 0.8
    )
    cli("import", testutils.write_jsonl(tmp_path / "log.jsonl", episodes))


def get_proposals(cli):
    return {p["skill"]: p for p in cli("report", "--json").json["proposals"]}


def test_report_on_an_empty_home_gives_guidance(cli):
    assert "No skills were found" in cli("report").out


def test_report_publishes_nothing(cli, imported_episodes, reported, home):
    assert {name: p["action"] for name, p in get_proposals(cli).items()} == {
        "bad": "retire",
        "good": "stabilise",
    }
    bad = reported("bad")
    assert (bad["state"], bad["verdict"]) == ("active", "hurts")
    assert bad["lift"]["low"] < -0.5 < bad["lift"]["high"] < 0
    assert (reported("unused")["lift"], reported("unused")["fitness"]) == (None, 0.5)
    assert not home.release.exists()


def test_apply_requires_confirmation(cli, imported_episodes, reported, monkeypatch):
    for answer, code, state in (("", 1, "active"), ("n\n", 1, "active"), ("y\n", 0, "retired")):
        monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
        assert "bad: active -> retired" in cli("apply", code=code).out
        assert reported("bad")["state"] == state


def test_apply_by_id_then_roll_back(cli, imported_episodes, reported, skills):
    cli("apply", get_proposals(cli)["bad"]["id"], "--yes")
    assert (reported("bad")["state"], reported("good")["state"]) == ("retired", "active")
    assert (skills / "bad/SKILL.md").exists()
    cli("rollback")
    assert reported("bad")["state"] == "active"
    assert "nothing to roll back" in cli("rollback", code=1).err
    assert re.search(r"2: roll back.*1: retire bad", cli("history").out, re.DOTALL)
    cli("rollback", "--to", 1)
    assert reported("bad")["state"] == "retired"


@pytest.mark.parametrize("by_id", [True, False])
def test_proposal_for_a_changed_skill_is_rejected(cli, imported_episodes, reported, skills, by_id):
    proposal = get_proposals(cli)["bad"]
    ids = [proposal["id"]] if by_id else []
    testutils.write_skill(skills, "bad", body="Repaired.")
    assert "has changed since" in cli("apply", *ids, "--yes", code=1).err
    bad = reported("bad")
    assert (bad["state"], bad["verdict"], len(bad["lineage"])) == ("active", "undecided", 2)


def test_unknown_proposal_is_rejected(cli, imported_episodes):
    assert "p99 is not an open proposal" in cli("apply", "p99", "--yes", code=1).err


def test_pin_and_restore(cli, imported_episodes, reported):
    cli("pin", "bad")
    assert "bad" not in get_proposals(cli)
    cli("pin", "bad", "--remove")
    cli("apply", "--yes")
    cli("restore", "bad")
    assert reported("bad")["state"] == "active"
    assert "Did you mean good" in cli("pin", "god", code=1).err


def test_retirement_survives_edits_but_ignores_a_same_named_skill(
    cli, imported_episodes, reported, skills, tmp_path, monkeypatch
):
    cli("apply", "--yes")
    testutils.write_skill(skills, "bad", body="Edited.")
    assert reported("bad")["state"] == "retired"
    testutils.write_skill(tmp_path / "elsewhere", "bad", "Another project's.")
    monkeypatch.setenv("SKILLCULL_SKILLS", str(tmp_path / "elsewhere"))
    assert (reported("bad")["state"], reported("bad")["verdict"]) == ("active", "undecided")


@pytest.mark.parametrize("overrides", [{"p": None}, {"source": "claimed"}, {"source": "inferred"}])
def test_weak_evidence_never_retires(cli, skills, tmp_path, reported, overrides):
    testutils.write_skill(skills, "bad")
    cli(
        "import",
        testutils.write_jsonl(
            tmp_path / "log.jsonl", testutils.simulate_episodes("bad", 300, 0.1, 0.9, **overrides)
        ),
    )
    assert (reported("bad")["verdict"], reported("bad")["lift"]["evidence"]) == (
        "undecided",
        "observed",
    )
    assert {p["action"] for p in get_proposals(cli).values()} <= {"test"}


def test_control_characters_in_names_are_replaced(cli, tmp_path):
    name = "[red]x\x1b[2J\nforged"
    cli(
        "import",
        testutils.write_jsonl(
            tmp_path / "log.jsonl", testutils.simulate_episodes(name, 200, 0.1, 0.9)
        ),
    )
    for command in (["report"], ["apply", "--yes"], ["history"]):
        assert "[red]x\ufffd[2J forged" in cli(*command).out


def test_demo_retires_harmful_skills_without_touching_the_home(home):
    demo = [sys.executable, "-m", "skillcull.cli", "demo"]
    out = subprocess.run(demo, capture_output=True, text=True, check=True).stdout
    assert set(re.findall(r"(\S+): active -> retired", out)) == {"quick-merges", "deploy-staging"}
    before, after = re.search(r"(\d+)% with every skill, (\d+)%", out).groups()
    assert int(after) > int(before)
    assert not home.path.exists()
