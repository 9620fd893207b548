"""A home that version 0.1.0 wrote, with its skills, its tasks and what it exported then.

It has three releases, a ranker, and a forge cycle that was interrupted during its canary, with a
scripted teacher and agent. Add an archive for a new format; never change this one.
"""

import json
import tarfile
from pathlib import Path

import pytest
from containers import ensure_busybox_image, needs_docker, serve_scripted_model
from mcp_clients import connect_client

ARCHIVE = Path(__file__).with_name("home-0.1.0.tar.gz")
AGENT_COMMAND = 'sed -n "s/^Run: //p" "$SKILLS_DIR"/*/SKILL.md | sh 2>&1'


@pytest.fixture(autouse=True)
def extract_archive(tmp_path, skills, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.setenv("SKILLCULL_HOME", str(tmp_path / "home"))


def test_episodes_and_releases_are_unchanged(cli, tmp_path):
    expected_episodes = map(json.loads, (tmp_path / "episodes.jsonl").read_text().splitlines())
    assert cli("export", "episodes").lines == list(expected_episodes)
    expected_releases = json.loads((tmp_path / "history.json").read_text())
    for expected, actual in zip(expected_releases, cli("history", "--json").json, strict=True):
        expected_statuses, statuses = expected.pop("standings"), actual.pop("standings")
        assert actual == actual | expected
        assert statuses == [a | b for a, b in zip(statuses, expected_statuses, strict=True)]


@pytest.mark.anyio
async def test_the_ranker_and_the_block_apply_until_rolled_back(cli):
    async with connect_client() as agent:
        assert (await agent.find_skills("ship the hermes build"))[0] == "deploys"
        assert "It deletes things." in await agent.read_skill("risky", fails=True)
        cli("rollback", "--to", 0)
        assert "deploys" not in await agent.find_skills("ship the hermes build")
        assert "Steps for risky." in await agent.read_skill("risky")


@needs_docker
def test_the_forge_cycle_resumes_without_a_teacher_request(cli, tmp_path):
    ensure_busybox_image()
    requests = []
    with serve_scripted_model(lambda request: requests.append(request) or "") as url:
        result = cli(
            *("forge", "--yes", "--teacher", url, "--teacher-model", "scripted"),
            *("--tasks", tmp_path / "tasks", "--agent-command", AGENT_COMMAND),
        )
    assert not requests
    assert "4 are already done" in result.err
    assert "1 of 1 rewrites accepted" in result.out
