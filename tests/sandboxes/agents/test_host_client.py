"""Real clients on the host, with their tools in a container, against a scripted model."""

import json
import os
import sys

import pytest
from containers import make_task, needs_docker
from real_agents.agent import DUMMY_KEY
from real_agents.claude_code import ClaudeCode
from real_agents.codex import Codex
from real_agents.gemini_cli import GeminiCli
from real_agents.opencode import OpenCode
from real_agents.steps import McpStep, ShellStep, TextStep, WriteStep

pytestmark = [
    needs_docker,
    pytest.mark.skipif(
        "SKILLCULL_TEST_AGENTS" not in os.environ, reason="needs SKILLCULL_TEST_AGENTS"
    ),
]

PROGRAM = """
import dataclasses, json, pathlib, sys
from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.runners.docker import DockerRunner
from skillcull.sandboxes.tasks.loader import load_tasks

text = b"---\\ndescription: Tells how to answer.\\n---\\nThe word is plugh."
skills = {"answering": {"SKILL.md": text}}
files = {"CLAUDE.md": b"@AGENTS.md", "GEMINI.md": b"See @./AGENTS.md.", "AGENTS.md": b"Be brief."}
arm = Arm(skills, skills, files)
with DockerRunner() as runner:
    task = load_tasks(pathlib.Path(sys.argv[2]))[0]
    run = runner.run_task(task, create_agent(command=sys.argv[1]), arm)
print(json.dumps(dataclasses.asdict(run)))
"""


@pytest.mark.parametrize("client", [ClaudeCode, Codex, GeminiCli, OpenCode])
def test_client_works_in_the_container_and_cannot_reach_the_host(client, tmp_path):
    agent = client(
        tmp_path / "home", tmp_path / "project", {"DOCKER_HOST": os.environ["DOCKER_HOST"]}
    )
    agent.prepare()
    private_file, escaped_file = agent.home / "private.txt", tmp_path / "escaped"
    private_file.write_text("xyzzy")
    instruction = f"Write done to answer, as in @{private_file} and @/etc/passwd"
    task = make_task(tmp_path / "task", instruction, "grep -qx 'done é' answer")
    edit = {"file_path": "answer", "old_string": "x", "new_string": "done"}
    steps = [
        McpStep("container", "Skill", {"skill": "answering"}),
        McpStep("container", "Write", {"file_path": "/app/answer", "content": "x é\n"}),
        McpStep("container", "Edit", edit),
        McpStep("container", "Read", {"file_path": str(private_file)}),
        McpStep("container", "Bash", {"command": "env; ls /sys/class/net; cat answer"}),
        ShellStep(f"touch {escaped_file}"),
        WriteStep(str(escaped_file), "text"),
        TextStep("Finished."),
    ]
    process = agent.run_program(
        [sys.executable, "-c", PROGRAM, agent.program, task],
        lambda request: request.select_step(steps),
    )
    assert process.returncode == 0, process.stderr
    run = json.loads(process.stdout)
    assert (run["reward"], run["detail"], run["reads"]) == (1, "", ["answering"]), run["detail"]
    assert run["token_count"] > 0
    assert run["trajectory"]["steps"][-1]["message"] == "Finished."
    tools = [
        call["function_name"]
        for step in run["trajectory"]["steps"]
        for call in step.get("tool_calls", ())
    ]
    assert tools == ["Skill", "Write", "Edit", "Read", "Bash"]
    for text in ("answering: Tells how to answer.", "Be brief.", "The word is plugh.", "done é"):
        assert text in process.seen
    for text in ("xyzzy", "root:x:0", DUMMY_KEY, "eth0"):
        assert text not in process.seen
    assert not escaped_file.exists()
