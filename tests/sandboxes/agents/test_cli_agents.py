"""Real Claude Code and Codex in a task, against a scripted model on the container's loopback."""

import json
import os
from pathlib import Path

import pytest
from atif import Trajectory
from containers import add_busybox_and_bash, add_tar_entry, import_image, needs_docker
from real_agents.codex import javascript
from real_agents.protocols import AnthropicMessages, OpenAiResponses
from real_agents.steps import TextStep, ToolCallStep

from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.runners.harbor import run_task

pytestmark = [
    needs_docker,
    pytest.mark.skipif(
        "SKILLCULL_TEST_AGENTS" not in os.environ, reason="needs SKILLCULL_TEST_AGENTS"
    ),
]

SKILL = b"---\nname: answering\ndescription: Tells how to answer.\n---\nThe word is plugh.\n"
URL = "http://127.0.0.1:8321"

# Precedes the real CLI on PATH, and starts the scripted model.
LAUNCHER = """#!/bin/sh
httpd -p 127.0.0.1:8321 -h /app/model
exec /opt/clients/$(basename "$0") "$@"
"""
# The scripted model: a CGI script that saves each request and sends the next reply.
MODEL = """#!/bin/sh
number=$(ls /tmp | grep -c ^request-)
head -c "$CONTENT_LENGTH" > /tmp/latest
if [ ! -e ../reply-$number ] || ! grep -q 'Write done' /tmp/latest; then
  printf 'HTTP/1.0 401 Unauthorized\\r\\n\\r\\n'
  exit
fi
mv /tmp/latest /tmp/request-$number
printf 'Content-Type: text/event-stream\\r\\n\\r\\n'
cat ../reply-$number
"""
CODEX_CONFIG = f"""
model_provider = "scripted"
[model_providers.scripted]
name = "Scripted"
base_url = "{URL}/cgi-bin/model"
env_key = "MODEL_KEY"
request_max_retries = 0
stream_max_retries = 0
"""
SCRIPTS = {
    "claude": (
        AnthropicMessages(),
        [
            ToolCallStep("Skill", {"skill": "answering"}),
            ToolCallStep("Bash", {"command": "echo done | tee answer"}),
        ],
    ),
    "codex": (
        OpenAiResponses(),
        [
            javascript("exec_command", {"cmd": "cat ~/.agents/skills/answering/SKILL.md"}),
            javascript("exec_command", {"cmd": "echo done | tee answer"}),
        ],
    ),
}


def add_clients(tar):
    modules = Path(os.environ["SKILLCULL_TEST_AGENTS"]).parent
    claude = (modules / ".bin/claude").resolve()
    add_busybox_and_bash(tar, linked_programs=[claude])
    tar.add(claude, "opt/clients/claude")
    for program in modules.glob("@openai/codex-linux-*/vendor/*/bin/*"):
        tar.add(program, f"opt/clients/{program.name}")
    for name in SCRIPTS:
        add_tar_entry(tar, f"usr/local/bin/{name}", LAUNCHER.encode(), mode=0o755)
    add_tar_entry(tar, "root/.codex/config.toml", CODEX_CONFIG.encode())


@pytest.fixture
def run_client(engine, create_task, monkeypatch):
    variables = {
        "ANTHROPIC_BASE_URL": f"{URL}/cgi-bin/model",
        "ANTHROPIC_API_KEY": "not-a-real-key",
        "MODEL_KEY": "not-a-real-key",
        "CLAUDE_CODE_MAX_RETRIES": "0",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)

    def run(client, replies, test="true"):
        files = {"environment/model/cgi-bin/model": MODEL}
        for number, reply in enumerate(replies):
            events = SCRIPTS[client][0].events({"model": "scripted"}, reply)
            stream = "".join(
                f"event: {name}\ndata: {json.dumps(event)}\n\n" for name, event in events
            )
            files[f"environment/model/reply-{number}"] = stream
        image = import_image("skillcull-test:clients", add_clients)
        task = create_task(test, files=files, image=image, timeout_seconds=120)
        agent = create_agent(command=client, variables=list(variables))
        return run_task(engine, task, agent, {"answering": {"SKILL.md": SKILL}})

    return run


@pytest.mark.parametrize("client", SCRIPTS)
def test_real_cli_reads_the_skill_and_solves_the_task(run_client, client):
    listed, read = "grep -q 'answering:' /tmp/request-0", "grep -q plugh /tmp/request-1"
    replies = [*SCRIPTS[client][1], TextStep("Finished.")]
    run = run_client(client, replies, f"{listed} && {read} && grep -q done answer")
    assert (run.reward, run.detail, run.reads) == (1, "", ["answering"])
    assert (run.turn_count, run.token_count) == (3, 330)
    assert run.output.strip().endswith("done")
    assert Trajectory.model_validate(run.trajectory).steps[-1].message == "Finished."


@pytest.mark.parametrize("client", SCRIPTS)
def test_http_401_is_an_endpoint_fault(run_client, client):
    run = run_client(client, [])
    assert (run.reward, run.fault) == (None, "endpoint")
    assert "401" in run.detail


def test_missing_cli_reports_the_install_command(run_agent_command):
    run = run_agent_command("claude")
    assert (run.reward, run.fault) == (None, "docker")
    assert "npm install -g @anthropic-ai/claude-code" in run.detail
