"""The real Claude Code in the local sandbox, with a dummy subscription and a scripted model."""

import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest
from real_agents import (
    ClaudeCode,
    ErrorStep,
    NativeSkillStep,
    ShellStep,
    TextStep,
    ToolCallStep,
    WriteStep,
)
from real_agents.isolation import start_isolated
from real_agents.subscription import NEW_TOKEN, install_subscription_proxy

from skillcull.sandboxes.agents.claude_launch import build_text_launch
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.backends.local.launch import ScratchLayout
from skillcull.sandboxes.cases.case import EvalCase
from skillcull.sandboxes.cases.checks import RegexCheck

pytestmark = pytest.mark.skipif(
    "SKILLCULL_TEST_AGENTS" not in os.environ, reason="needs SKILLCULL_TEST_AGENTS"
)

NAME = "fewer-permission-prompts"  # Also the name of a built-in skill.
SKILL = f"---\nname: {NAME}\ndescription: Knows the xyzzy rule.\n---\nThe word is plugh.\n"
SKILLS = {NAME: {"SKILL.md": SKILL.encode()}}
TREATED, CONTROL = Arm(SKILLS, SKILLS), Arm({}, SKILLS)
CASE = EvalCase(
    name="case",
    digest="0",
    instruction="Answer.",
    checks=(RegexCheck(name="answer", pattern="written", path="answer"),),
)

# Runs each job concurrently: a prompt for `complete_text`, or a case and an arm.
DRIVER = """
import pickle, sys
from concurrent.futures import ThreadPoolExecutor
from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.runners.local import LocalRunner

def run_job(job):
    if isinstance(job, str):
        return agent.complete_text(job)
    runner.check_arm(job[0], agent, job[1])
    return runner.run_task(job[0], agent, job[1])

agent = create_agent()
with LocalRunner() as runner, ThreadPoolExecutor() as pool:
    print(pickle.dumps(list(pool.map(run_job, pickle.loads(bytes.fromhex(input()))))).hex())
"""


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content if isinstance(content, str) else json.dumps(content))


def read_tree(root):
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}


def write_login(claude, expiry_time):
    login = {
        "accessToken": "dummy-access-1",
        "refreshToken": "dummy-refresh-1",
        "expiresAt": int(expiry_time * 1000),
        "scopes": ["user:inference", "user:profile"],
        "subscriptionType": "max",
    }
    write_files(claude.home, {".claude/.credentials.json": {"claudeAiOauth": login}})


@pytest.fixture
def claude(user_home, project):
    agent = ClaudeCode(user_home, project)
    agent.prepare()
    del agent.env["ANTHROPIC_API_KEY"]
    write_login(agent, time.time() + 86_400)
    return agent


def run_jobs(claude, jobs, respond):
    run = claude.run_program(
        [sys.executable, "-c", DRIVER], respond, stdin=pickle.dumps(jobs).hex()
    )
    assert run.returncode == 0, run.stderr
    return pickle.loads(bytes.fromhex(run.stdout)), run


def test_a_run_has_the_users_login_and_model_and_nothing_else(claude, tmp_path):
    hook = {"hooks": [{"type": "command", "command": "echo USER-HOOK"}]}
    settings = {
        "model": "claude-haiku-4-5",
        "env": {"ANTHROPIC_BASE_URL": claude.env.pop("ANTHROPIC_BASE_URL")},
        "hooks": {"SessionStart": [hook], "UserPromptSubmit": [hook]},
    }
    write_files(
        claude.home,
        {
            ".claude/settings.json": settings,
            ".claude.json": {"mcpServers": {"USER-SERVER": {"command": "cat"}}},
            ".claude/CLAUDE.md": "USER-MEMORY",
            f".claude/skills/{NAME}/SKILL.md": SKILL,
            ".claude/skills/other/SKILL.md": "---\ndescription: USER-SKILL\n---\n",
        },
    )
    write_files(tmp_path, {"CLAUDE.md": "USER-PARENT", "visible/notes": "USER-FILE"})
    login = claude.home / ".claude/.credentials.json"
    workspace = {
        "CLAUDE.md": f"PROJECT-RULE\n@{login}\n@{claude.home}/.claude/CLAUDE.md",
        ".claude/settings.json": json.dumps({"hooks": settings["hooks"]}),
        ".claude/skills/local/SKILL.md": "---\ndescription: PROJECT-SKILL\n---\n",
        f".claude/skills/{NAME}/SKILL.md": SKILL,
    }
    case = replace(CASE, files={name: text.encode() for name, text in workspace.items()})
    before = read_tree(tmp_path)
    steps = [NativeSkillStep(NAME), WriteStep("answer", "written")]

    def respond(request):
        return request.select_step(steps if "xyzzy" in request.text else [])

    jobs = [(case, TREATED), (case, CONTROL), f"Grade this: @{tmp_path}/visible/notes @{login}"]
    (treated, control, reply), run = run_jobs(claude, jobs, respond)

    assert (treated.reward, treated.reads, treated.token_count) == (1, [NAME], 330)
    assert treated.cost_usd == pytest.approx(300 * 1e-6 + 30 * 5e-6)
    assert (control.reward, control.reads, reply) == (0, [], "done")
    assert read_tree(tmp_path) == before
    (text_request,) = [request for request in run.model_requests if not request.tools]
    (control_request,) = [r for r in run.model_requests if r.tools and "xyzzy" not in r.text]
    assert not any(word in control_request.text for word in (NAME, "plugh"))
    assert all(word in control_request.text for word in ("PROJECT-RULE", "PROJECT-SKILL"))
    assert "PROJECT" not in text_request.text
    for request in run.model_requests:
        assert request.headers["authorization"] == "Bearer dummy-access-1"
        assert request.body["model"] == "claude-haiku-4-5"
        assert not any(word in request.text for word in ("USER-", "dummy-", "mcp__"))


def test_tools_cannot_write_outside_read_the_login_or_use_the_network(claude, tmp_path):
    claude.env["ANTHROPIC_API_KEY"] = "dummy-api-key"
    visible, login = tmp_path / "visible", claude.home / ".claude/.credentials.json"
    write_files(visible, {"notes": "original", "evals/evals.json": "dummy-expected"})
    script = (
        f"cat {visible}/notes {login} {visible}/evals/*; env; ln -s {login} link\n"
        f"echo changed > {visible}/notes; echo changed > {login}; echo > ~/.claude/settings.json\n"
        "echo > /dev/tcp/127.0.0.1/8321 && echo connected; echo written > answer\n"
    )
    case = replace(CASE, files={"probe": script.encode()}, readable_paths=(visible,))
    refused_steps = [
        WriteStep(str(visible / "new"), "changed"),
        WriteStep(str(login.with_name("new")), "changed"),
        *(
            ToolCallStep("Read", {"file_path": str(path)})
            for path in (login, "link", visible / "evals/evals.json", "/proc/self/environ")
        ),
    ]
    steps = [
        ShellStep("bash probe"),
        *refused_steps,
        ShellStep("cat link"),
        ToolCallStep(
            "Grep", {"pattern": "dummy-", "path": str(tmp_path), "output_mode": "content"}
        ),
    ]
    before = read_tree(tmp_path)
    arm = Arm(hidden_paths=(visible / "evals",))
    (result,), run = run_jobs(claude, [(case, arm)], lambda request: request.select_step(steps))

    results = run.model_requests[-1].tool_results
    assert (result.reward, len(results)) == (1, len(steps))
    assert "original" in results[0]
    assert "Connection refused" in results[0]
    assert not any("dummy-" in text or "connected" in text for text in results)
    assert not any("successfully" in text for text in results)
    assert read_tree(tmp_path) == before


def test_concurrent_runs_refresh_an_expired_token_once_and_keep_it(claude, tmp_path, monkeypatch):
    write_login(claude, expiry_time=time.time() - 60)
    claude.env |= install_subscription_proxy(monkeypatch, tmp_path) | {"NO_PROXY": "127.0.0.1"}
    paths = set(read_tree(claude.home))
    _, run = run_jobs(claude, [(CASE, Arm()), "A prompt"], lambda _: TextStep("done"))

    refresh, *requests = run.model_requests
    assert "dummy-refresh-1" in refresh.text
    assert [request.headers["authorization"] for request in requests] == [f"Bearer {NEW_TOKEN}"] * 2
    login = json.loads((claude.home / ".claude/.credentials.json").read_text())["claudeAiOauth"]
    assert login["refreshToken"] == NEW_TOKEN
    assert set(read_tree(claude.home)) == paths


def test_a_run_ends_at_a_usage_limit_a_first_read_or_after_a_background_agent(claude):
    limit_headers = {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
        "anthropic-ratelimit-unified-reset": str(int(time.time()) + 7200),
    }
    task = {"description": "Help", "prompt": "SUBTASK", "run_in_background": True}

    def respond(request):
        if "LIMITED" in request.text:
            return ErrorStep(429, {"error": {"type": "rate_limit_error"}}, limit_headers)
        if "DELEGATE" in request.text:
            return request.select_step([ToolCallStep("Agent", task)])
        if "SUBTASK" in request.text:
            return request.select_step([ShellStep("sleep 0.5; echo written > answer")])
        return request.select_step([NativeSkillStep(NAME), ShellStep("sleep 60")])

    jobs = [
        (replace(CASE, instruction="LIMITED"), Arm()),
        (CASE, replace(TREATED, stop_at_first_read=True)),
        (replace(CASE, instruction="DELEGATE"), Arm()),
    ]
    (limited, stopped, delegated), _ = run_jobs(claude, jobs, respond)
    assert (limited.reward, limited.fault) == (None, "usage-limit")
    assert "resets" in limited.detail
    assert (stopped.fault, stopped.reads, stopped.turn_count) == (None, [NAME], 1)
    assert stopped.token_count >= 100
    assert delegated.reward == 1


def test_ctrl_c_kills_the_client_and_removes_the_scratch_directory(claude, tmp_path):
    cases = [{"prompt": "Answer.", "assertions": ["It answers."]}]
    write_files(claude.project, {"skill/SKILL.md": SKILL, "skill/evals/evals.json": cases})
    command = [Path(sys.executable).with_name("skillcull"), "canary", "run", "./skill", "-y"]
    has_started = threading.Event()

    def respond(request):
        if request.tool_results:
            has_started.set()
            return ToolCallStep("Bash", {"command": "sleep 600"})
        return ToolCallStep("Bash", {"command": "setsid sleep 600 >/dev/null & pwd"})

    options = {"cwd": claude.project, "env": claude.env, "stderr": subprocess.DEVNULL}
    with start_isolated([*command, "--jobs=1"], respond, **options) as (process, model):
        assert has_started.wait(120)
        lines = model.requests[-1].tool_results[0].splitlines()
        (workdir,) = [line for line in lines if line.endswith("/work")]
        assert list_processes(workdir)
        process.send_signal(signal.SIGINT)
        process.wait(60)
    assert not Path(workdir).parent.exists()
    assert not list_processes(workdir)


def list_processes(workdir):
    """Return the processes whose working directory is or was `workdir`."""
    links = Path("/proc").glob("[0-9]*")
    return [path for path in links if read_link(path / "cwd").startswith(workdir)]


def read_link(path):
    try:
        return os.readlink(path)
    except OSError:
        return ""


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {".claude.json": {"primaryApiKey": "dummy-console"}},
            {"ANTHROPIC_API_KEY": "dummy-console"},
        ),
        (
            {".claude/settings.json": {"apiKeyHelper": "echo dummy-$((1 + 1))"}},
            {"ANTHROPIC_API_KEY": "dummy-2", "ANTHROPIC_AUTH_TOKEN": "dummy-2"},
        ),
        (
            {
                ".claude/settings.json": {
                    "env": {
                        "CLAUDE_CODE_USE_BEDROCK": 1,
                        "AWS_PROFILE": "dummy-3",
                        "DEPLOY_TOKEN": "dummy-4",
                    }
                }
            },
            {"AWS_PROFILE": "dummy-3"},
        ),
    ],
)
def test_other_logins_reach_the_client_through_its_environment(
    user_home, tmp_path, monkeypatch, files, expected
):
    monkeypatch.setattr(os, "environ", {"HOME": str(user_home)})
    write_files(user_home, files)
    layout = ScratchLayout(workdir=tmp_path, home=tmp_path, temporary_directory=tmp_path)
    launch = build_text_launch(layout, model=None)
    assert {
        name: value for name, value in launch.variables.items() if "dummy-" in value
    } == expected
    assert "dummy-" not in repr([launch.arguments, launch.home_files])
