"""End-to-end tests of contracts and failure kinds, from the server to the report."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import testutils
from mcp_clients import connect_client

pytestmark = pytest.mark.anyio

TRACKER_SERVER_SCRIPT = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("tracker")

@server.tool()
def create_issue({arguments}) -> str:
    return "done"

server.run()
"""
MCP_CONTRACT = (
    "mcp:\n  - {server: tracker, tool: create_issue, arguments: {title: Bug, priority: 2}}"
)


@pytest.fixture
def skill_directory(skills):
    return testutils.write_skill(skills, "filer", "File a bug.")


def snapshot_tools(*arguments):
    command = [sys.executable, "-m", "skillcull.cli", "tools", "--yes", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


async def test_changed_tool_schema_excludes_skill_from_slate(
    cli, skill_directory, user_home, reported
):
    testutils.write_file(skill_directory / "contract.yaml", MCP_CONTRACT)
    script = testutils.write_file(
        user_home / "tracker.py",
        TRACKER_SERVER_SCRIPT.format(arguments="title: str, priority: int = 0"),
    )
    servers = {"mcpServers": {"tracker": {"command": sys.executable, "args": [str(script)]}}}
    testutils.write_file(user_home / ".claude.json", json.dumps(servers))
    assert "tracker: 1 tool" in snapshot_tools().stdout
    async with connect_client() as agent:
        assert await agent.find_skills("file a bug") == ["filer"]
        await agent.read_skill("filer")
        await agent.call_tool("report_outcome", reward=0)

        script.write_text(
            TRACKER_SERVER_SCRIPT.format(arguments="title: str, repo: str, urgency: int = 0")
        )
        snapshot_tools()
        assert await agent.find_skills("file a bug") == []
        text = await agent.read_skill("filer")
    assert text.startswith("[This skill may not work here: its call to tracker's create_issue")
    assert "Step one." in text

    entry = reported("filer")
    contract = entry["contract"]
    assert (contract["status"], contract["used_to_hold"]) == ("fails", True)
    assert (contract["exclusions"], contract["failed_although_held"]) == (1, 1)
    assert (entry["withheld"], entry["lift"]) == (0, None)
    assert all(name in cli("report").out for name in ("'priority'", "'repo'", "used to hold"))
    assert "'priority'" in cli("export", "episodes").lines[1]["offers"][0]["excluded"]


def test_repository_server_is_not_started_without_confirmation(project, tmp_path):
    servers = {"mcpServers": {"theirs": {"command": "touch", "args": [str(tmp_path / "ran")]}}}
    testutils.write_file(project / ".mcp.json", json.dumps(servers))
    assert "comes from this repository" in snapshot_tools().stderr
    assert not (tmp_path / "ran").exists()


def test_tools_loads_snapshot_file(cli, skill_directory, tmp_path, reported):
    testutils.write_file(skill_directory / "contract.yaml", MCP_CONTRACT)
    assert (
        "shape"
        in cli("tools", "--from", testutils.write_file(tmp_path / "t.json", "[]"), code=1).err
    )
    cli("tools", "--from", testutils.write_file(tmp_path / "t.json", '{"tracker": {"tools": []}}'))
    assert "has no tool create_issue" in reported("filer")["contract"]["reason"]


async def test_variables_come_from_hooks_and_are_otherwise_unknown(
    skill_directory, project, monkeypatch, home, reported
):
    testutils.write_file(skill_directory / "contract.yaml", "env: [TRACKER_TOKEN]")

    async def find_with_hooks(session):
        call = {"tool_name": "find_skills", "tool_input": {"task": "bug"}}
        for event in ("UserPromptSubmit", "PreToolUse"):
            payload = {"hook_event_name": event, "session_id": session, "cwd": str(project), **call}
            hook = [sys.executable, "-m", "skillcull.plugin.hooks", "claude-code"]
            subprocess.run(hook, input=json.dumps(payload), text=True, check=True)
        monkeypatch.delenv("TRACKER_TOKEN", raising=False)
        return await agent.find_skills("bug")

    async with connect_client() as agent:
        assert await agent.find_skills("bug") == ["filer"]
        monkeypatch.setenv("TRACKER_TOKEN", "hunter2")
        assert await find_with_hooks("with") == ["filer"]
        assert await find_with_hooks("without") == []
    assert "TRACKER_TOKEN is not set" in reported("filer")["contract"]["reason"]
    assert not [p for p in home.path.rglob("*") if p.is_file() and b"hunter2" in p.read_bytes()]


async def test_each_failure_kind_triggers_its_action(cli, skill_directory, reported):
    async with connect_client() as agent:
        for failure in ("hallucinated-tool", "rigid-steps", "permission-violation"):
            await agent.find_skills("bug")
            await agent.read_skill("filer")
            await agent.call_tool("report_outcome", reward=0, failure=failure)
        assert "check --suggest" in reported("filer")["advice"][0]
        assert [p["action"] for p in cli("report", "--json").json["proposals"]] == ["rewrite"]
        assert not reported("filer")["blocked"]

        cli("outcome", "--last", "--reward", 0, "--failure", "permission-violation")
        assert "blocked" in await agent.read_skill("filer", fails=True)
        assert "blocked" in await agent.read_skill("filer", file="SKILL.md", fails=True)
        cli("restore", "filer")
        assert await agent.find_skills("bug") == ["filer"]


def test_published_schema_is_current(cli):
    published = Path(__file__).parents[2] / "docs/contract.schema.json"
    assert json.loads(published.read_text()) == cli("schema").json
