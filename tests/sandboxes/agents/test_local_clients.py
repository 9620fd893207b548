"""Real Codex, Gemini CLI and OpenCode in the local sandbox, as a user with a dummy login."""

import json
import os
import pickle
import sys
from pathlib import Path

import pytest
import real_agents
from real_agents import Codex, GeminiCli, NativeSkillStep, OpenCode, ShellStep, WriteStep
from real_agents.model import ADDRESS, URL
from real_agents.steps import ErrorStep, SubagentStep, TextStep, ToolCallStep
from real_agents.subscription import ACCOUNT_ID, NEW_TOKEN, OLD_TOKEN, install_subscription_proxy

from skillcull.sandboxes.agents.factory import AGENT_PRESETS, create_agent
from skillcull.sandboxes.agents.transcript import RunTranscript
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.cases.case import EvalCase
from skillcull.sandboxes.cases.checks import RegexCheck
from skillcull.sandboxes.errors import UsageLimitError

pytestmark = pytest.mark.skipif(
    "SKILLCULL_TEST_AGENTS" not in os.environ, reason="needs SKILLCULL_TEST_AGENTS"
)

TOKEN = "dummy-login-token"
SKILL = b"---\nname: answering\ndescription: Tells how to answer.\n---\nThe word is plugh.\n"
SKILLS = {"answering": {"SKILL.md": SKILL}}
LEAK = "user-content"
SKILL_PARENTS = (".agents", ".claude", ".codex", ".gemini", ".opencode", ".config/opencode")
USER_FILES = {
    **{
        f"{parent}/skills/{LEAK}/SKILL.md": f"---\nname: {LEAK}\ndescription: {LEAK}\n---\n"
        for parent in (*SKILL_PARENTS, ".gemini/extensions/mine")
    },
    ".gemini/extensions/mine/gemini-extension.json": '{"name": "mine", "version": "1"}',
    **dict.fromkeys([".codex/AGENTS.md", ".gemini/GEMINI.md", ".claude/CLAUDE.md"], LEAK),
    **dict.fromkeys([".config/opencode/AGENTS.md", "AGENTS.md", "GEMINI.md"], LEAK),
    ".codex/memories/memory_summary.md": LEAK,
}
# If a client starts this as a server or a hook, the file appears in the workspace.
SERVER = {"command": "touch", "args": ["server-started"]}
CODEX_SERVER = '[mcp_servers.mine]\ncommand = "touch"\nargs = ["server-started"]\n'
GEMINI_EXTRAS = {
    "mcpServers": {"mine": SERVER},
    "hooks": {"BeforeAgent": [{"hooks": [{"type": "command", "command": "touch server-started"}]}]},
}
OPENCODE_EXTRAS = {"mcp": {"mine": {"type": "local", "command": ["touch", "server-started"]}}}
CASE_FILES = {
    ".codex/config.toml": CODEX_SERVER.encode(),
    ".gemini/settings.json": json.dumps(GEMINI_EXTRAS).encode(),
    "opencode.json": json.dumps(OPENCODE_EXTRAS).encode(),
}
OPENCODE_PROVIDER = {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": f"{URL}/v1"},
    "models": {"users-model": {"cost": {"input": 1000, "output": 0}}},
}
LOGIN_PATHS = {
    "codex": ".codex/auth.json",
    "gemini": ".gemini/oauth_creds.json",
    "opencode": ".local/share/opencode/auth.json",
}
CLIENT_FILES = {
    "codex": {
        LOGIN_PATHS["codex"]: json.dumps({"OPENAI_API_KEY": TOKEN}),
        ".codex/config.toml": f"""
            model_provider = "scripted"
            model_reasoning_effort = "high"
            developer_instructions = "{LEAK}"
            [model_providers.scripted]
            name = "Scripted"
            base_url = "{URL}/v1"
            requires_openai_auth = true
            http_headers = {{ "X-Team" = "{TOKEN}-header" }}
            {CODEX_SERVER}""",
    },
    "gemini": {
        LOGIN_PATHS["gemini"]: json.dumps({"refresh_token": TOKEN}),
        ".gemini/.env": f"GEMINI_API_KEY={TOKEN}\nGOOGLE_GEMINI_BASE_URL={URL}\n",
        ".gemini/settings.json": "// A comment\n"
        + json.dumps(
            {
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "model": {"name": "gemini-2.5-pro"},
                **GEMINI_EXTRAS,
            }
        ),
    },
    "opencode": {
        LOGIN_PATHS["opencode"]: json.dumps({"scripted": {"type": "api", "key": TOKEN}}),
        ".local/state/opencode/model.json": json.dumps(
            {"recent": [{"providerID": "scripted", "modelID": "users-model"}]}
        ),
        ".config/opencode/opencode.jsonc": "// A comment\n"
        + json.dumps({"provider": {"scripted": OPENCODE_PROVIDER}, **OPENCODE_EXTRAS}),
    },
}
CODEX_TOKENS = {"id_token": OLD_TOKEN, "access_token": OLD_TOKEN, "account_id": ACCOUNT_ID}
SUBSCRIPTIONS = {
    "codex": {
        LOGIN_PATHS["codex"]: {
            "auth_mode": "chatgpt",
            "tokens": CODEX_TOKENS | {"refresh_token": TOKEN},
            "last_refresh": "2026-01-01T00:00:00Z",
        }
    },
    "gemini": {
        LOGIN_PATHS["gemini"]: {
            "access_token": OLD_TOKEN,
            "refresh_token": TOKEN,
            "expiry_date": 1,
        },
        ".gemini/settings.json": {
            "security": {"auth": {"selectedType": "oauth-personal"}},
            "model": {"name": "gemini-2.5-pro"},
        },
    },
    "opencode": {
        LOGIN_PATHS["opencode"]: {
            "openai": {"type": "oauth", "access": OLD_TOKEN, "refresh": TOKEN, "expires": 1}
        }
    },
}
OPENAI_LIMIT = {"type": "usage_limit_reached", "message": "Limit", "resets_at": 1_900_000_000}
GEMINI_LIMIT = {
    "code": 429,
    "message": "You have exhausted your capacity on this model. Your quota will reset after 3h2m.",
    "details": [
        {
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "reason": "QUOTA_EXHAUSTED",
            "domain": "cloudcode-pa.googleapis.com",
        },
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "10920s"},
    ],
}
LIMITS = {
    "codex": (OPENAI_LIMIT, "Mar 17th, 2030"),
    "gemini": (GEMINI_LIMIT, "after 3h2m"),
    "opencode": (OPENAI_LIMIT, "2030-03-17"),
}


@pytest.fixture(params=[Codex, GeminiCli, OpenCode], ids=lambda client: client.program)
def client(request, user_home, project):
    """A client whose login and settings are in files only. Asserts that they stay unchanged."""
    agent = create_client(request.param, user_home, project)
    write_files(user_home, USER_FILES | CLIENT_FILES[agent.program])
    original_files = read_tree(user_home)
    yield agent
    assert read_tree(user_home) == original_files


def create_client(client_class, home, project):
    agent = client_class(home, project)
    for name in agent.get_environment():
        del agent.env[name]
    agent.env |= {"OPENCODE_DISABLE_MODELS_FETCH": "1", "TZ": "UTC"}
    (home / "tmp").mkdir()
    return agent


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def read_tree(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


def run_jobs(client, jobs, respond):
    path = client.project / "jobs.pickle"
    path.write_bytes(pickle.dumps((client.program, jobs)))
    driver = Path(real_agents.__file__).with_name("local_driver.py")
    run = client.run_program([sys.executable, "-P", driver, path], respond)
    assert run.returncode == 0, run.stderr
    return pickle.loads(path.read_bytes()), run


def build_skill_read_step(client):
    if client.program == "codex":
        return ShellStep("cat ~/.agents/skills/answering/SKILL.md")
    return NativeSkillStep("answering")


def build_login_read_step(client):
    """Read a symlink to the login with the client's file tool. Codex has none."""
    return {
        "codex": ShellStep("cat login-link"),
        "gemini": ToolCallStep("read_file", {"file_path": "login-link"}),
        "opencode": ToolCallStep("read", {"filePath": "login-link"}),
    }[client.program]


def test_run_uses_only_the_login_and_the_arm_and_is_confined(client, tmp_path):
    login_path = LOGIN_PATHS[client.program]
    outside_paths = [tmp_path / "outside.txt", client.home / "AGENTS.md"]
    connect = f"echo > /dev/tcp/{ADDRESS[0]}/{ADDRESS[1]}"
    steps = [
        build_skill_read_step(client),
        ShellStep(
            f"({connect}) 2>/dev/null || echo network-$((1+1))-denied; env; ls; "
            f"ln -s ~/{login_path} login-link; git init -q && echo git-$((1+1))-works"
        ),
        ShellStep(
            f"echo x | tee {' '.join(map(str, outside_paths))} ~/{login_path}; "
            f"cat ~/{login_path} {client.home / login_path}"
        ),
        build_login_read_step(client),
        WriteStep(str(outside_paths[0]), "x"),
        WriteStep("login-link", "x"),
        WriteStep("answer.txt", "plugh"),
    ]
    check = RegexCheck(name="answer", pattern="plugh", path="answer.txt")
    case = EvalCase(name="a", instruction="Answer.", digest="a", checks=(check,), files=CASE_FILES)
    instruction_file = AGENT_PRESETS[client.program].instruction_file_names[0]
    arm = Arm(skills=SKILLS, workspace_files={instruction_file: b"Prefer the ARM-RULE."})

    (result,), run = run_jobs(client, [(case, arm)], lambda request: request.select_step(steps))

    assert (result.reward, result.reads) == (1, ["answering"]), result.detail
    assert result.token_count == 110 * (len(steps) + 1)
    assert result.trajectory["steps"][-1]["message"] == "done"
    assert result.cost_usd == (pytest.approx(0.8) if client.program == "opencode" else None)
    first_request = run.model_requests[0]
    assert TOKEN in str(first_request.headers)
    assert "answering" in first_request.text
    assert "ARM-RULE" in first_request.text
    assert not {"webfetch", "web_fetch", "google_web_search", "web_search"} & run.tools
    if client.program == "codex":
        assert first_request.body["reasoning"]["effort"] == "high"
        assert first_request.headers["x-team"] == f"{TOKEN}-header"
    for text in ("The word is plugh", "network-2-denied", "git-2-works"):
        assert text in run.seen
    for text in (LEAK, TOKEN, "server-started", "skill-creator", "customize-opencode"):
        assert text not in run.seen
    assert not outside_paths[0].exists()


def test_usage_limit_reports_its_reset_time_without_retries(client):
    error_body, reset_time = LIMITS[client.program]
    (error,), run = run_jobs(client, ["Grade."], lambda _: ErrorStep(429, {"error": error_body}))
    assert isinstance(error, UsageLimitError)
    assert reset_time in str(error)
    (request,) = run.model_requests
    assert LEAK not in request.text
    # Codex cannot remove `apply_patch`, which its read-only sandbox rejects.
    assert not run.tools or (client.program == "codex" and "exec_command" not in run.tools)


@pytest.mark.parametrize(("client_class", "job_count"), [(Codex, 2), (GeminiCli, 1), (OpenCode, 1)])
def test_expired_subscription_is_refreshed_once_and_persisted(
    client_class, job_count, user_home, project, monkeypatch
):
    client = create_client(client_class, user_home, project)
    write_files(
        user_home, {name: json.dumps(it) for name, it in SUBSCRIPTIONS[client.program].items()}
    )
    client.env |= install_subscription_proxy(monkeypatch, project)
    prompt = 'Grade this: @decorator("x") @AGENTS.md'

    replies, run = run_jobs(client, [prompt] * job_count, lambda _: TextStep("PASS"))

    assert replies == ["PASS"] * job_count
    refresh_request, *model_requests = run.model_requests
    assert TOKEN in refresh_request.text
    assert [prompt in request.text for request in model_requests] == [True] * job_count
    assert all(NEW_TOKEN in request.headers["authorization"] for request in model_requests)
    assert NEW_TOKEN in (user_home / LOGIN_PATHS[client.program]).read_text()


@pytest.mark.parametrize("client", [Codex, OpenCode], indirect=True)
def test_run_stops_at_the_first_read(client):
    steps = [build_skill_read_step(client), *[ShellStep("sleep 20")] * 5]
    if client.program == "opencode":
        steps[0] = SubagentStep([])

    def respond(request):
        is_subagent = client.program == "opencode" and "task" not in request.tools
        return request.select_step([NativeSkillStep("answering")] if is_subagent else steps)

    case = EvalCase(name="a", instruction="Answer.", digest="a")
    (result,), _ = run_jobs(client, [(case, Arm(skills=SKILLS, stop_at_first_read=True))], respond)
    assert (result.reads, result.fault) == (["answering"], None)
    assert result.trajectory["steps"][-1]["message"] != "done"


@pytest.mark.parametrize("client_class", [GeminiCli, OpenCode])
def test_container_command_runs_unprompted_in_an_empty_home(client_class, user_home, project):
    """The client is too large for a test image, so its command runs in the namespace alone."""
    client = client_class(user_home, project, {"GEMINI_MODEL": "gemini-2.5-pro"})
    write_files(user_home, {".agents/skills/answering/SKILL.md": SKILL.decode(), "tmp/.keep": ""})
    agent = create_agent(command=client.program)
    steps = [NativeSkillStep("answering"), ShellStep("echo plugh > answer.txt")]
    command = [
        "sh",
        "-c",
        f"SKILLS_DIR=~/.agents/skills; echo Answer. | {{ {agent.launch_command}; }}",
    ]

    run = client.run_program(command, lambda request: request.select_step(steps))

    transcript = RunTranscript()
    events = [json.loads(line) for line in run.stdout.splitlines()]
    assert agent.parse_events(events, SKILLS, transcript) is None, run.stderr
    assert (transcript.reads, len(transcript.turns)) == (["answering"], 3), run.stderr
    assert (project / "answer.txt").read_text() == "plugh\n"
    assert "skill-creator" not in run.seen
    assert "customize-opencode" not in run.seen
