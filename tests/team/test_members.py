"""A team member, after `install --server`."""

import json
import os
import re
import shutil
import subprocess
import sys
import time

import pytest
import testutils
from mcp_clients import connect_client

from skillcull.core.operations.workspace import open_workspace
from skillcull.plugin.team_client.messages import CatalogueResponse

pytestmark = pytest.mark.anyio


def run_hook(project, event, **fields):
    payload = {"hook_event_name": event, "session_id": "s", "cwd": str(project), **fields}
    command = [sys.executable, "-m", "skillcull.plugin.hooks", "claude-code"]
    return subprocess.run(command, input=json.dumps(payload), capture_output=True, text=True).stdout


async def test_skills_are_downloaded_and_episodes_are_uploaded(server, join_team, user_home):
    assert f"Authenticated at {server.url} as dev (agent)" in join_team(server).out
    assert "skillcull_" not in (user_home / ".claude.json").read_text()
    async with connect_client() as agent:
        assert await agent.find_skills("sort my mail") == ["mail"]
        directory = re.search(r"relative to (\S+)\. Run", await agent.read_skill("mail"))[1]
    assert subprocess.check_output([f"{directory}/scripts/sort.sh"]) == b"sorted\n"
    (episode,) = server.load_episodes()
    with server.use_environment(), open_workspace() as workspace:
        version = workspace.get_skill("mail").version
    assert (episode.member, episode.reads[0].version) == ("dev", version)


async def test_contracts_are_evaluated_in_the_members_environment(
    server, checkout, join_team, project, monkeypatch
):
    testutils.write_file(checkout / "mail/contract.yaml", "env: [MAIL_HOST]\nfiles: [inbox.txt]")
    testutils.wait_until(
        lambda: (
            "contract"
            in server.send_request("/api/catalogue", server.issue_token(os.urandom(4).hex())).text
        )
    )
    join_team(server)
    testutils.write_file(project / "inbox.txt", "")
    assert not run_hook(project, "UserPromptSubmit", prompt="Sort the mail inbox")
    monkeypatch.setenv("MAIL_HOST", "example")
    assert "- mail:" in run_hook(project, "UserPromptSubmit", prompt="Now sort the mail inbox")
    run_hook(project, "Stop")
    testutils.wait_until(lambda: len(server.load_episodes()) == 2)
    assert [episode.offers[0].contract for episode in server.load_episodes()] == ["fails", "holds"]


async def test_events_are_queued_during_an_outage_and_uploaded_once(server, join_team, cli):
    with server.use_environment():
        cli("block", "risky", "--reason", "It deletes things.")
    join_team(server)
    server.kill()
    async with connect_client() as agent:
        assert await agent.find_skills("mail") == ["mail"]
        await agent.read_skill("mail")
        assert "blocked. It deletes things." in await agent.read_skill("risky", fails=True)
    assert "unreachable" in cli("team", "sync", code=1).err
    assert "fault Team" in cli("doctor", code=1).out
    server.start()
    assert "Sent 1 episode." in cli("team", "sync").out
    assert "Sent 0 episodes." in cli("team", "sync").out
    cli("team", "sync", "--history", "--yes")  # sends it all again, as after a lost reply
    assert [len(episode.reads) for episode in server.load_episodes()] == [1]


async def test_running_member_receives_blocks_and_edits(server, checkout, join_team, cli):
    join_team(server, role="maintainer")
    async with connect_client() as agent:
        assert await agent.find_skills("disk") == ["risky"]
        assert "risky: active -> active, blocked" in cli("team", "block", "risky").out
        testutils.write_skill(checkout, "mail", "Answer letters.")
        await agent.wait_until_found("disk", [])
        await agent.wait_until_found("letters", ["mail"])
        cli("team", "rollback")
        await agent.wait_until_found("disk", ["risky"])
        cli("team", "block", "mail")
        await agent.wait_until_found("letters", [])
        cli("team", "leave", "--yes")
        assert "No skill is named" in await agent.read_skill("mail", fails=True)


async def test_a_team_block_hides_a_native_copy(server, checkout, join_team, cli, user_home):
    shutil.copytree(checkout / "risky", user_home / ".claude/skills/risky")
    join_team(server, role="maintainer")
    cli("team", "block", "risky")
    cli("team", "sync")
    settings = user_home / ".claude/settings.json"
    assert json.loads(settings.read_text())["skillOverrides"] == {"risky": "off"}
    cli("team", "leave", "--yes")
    assert "skillOverrides" not in json.loads(settings.read_text())
    assert [skill["name"] for skill in cli("report", "--json").json["skills"]] == ["risky"]


async def test_a_blocked_skills_files_cannot_be_fetched(server, cli):
    token = server.issue_token("dev")
    before = server.send_request("/api/catalogue", token).json()["skills"]
    (key,) = next(files for directory, files in before.items() if "risky" in directory).values()
    assert server.send_request("/api/files", token, {"keys": [key]}).status_code == 200
    with server.use_environment():
        cli("block", "risky")
    assert server.send_request("/api/files", token, {"keys": [key]}).status_code == 409


async def test_a_rewrite_on_trial_reaches_members(server, join_team):
    with server.use_environment(), open_workspace() as workspace:
        text = b"---\nname: mail\ndescription: Sort mail.\n---\nArchive first.\n"
        child = testutils.publish_trial_rewrite(workspace, "mail", text)
    join_team(server)
    async with connect_client() as agent:
        assert "Archive first." in await agent.read_skill(child.name)


@pytest.mark.parametrize(("role", "source"), [("agent", "claimed"), ("ci", "verified")])
async def test_history_is_uploaded_only_on_request(server, join_team, cli, project, role, source):
    old = {"id": "old", "time": "2020-01-01T00:00:00Z", "reward": 1, "source": "verified"}
    cli("import", testutils.write_jsonl(project / "log.jsonl", [old]))
    join_team(server, role=role)
    cli(
        "import",
        testutils.write_jsonl(project / "log.jsonl", [old | {"id": "undated", "time": None}]),
    )
    cli("team", "sync")
    assert server.load_episodes() == []
    cli("team", "sync", "--history", "--yes")
    assert [episode.outcomes[0].source for episode in server.load_episodes()] == [source] * 2


async def test_ci_verifies_a_members_commit(server, join_team, cli, project, tmp_path, monkeypatch):
    parent = testutils.create_repository(project)
    join_team(server)
    cli(
        "import",
        testutils.write_jsonl(
            tmp_path / "log.jsonl", [{"id": "e", "commit": parent, "time": time.time()}]
        ),
    )
    assert "as a claim" in cli("outcome", "--last", "--reward", 1).out
    assert "requires the ci role" in cli("outcome", "--commit", "HEAD", "--reward", 1, code=1).err
    testutils.write_file(project / "app.py", "changed")
    testutils.commit_all(project)
    monkeypatch.setenv("SKILLCULL_HOME", str(tmp_path / "runner"))
    monkeypatch.setenv("SKILLCULL_SERVER", server.url)
    monkeypatch.setenv("SKILLCULL_TOKEN", server.issue_token("build", "ci"))
    assert "for e." in cli("outcome", "--commit", "HEAD", "--reward", 0).out
    assert [outcome.source for outcome in server.load_episodes()[0].outcomes] == [
        "claimed",
        "verified",
    ]
    assert cli("team", "report").out.startswith("## skillcull")


async def test_forget_erases_only_the_members_episodes_on_the_server(
    server, join_team, cli, project
):
    episode = {"conversation": "c", "task": "A secret plan", "time": time.time() + 60}
    server.send_request(
        "/api/episodes", server.issue_token("other"), {"episodes": [episode | {"id": "theirs"}]}
    )
    join_team(server)
    cli("import", testutils.write_jsonl(project / "log.jsonl", [episode | {"id": "mine"}]))
    cli("team", "sync")
    assert "1 episode of yours" in cli("data", "forget", "--conversation", "c", "--yes").out
    assert [episode.id for episode in server.load_episodes()] == ["theirs"]


@pytest.mark.parametrize(
    ("address", "expected_error"),
    [
        ("http://skills.example", "not encrypted"),
        ("skills", "must be a URL"),
        ("https://", "must be a URL"),
    ],
)
async def test_invalid_url_is_rejected_before_any_request(cli, address, expected_error):
    assert expected_error in cli("install", "--server", address, "--yes", code=1).err


async def test_invalid_token_creates_no_membership(server, cli, home, monkeypatch):
    assert "SKILLCULL_TOKEN" in cli("install", "--server", server.url, "--yes", code=1).err
    monkeypatch.setenv("SKILLCULL_TOKEN", "skillcull_wrong")
    assert "unknown or revoked" in cli("install", "--server", server.url, "--yes", code=1).err
    assert not home.membership.exists()


@pytest.mark.parametrize("path", ["../x", "/etc/x", "a/../../x", "", "."])
async def test_a_catalogue_cannot_write_outside_the_mirror(path):
    with pytest.raises(ValueError, match="outside"):
        CatalogueResponse(release="", skills={"a/b": {path: "0" * 64}}, objects=[])


async def test_queued_prompts_are_not_uploaded_after_no_task_text(server, join_team, cli, project):
    join_team(server)
    run_hook(project, "UserPromptSubmit", prompt="A secret plan")
    cli("data", "keep", "--no-task-text")
    cli("team", "sync")
    assert [episode.task for episode in server.load_episodes()] == [None]


async def test_missing_checkout_deletes_no_mirrored_skill(server, checkout, join_team, cli, home):
    join_team(server)
    checkout.rename(checkout.with_name("moved"))
    assert "checkout of the skills is missing" in cli("team", "sync", code=1).err
    assert len(list(home.team_skills.rglob("SKILL.md"))) == 2


async def test_members_same_named_skill_is_logged_separately(server, join_team, user_home):
    testutils.write_skill(user_home / ".claude/skills", "mail", "My own post.")
    join_team(server)
    async with connect_client() as agent:
        for name in sorted(await agent.find_skills("mail")):
            await agent.read_skill(name)
    assert [read.skill for read in server.load_episodes()[0].reads] == ["mail@dev", "mail"]


async def test_messages_name_the_teams_commands(server, join_team, cli, home):
    join_team(server, role="maintainer")
    assert "`skillcull team history`" in cli("team", "rollback", "--to", 9, code=1).err
    assert "this machine alone" in cli("block", "mail").out
    cli("team", "block", "risky")
    assert cli("team", "history").out.startswith("1: block risky (dev, ")
    cli("uninstall", "--yes")
    assert not home.team.exists()
