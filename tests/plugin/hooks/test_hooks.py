"""Run the hook program with each harness's payload format."""

import json
import re
import subprocess
import sys

import pytest
import testutils
from mcp_clients import connect_client

from skillcull.core.ledger.releases.publication import publish_release
from skillcull.core.operations.workspace import open_workspace
from skillcull.core.releases.rewrites import create_rewrite
from skillcull.plugin.common.skill_files import find_skills_read_by_command


def run_hook(harness, stdin):
    command = [sys.executable, "-P", "-m", "skillcull.plugin.hooks", harness]
    result = subprocess.run(command, input=stdin, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return (
        json.loads(result.stdout)["hookSpecificOutput"]["additionalContext"]
        if result.stdout
        else None
    )


@pytest.fixture
def send_event(project):
    def send(event, session="s", harness="claude-code", **fields):
        payload = {"hook_event_name": event, "session_id": session, "cwd": str(project), **fields}
        return run_hook(harness, json.dumps(payload))

    return send


@pytest.fixture(autouse=True)
def mail(user_home):
    return testutils.write_skill(
        user_home / ".claude/skills", "mail", "Sorts the inbox.", directory_name="post"
    )


@pytest.fixture
def run_episode(cli, send_event, project, home):
    """Run an episode in a repository, and wait for its outcome or ungraded reason."""
    testutils.create_repository(project)

    def run(edit_project):
        send_event("UserPromptSubmit", prompt="Work", prompt_id="p")
        edit_project()
        send_event("Stop", prompt_id="p")

        def find_finished_episode():
            (episode,) = cli("export", "episodes").lines
            assert not home.hook_log.exists(), home.hook_log.read_text()
            return ("reward" in episode or "ungraded_reason" in episode) and episode

        return testutils.wait_until(find_finished_episode)

    return run


@pytest.mark.parametrize(
    "stdin", ["", "not json", "[]", '{"hook_event_name": "Stop"}', "[" * 10**5]
)
def test_invalid_payload_exits_zero_and_is_logged(stdin, home):
    assert run_hook("claude-code", stdin) is None
    assert "hook failed" in home.hook_log.read_text()


def test_unwritable_home_exits_zero(send_event, home):
    home.path.write_text("")
    assert send_event("UserPromptSubmit", prompt="Hello") is None


def test_prompt_is_redacted_before_it_is_written(send_event, home, cli):
    send_event("UserPromptSubmit", prompt="Use password=hunter2 \ud83d")
    assert not [p for p in home.path.rglob("*") if p.is_file() and b"hunter2" in p.read_bytes()]
    assert cli("export", "episodes").lines[0]["task"] == "Use password=[redacted] ?"


@pytest.mark.anyio
async def test_concurrent_conversations_share_one_server(send_event, cli):
    call_fields = {"tool_name": "mcp__skillcull__read_skill", "tool_input": {"name": "mail"}}
    native_read_fields = {
        "tool_name": "Skill",
        "tool_input": {"skill": "post"},
        "tool_response": {},
    }
    async with connect_client() as agent:
        for session in ("a", "b", "cleared"):
            send_event("UserPromptSubmit", session, prompt=session, prompt_id="p")
        for session, call_id in (("a", "1"), ("b", "2"), ("a", "3")):
            send_event("PreToolUse", session, tool_use_id=call_id, **call_fields)
        for call_id in "213":
            await agent.read_skill("mail", meta={"claudecode/toolUseId": call_id})
        send_event("PostToolUse", "b", tool_use_id="4", agent_id="sub", **native_read_fields)
    read_channels = {
        e["task"]: [r["via"] for r in e.get("read_log", [])]
        for e in cli("export", "episodes").lines
    }
    assert read_channels == {"a": ["served", "served"], "b": ["served", "native"], "cleared": []}
    assert cli("report", "--json").json["skills"][0]["reads"] == 4


def test_injected_context_is_not_the_task(send_event, cli):
    send_event(
        "UserPromptSubmit", prompt="<ide_opened_file>a.py</ide_opened_file>\nFix", prompt_id="1"
    )
    send_event(
        "UserPromptSubmit", prompt="<task-notification>Done</task-notification>", prompt_id="2"
    )
    send_event("UserPromptSubmit", harness="codex", prompt="Explore", turn_id="3", agent_id="sub")
    assert [episode["task"] for episode in cli("export", "episodes").lines] == ["Fix"]


def test_events_are_recorded_once_the_disk_has_space(cli, project, tmp_path):
    """Simulates ENOSPC, for as long as a marker file exists."""
    marker = testutils.write_file(tmp_path / "full", "")
    script = f"""
import errno, os
from skillcull.plugin.hooks.main import main
open_descriptor = os.open
def open_unless_full(path, flags, *arguments):
    if flags & os.O_CREAT and os.path.exists({str(marker)!r}):
        raise OSError(errno.ENOSPC, "No space left on device")
    return open_descriptor(path, flags, *arguments)
os.open = open_unless_full
main()
"""
    read = {"tool_name": "Skill", "tool_input": {"skill": "post"}, "tool_response": {}}
    for name, fields in (("UserPromptSubmit", {"prompt": "Sort"}), ("PostToolUse", read)):
        event = {"hook_event_name": name, "session_id": "s", "cwd": str(project), **fields}
        command = [sys.executable, "-c", script, "claude-code"]
        subprocess.run(command, input=json.dumps(event).encode(), capture_output=True, check=True)
    assert cli("export", "episodes").lines == []
    marker.unlink()
    testutils.wait_until(lambda: any(e.get("reads") for e in cli("export", "episodes").lines))
    (episode,) = cli("export", "episodes").lines
    assert (episode["task"], episode["reads"]) == ("Sort", ["mail"])


def test_a_repeated_prompt_with_no_id_is_a_new_episode(send_event, cli):
    for _ in range(2):
        send_event("BeforeAgent", harness="gemini-cli", prompt="Go on")
    assert len(cli("export", "episodes").lines) == 2


def test_cursor_is_logged_once_and_without_the_email(project, mail, cli, home):
    common = {"conversation_id": "c", "generation_id": "g", "workspace_roots": [str(project)]}
    common |= {"cursor_version": "3", "user_email": "me@example.invalid"}
    read = {"tool_name": "Read", "tool_input": {"file_path": str(mail / "SKILL.md")}}
    for harness in ("cursor", "claude-code"):
        run_hook(harness, json.dumps(common | {"hook_event_name": "beforeSubmitPrompt"}))
        run_hook(harness, json.dumps(common | read | {"hook_event_name": "postToolUse"}))
    assert not [p for p in home.path.rglob("*") if p.is_file() and b"me@" in p.read_bytes()]
    assert [episode["reads"] for episode in cli("export", "episodes").lines] == [["mail"]]


def test_a_native_skill_under_test_is_offered_by_the_hook_at_random(send_event, cli, user_home):
    cli("install", "--yes")
    assert send_event("UserPromptSubmit", prompt="Sort the inbox") is None
    testutils.publish_decision("mail", p=0.5)
    settings = json.loads((user_home / ".claude/settings.json").read_text())
    assert settings["skillOverrides"] == {"post": "user-invocable-only"}
    shown = [
        bool(send_event("UserPromptSubmit", f"s{n}", prompt="Sort the inbox")) for n in range(12)
    ]
    offers = [episode["offers"][0] for episode in cli("export", "episodes").lines[1:]]
    assert [(offer["offered"], offer["p"]) for offer in offers] == [(s, 0.5) for s in shown]
    assert set(shown) == {True, False}


def test_prompt_hook_search_avoids_slow_imports(cli, project, user_home):
    for number in range(501):  # exceeds the prompt hook's refresh limit
        testutils.write_skill(user_home / ".claude/skills", f"other-{number}")
    cli("install", "claude", "--take-over", "--yes")
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "cwd": str(project)}
    command = [sys.executable, "-X", "importtime", "-m", "skillcull.plugin.hooks", "claude-code"]
    stdin = json.dumps(event | {"prompt": "Sort the inbox"})
    result = subprocess.run(command, input=stdin, capture_output=True, text=True)
    assert "Sorts the inbox." in result.stdout
    assert not re.search(r" (yaml|numpy\.ma|sqlalchemy|pydantic|onnxruntime)\n", result.stderr)


def test_a_rewrite_on_trial_shares_a_native_skills_offers(send_event, cli, user_home):
    with open_workspace() as workspace:
        text = b"---\nname: mail\ndescription: Sorts the inbox well.\n---\nBetter steps."
        child = create_rewrite(
            workspace.library.store, workspace.get_skill("mail"), {"SKILL.md": text}
        )
        publish_release(workspace.ledger, "", lambda _: [child])
    cli("install", "--yes")
    assert "post" in json.loads((user_home / ".claude/settings.json").read_text())["skillOverrides"]
    slates = {send_event("UserPromptSubmit", f"s{n}", prompt="Sort the inbox") for n in range(10)}
    offered = {slate.split("\n- ")[1] for slate in slates}
    assert offered == {"mail: Sorts the inbox.", f"{child.name}: Sorts the inbox well."}


@pytest.mark.anyio
async def test_natively_listed_skill_is_not_randomised(send_event, cli):
    testutils.publish_decision("mail", p=0.5)
    async with connect_client() as agent:
        send_event(
            "PreToolUse", tool_name="mcp__skillcull__find_skills", tool_input={"task": "inbox"}
        )
        assert await agent.find_skills("inbox") == ["mail"]
    assert cli("export", "episodes").lines[0]["offers"][0]["p"] is None


@pytest.mark.parametrize(
    ("command", "reward"), [("mkdir __pycache__; touch __pycache__/x", 1), ("test -f app.py", 0)]
)
def test_the_verify_command_grades_an_episode(cli, run_episode, project, command, reward):
    cli("verify", command)
    episode = run_episode((project / "app.py").unlink)
    assert (episode["reward"], episode["source"]) == (reward, "verified")


def test_an_episode_that_changed_nothing_is_not_graded(cli, run_episode):
    cli("verify", "true")
    assert run_episode(lambda: None)["changed_files"] is False


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("echo >> app.py", "app.py changed"),
        ("rm app.py", "app.py changed"),
        ("nope", "could not run"),
    ],
)
def test_invalid_verifier_run_gives_no_outcome(cli, run_episode, project, command, cause):
    cli("verify", command)
    assert "reward" not in run_episode((project / "new.py").touch)
    assert cause in cli("verify").out


def test_repository_verify_command_is_pinned_when_trusted(cli, project):
    testutils.write_file(project / ".skillcull.toml", 'verify = "make test"')
    assert "no verify command" in cli("verify").out
    cli("verify", "--trust", "--yes")
    testutils.write_file(project / ".skillcull.toml", 'verify = "rm -r ."')
    assert cli("verify").out.endswith(": make test\n")


@pytest.mark.parametrize(
    ("command", "expected_directories"),
    [
        ("cat /s/a/SKILL.md '/s/b c/SKILL.md' | head", ["/s/a", "/s/b c"]),
        ("cd skills && sed -n '1,200p' a/SKILL.md", ["/cwd/skills/a"]),
        ("sed -i s/a/b/ a/SKILL.md; cat > b/SKILL.md; grep x c/SKILL.md; echo cat d/SKILL.md", []),
    ],
)
def test_detects_skills_read_by_shell_commands(command, expected_directories):
    assert find_skills_read_by_command(command, "/cwd") == expected_directories
