"""Kills commands after random delays, and checks the resulting state. Episodes are simulated."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from unittest import mock

import testutils
from containers import make_task, serve_scripted_model
from mcp_clients import SERVE_COMMAND

from skillcull.core.config.home import Home
from skillcull.core.ledger.releases.publication import publish_release
from skillcull.core.operations.workspace import open_workspace

# Imports and interpreter shutdown are excluded, so that each kill interrupts the command itself.
PRELOADED_CLI_SCRIPT = """
import os, skillcull.cli.workflows.importer, skillcull.cli.workflows.enforcement
import skillcull.shadow.operations.apply, skillcull.plugin.install.installer
from skillcull.cli.main import main
print(flush=True)
try:
    main()
except SystemExit as error:
    os._exit(error.code or 0)
"""
SKILL_TEMPLATE = "---\nname: ship\ndescription: Ship a build to staging.\n---\nRun: touch {}done\n"
AGENT_COMMAND = 'sed -n "s/^Run: //p" "$SKILLS_DIR"/*/SKILL.md | sh 2>&1'
AGENT_FILES = (".claude/settings.json", ".codex/config.toml", ".agents/skills/ship/SKILL.md")

INITIALIZE_PARAMS = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "0"},
}


def read_until_killed(seconds):
    """Return how many reads a server answers if it is killed `seconds` after the first."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(SERVE_COMMAND, **pipes) as server:

        def send_message(method, params, **id_):
            message = {"jsonrpc": "2.0", "method": method, "params": params, **id_}
            server.stdin.write(json.dumps(message).encode() + b"\n")
            return server.stdout.readline() if id_ else None

        send_message("initialize", INITIALIZE_PARAMS, id=0)
        send_message("notifications/initialized", {})
        call = {"name": "read_skill", "arguments": {"name": "mail"}}
        response_count = 0
        with suppress(BrokenPipeError):
            while b"Open the inbox." in send_message("tools/call", call, id=response_count + 1):
                response_count += 1
                if response_count == 1:
                    threading.Timer(seconds, server.kill).start()
        return response_count


def run_command(*arguments, kill_after=None):
    """Return the output, and the duration in seconds."""
    command = [sys.executable, "-u", "-c", PRELOADED_CLI_SCRIPT, *map(str, arguments)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, **pipes) as process:
        process.stdout.readline()
        start_time = time.monotonic()
        if kill_after is not None:
            time.sleep(kill_after)
            process.kill()
        output = process.stdout.read()
    assert kill_after is not None or not process.returncode, output
    return output, time.monotonic() - start_time


def get_state():
    """Return the ledger's row counts, and the contents of `AGENT_FILES`."""
    with open_workspace() as workspace, workspace.ledger.begin_read() as db:
        assert db.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
        table_filters = ("episode WHERE canary IS NULL", "release", "rewrite")
        counts = [
            db.exec_driver_sql(f"SELECT count(*) FROM {clause}").scalar()
            for clause in table_filters
        ]
    return counts, read_agent_files()


def read_agent_files():
    return [(Path.home() / path).read_bytes() for path in AGENT_FILES]


@contextmanager
def create_test_user(directory):
    """Set up a user with two agents, and a native skill whose episodes show it to be harmful."""
    user = directory / "user"
    env = {"HOME": str(user), "SKILLCULL_HOME": str(user / "state"), "HF_HUB_OFFLINE": "1"}
    with mock.patch.dict(os.environ, env):
        skill = testutils.write_file(
            user / AGENT_FILES[-1], SKILL_TEMPLATE.format("--shipped ")
        ).parent
        (user / ".claude/skills").mkdir(parents=True)
        (user / ".claude/skills/ship").symlink_to(skill)
        testutils.write_skill(user / ".agents/skills", "mail", body="Open the inbox.")
        episodes = testutils.simulate_episodes("ship", 400, 0.1, 0.7, task="Ship it")
        run_command("import", testutils.write_jsonl(directory / "log.jsonl", episodes))
        run_command("install", "claude", "codex", "--yes")
        yield


def kill_command(arguments, acknowledgement, kill_count, rng, is_resumable=False):
    """Count the kills by resulting state: `before`, `after`, or `acknowledged` in the output."""
    saved_home = shutil.copytree(Path.home(), Path.home().with_name("saved"), symlinks=True)

    def run_from_saved_state(kill_after=None):
        shutil.rmtree(Path.home())
        shutil.copytree(saved_home, Path.home(), symlinks=True)
        return run_command(*arguments, kill_after=kill_after)

    before = get_state()
    seconds = run_from_saved_state()[1]
    after, state_counts = get_state(), Counter()
    assert before != after
    for _ in range(kill_count):
        # Half of the kills are near the end, where the writes happen.
        delay = seconds * rng.uniform(rng.choice([0, 0.8]), 1.05)
        is_acknowledged = acknowledgement in run_from_saved_state(delay)[0]
        assert all(
            content in pair
            for content, *pair in zip(read_agent_files(), before[1], after[1], strict=True)
        )
        state_counts["enforced later"] += Home.locate().enforcement_marker.exists()
        run_command("history")  # any command completes an interrupted release
        actual = get_state()
        state_counts[
            "acknowledged" if is_acknowledged else "after" if actual == after else "before"
        ] += 1
        if is_resumable and not is_acknowledged:  # a second run resumes it
            assert actual[1] == (after if actual[0][1] else before)[1]
            if not actual[0][1]:
                run_command(*arguments)
            assert get_state() == after
        else:
            assert actual in ([after] if is_acknowledged else [before, after])
    return state_counts


def crash_during_serve(directory, kill_count, rng):
    response_counts = [read_until_killed(rng.uniform(0, 0.3)) for _ in range(kill_count)]
    report = json.loads(run_command("report", "--json")[0])
    (logged_count,) = (skill["reads"] for skill in report["skills"] if skill["name"] == "mail")
    # Each server may have stored one read without responding.
    assert 0 < sum(response_counts) <= logged_count <= sum(response_counts) + kill_count
    return Counter(answered=sum(response_counts), logged=logged_count)


def crash_during_import(directory, kill_count, rng):
    path = testutils.write_jsonl(
        directory / "more.jsonl", testutils.simulate_episodes("mail", 3000, 0.5, 0.5)
    )
    return kill_command(["import", path], "Imported", kill_count, rng)


def crash_during_apply(directory, kill_count, rng):
    return kill_command(["apply", "--yes"], "Published", kill_count, rng)


def crash_during_rollback(directory, kill_count, rng):
    with open_workspace() as workspace:
        child = testutils.publish_trial_rewrite(
            workspace, "ship", SKILL_TEMPLATE.format("").encode()
        )
        publish_release(workspace.ledger, "", lambda _: [replace(child, state="active", p=None)])
    run_command("block", "ship")
    return kill_command(["rollback", "--to", "0"], "in force", kill_count, rng)


def crash_during_forge(directory, kill_count, rng):
    """Use a scripted teacher and a scripted agent, in real containers."""
    for number in range(5):
        make_task(directory / f"tasks/t{number}", f"Ship {number}", "test -f done", "touch done")
    rewrite = {"role": "assistant", "content": json.dumps({"skill_md": SKILL_TEMPLATE.format("")})}
    with serve_scripted_model(lambda _: rewrite) as url:
        teacher = ("--teacher", url, "--teacher-model", "scripted")
        agent = ("--tasks", directory / "tasks", "--agent-command", AGENT_COMMAND)
        command = ["forge", *teacher, *agent, "--yes"]
        return kill_command(command, "The cycle is done", kill_count, rng, is_resumable=True)


SCENARIOS = (
    crash_during_serve,
    crash_during_import,
    crash_during_apply,
    crash_during_rollback,
    crash_during_forge,
)
