"""The forge cycle, with a scripted teacher and a scripted agent on real containers."""

import json
import os
import sys

import pytest
from containers import make_task, needs_docker, serve_scripted_model
from mcp_clients import connect_client
from real_agents import ClaudeCode
from real_agents.isolation import run_isolated
from testutils import simulate_episodes, write_file, write_jsonl

from skillcull.plugin.common.caller import CONVERSATION_KEY
from skillcull.shadow.forge.gates import SkillTexts, check_static_gates
from skillcull.shadow.forge.teacher import parse_draft

STALE_SKILL = """\
---
name: ship
description: Ship a build to staging.
allowed-tools: Bash(make:*) Read
---
Mark the build as shipped.
Run: touch --shipped done
"""
FIXED_SKILL = STALE_SKILL.replace("--shipped ", "")
AGENT_COMMAND = 'sed -n "s/^Run: //p" "$SKILLS_DIR"/*/SKILL.md | sh 2>&1'


@pytest.fixture
def stale_skill_path(cli, skills, tmp_path):
    """A skill file with a BOM and CRLF, and episodes in which it hurts."""
    path = write_file(
        skills / "ship/SKILL.md", STALE_SKILL.replace("\n", "\r\n").encode("utf-8-sig")
    )
    episodes = simulate_episodes("ship", 200, 0.1, 0.6, task="Ship it, with password=hunter2")
    cli("import", write_jsonl(tmp_path / "log.jsonl", episodes))
    return path


@pytest.fixture
def run_forge(cli, stale_skill_path, tmp_path):
    for index in range(5):
        make_task(tmp_path / f"tasks/t{index}", f"Ship build {index}", "test -f done", "touch done")
    requests = []

    def run_command(rewrite, *options, code=0):
        def build_reply(request):
            requests.append(request)
            return {"role": "assistant", "content": json.dumps({"skill_md": rewrite})}

        with serve_scripted_model(build_reply) as url:
            teacher = ("--teacher", url, "--teacher-model", "scripted")
            agent = ("--tasks", tmp_path / "tasks", "--agent-command", AGENT_COMMAND)
            return cli("forge", *teacher, *agent, *options, code=code)

    run_command.requests = requests
    return run_command


@needs_docker
@pytest.mark.anyio
async def test_stale_skill_is_rewritten_put_on_trial_and_replaced(
    run_forge, cli, stale_skill_path, reported, tmp_path
):
    original = stale_skill_path.read_bytes()
    output = run_forge(FIXED_SKILL).out
    assert "+Run: touch done" in output
    assert "waits for review" in output
    assert "hunter2" not in json.dumps(run_forge.requests)
    assert "tools" not in run_forge.requests[0]
    assert "1 of 1 rewrites accepted" in run_forge(FIXED_SKILL, "--yes").out
    assert len(run_forge.requests) == 1

    (child,) = [skill for skill in cli("report", "--json").json["skills"] if skill["parent"]]
    assert (child["state"], child["reads"], child["fitness"]) == ("trial", 0, 0.5)
    assert stale_skill_path.read_bytes() == original
    async with connect_client() as agent:
        slates = [
            await agent.find_skills("staging", meta={CONVERSATION_KEY: str(n)}) for n in range(20)
        ]
        assert {tuple(slate) for slate in slates} == {("ship",), (child["name"],)}
        assert await agent.read_skill(child["name"]) == FIXED_SKILL
    cli("report", "--html", tmp_path / "report.html")
    assert "+Run: touch done" in (tmp_path / "report.html").read_text()

    cli(
        "canary",
        "run",
        child["name"],
        "--tasks",
        tmp_path / "tasks",
        "--agent-command",
        AGENT_COMMAND,
    )
    (proposal,) = cli("report", "--json").json["proposals"]
    assert (proposal["action"], proposal["skill"]) == ("promote", child["name"])
    cli("apply", "--yes")
    assert stale_skill_path.read_text() == FIXED_SKILL
    assert (reported("ship")["state"], reported("ship")["verdict"]) == ("active", "undecided")
    cli("rollback")
    assert stale_skill_path.read_bytes() == original

    cli("apply", "--yes")
    stale_skill_path.write_text(FIXED_SKILL + "My own note.\n")
    assert "edited after the rewrite" in cli("rollback").err
    assert "My own note" in stale_skill_path.read_text()


@needs_docker
@pytest.mark.parametrize(
    ("rewrite", "gate"),
    [
        (FIXED_SKILL.replace("touch", "sudo touch"), "permissions"),
        (STALE_SKILL.replace("--shipped", "--sent"), "canary"),
    ],
    ids=["adds sudo", "no lift"],
)
def test_rejected_rewrite_is_counted_by_gate(run_forge, cli, stale_skill_path, rewrite, gate):
    assert f"rejected at {gate}" in run_forge(rewrite, "--yes").out
    report = cli("report", "--json").json
    assert [proposal["action"] for proposal in report["proposals"]] == ["retire"]
    assert report["teachers"] == [
        {"name": "scripted", "written": 1, "accepted": 0, "rejected_at": {gate: 1}}
    ]


@needs_docker
def test_interrupted_cycle_resumes_without_repeating_requests(run_forge, cli, monkeypatch):
    def interrupt_fourth_run(line):
        if line.startswith("[4/"):
            raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr("skillcull.cli.rendering.canary.print_stderr", interrupt_fourth_run)
        run_forge(FIXED_SKILL, code=130)
    result = run_forge(FIXED_SKILL, "--yes")
    assert "4 are already done" in result.err
    assert "on trial" in result.out
    assert len(run_forge.requests) == 1


def test_cycle_without_a_teacher_only_classifies_failures(cli, stale_skill_path):
    output = cli("forge").out
    assert "ship: It lowers success" in output
    assert "nothing was rewritten" in output


@pytest.mark.parametrize(
    ("old", "new", "contract", "gate"),
    [
        ("--shipped ", "", "bins: [touch]", None),
        ("", "", None, "schema"),
        ("name: ship", "name: sail", None, "schema"),
        ("--shipped ", "", "bins: {touch: newest}", "schema"),
        ("Ship a build to staging.", "Write poems about autumn.", None, "intent"),
        ("Bash(make:*)", "Bash", None, "permissions"),
        ("allowed-tools", "hooks: x\nallowed-tools", None, "permissions"),
        ("done", "done; open https://example.invalid", None, "permissions"),
        ("--shipped ", "", "permissions: [network]", "permissions"),
        ("--shipped ", "\u202e", None, "lint"),
    ],
)
def test_static_gates(old, new, contract, gate):
    failure = check_static_gates(
        SkillTexts(STALE_SKILL, None), SkillTexts(STALE_SKILL.replace(old, new), contract)
    )
    assert (failure and failure.gate) == gate


@pytest.mark.parametrize(
    "reply",
    [
        FIXED_SKILL,
        f"```markdown\n{FIXED_SKILL}```",
        f"Here:\n```json\n{json.dumps({'skill_md': FIXED_SKILL})}\n```\nDone!",
    ],
)
def test_parse_draft_accepts_raw_fenced_and_json_replies(reply):
    assert parse_draft(reply) == (FIXED_SKILL, None)


@pytest.mark.skipif(
    "SKILLCULL_TEST_AGENTS" not in os.environ, reason="needs Claude Code; see .ci/run"
)
def test_real_claude_code_teacher_has_no_tools(user_home, project):
    claude = ClaudeCode(user_home, project)
    claude.prepare()
    import_statement = "from skillcull.shadow.forge.teacher import create_teacher"
    request = "create_teacher('claude', None, None).request_completion('RULES', 'DATA')"
    script = f"{import_statement}; print({request})"
    result = run_isolated([sys.executable, "-c", script], cwd=project, env=claude.env)
    assert (result.returncode, result.tools) == (0, set()), result.stderr
    assert "A scripted conversation" in result.stdout
