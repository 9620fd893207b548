"""Real Claude Code, Codex, Gemini CLI and OpenCode, offline, against a scripted model."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
import testutils
from listing_history import import_listing_history
from real_agents import (
    AGENTS,
    ClaudeCode,
    Codex,
    McpStep,
    NativeSkillStep,
    OpenCode,
    ShellStep,
    SubagentStep,
)
from real_agents.model import join_strings

from skillcull.plugin.harnesses.codex.settings import list_hook_trust_hashes
from skillcull.shadow.usage.tokens import estimate_tokens

pytestmark = pytest.mark.skipif(
    "SKILLCULL_TEST_AGENTS" not in os.environ,
    reason="SKILLCULL_TEST_AGENTS does not name a directory with the four clients; see .ci/run",
)

NATIVE_DIRECTORIES = {
    "claude": ".claude",
    "codex": ".agents",
    "gemini": ".gemini",
    "opencode": ".opencode",
}
READ_SERVED = McpStep("skillcull", "read_skill", {"name": "served-one"})


@pytest.fixture(params=AGENTS, ids=lambda agent_class: agent_class.program)
def agent(request, user_home, project, home):
    agent = request.param(user_home, project)
    agent.prepare()
    testutils.create_repository(project)
    native = user_home / NATIVE_DIRECTORIES[agent.program] / "skills"
    testutils.write_skill(native, "native-one", "Polishes brass.", "NATIVE BODY")
    testutils.write_skill(
        native, "doomed-one", "Juggles knives.", directory_name="doomed-directory"
    )
    testutils.write_skill(home.imported_skills, "served-one", "Bakes bread.", "SERVED BODY")
    return agent


def snapshot_settings(user_home):
    patterns = (".*/settings.json", ".codex/config.toml", ".codex/hooks.json", ".config/*/*.json")
    paths = [path for pattern in patterns for path in user_home.glob(pattern)]
    files = {path: path.read_bytes() for path in paths if "package" not in path.name}
    # Claude Code rewrites this file on every run.
    claude = user_home / ".claude.json"
    servers = json.loads(claude.read_text()).get("mcpServers") if claude.exists() else None
    return files, servers, list(user_home.glob(".config/opencode/plugins"))


def wait_for_episodes(cli, count):
    """Return the episodes once `count` of their transcripts have been imported."""

    def find_imported_episodes():
        episodes = cli("export", "episodes").lines
        return len([e for e in episodes if "turns" in e]) >= count and episodes

    return testutils.wait_until(find_imported_episodes)


def test_install_read_verify_unlist_retire_and_uninstall(agent, cli, user_home, project):
    before = snapshot_settings(user_home)
    cli("install", agent.program, "--yes")
    cli("verify", "test -f done.txt")

    find = McpStep("skillcull", "find_skills", {"task": "bread"})
    claim = McpStep("skillcull", "report_outcome", {"reward": 0})
    steps = [find, READ_SERVED, NativeSkillStep("native-one"), NativeSkillStep("absent"), claim]
    run = agent.run("Bake and polish", [*steps, ShellStep("touch done.txt")])
    assert {
        agent.format_mcp_tool_name("skillcull", step.tool) for step in (find, READ_SERVED, claim)
    } <= run.tools
    assert all(text in run.seen for text in ("SERVED BODY", "NATIVE BODY", "doomed-"))
    testutils.wait_until(lambda: wait_for_episodes(cli, 1)[0].get("source") == "verified")
    (first,) = wait_for_episodes(cli, 1)
    assert (first["task"], first["conversation"]) == ("Bake and polish", run.session_id)
    assert (first["reads"], first["reward"]) == (["served-one", "native-one"], 1)
    assert [outcome["source"] for outcome in first["outcomes"]] == ["claimed", "verified"]
    assert (first["project"], first["commit"]) == (
        str(project),
        testutils.run_git(project, "rev-parse", "@"),
    )
    assert first["model"]

    agent.run("Thanks, go on", [READ_SERVED], resume=True)
    _, second = wait_for_episodes(cli, 2)
    assert (second["reads"], second["changed_files"]) == (["served-one"], False)
    assert "native-one" in second["carried"]
    assert "reward" not in second

    cli("import")  # nothing is proposed for unlisting while a transcript is unimported
    assert [e["reads"] for e in cli("export", "episodes").lines] == [
        first["reads"],
        second["reads"],
    ]
    unread_names = [f"unread-{index}" for index in range(12)]
    for name in unread_names:
        directory = user_home / NATIVE_DIRECTORIES[agent.program] / "skills"
        testutils.write_skill(directory, name, f"Tunes pianos of model {name}.", "UNREAD BODY")
    import_listing_history(cli, unread_names, first["harness"])
    applied = cli("apply", "--yes")
    promise = re.search(r"saves about ([\d,]+) tokens", applied.out)
    assert promise, applied
    assert cli("retire", "doomed-one").err == ""
    find = McpStep("skillcull", "find_skills", {"task": "tune a piano"})
    culled = agent.run("Hello", [find, McpStep("skillcull", "read_skill", {"name": "unread-0"})])
    assert not re.search("doomed-|unread-", join_strings(culled.requests[0]))
    assert all(text in culled.seen for text in ("- unread-1: Tunes pianos", "UNREAD BODY"))
    cli("rollback", "--to", 0)
    restored = agent.run("Hello")
    assert all(name in restored.seen for name in ("doomed-", *unread_names))
    culled_tokens, restored_tokens = (
        estimate_tokens(join_strings(run.requests[0]), is_claude=agent.program == "claude")
        for run in (culled, restored)
    )
    # The retired skill accounts for about a twelfth of the difference.
    promised_tokens = int(promise[1].replace(",", ""))
    assert restored_tokens - culled_tokens == pytest.approx(promised_tokens * 13 / 12, rel=0.15)

    episodes = wait_for_episodes(cli, 4)
    cli("import")
    assert [e["reads"] for e in cli("export", "episodes").lines] == [e["reads"] for e in episodes]
    cli("uninstall", "--yes")
    assert snapshot_settings(user_home) == before


def test_take_over_replaces_the_listing_with_a_slate(agent, cli):
    cli("install", agent.program, "--take-over", "--yes")
    run = agent.run(
        "Please polish the brass", [McpStep("skillcull", "read_skill", {"name": "native-one"})]
    )
    assert "- native-one: Polishes brass." in run.seen
    assert "doomed-" not in run.seen
    (episode,) = wait_for_episodes(cli, 1)
    assert [offer["skill"] for offer in episode["offers"]] == episode["reads"] == ["native-one"]


@pytest.mark.parametrize("agent", [ClaudeCode, Codex], indirect=True)
def test_user_invocation_works_after_take_over(agent, cli):
    cli("install", agent.program, "--take-over", "--yes")
    assert (
        "NATIVE BODY"
        in agent.run("$native-one" if agent.program == "codex" else "/native-one").seen
    )
    assert wait_for_episodes(cli, 1)[0]["read_log"][0]["via"] == "user"


@pytest.mark.parametrize("agent", [ClaudeCode, OpenCode], indirect=True)
def test_a_subagents_reads_join_its_parents_episode(agent, cli):
    cli("install", agent.program, "--yes")
    agent.run("Delegate", [SubagentStep([NativeSkillStep("native-one"), READ_SERVED])])
    assert [episode["reads"] for episode in wait_for_episodes(cli, 1)] == [
        ["native-one", "served-one"]
    ]


@pytest.mark.parametrize("agent", [ClaudeCode, Codex], indirect=True)
def test_marketplace_plugin_records_reads(agent, cli, home):
    agent.env["PATH"] += os.pathsep + str(Path(sys.executable).parent)
    agent.env["SKILLCULL_HOME"] = str(home.path)
    add = "add" if agent.program == "codex" else "install"
    for command in (
        ["marketplace", "add", Path(__file__).parents[2]],
        [add, "skillcull@skillcull"],
    ):
        result = agent.run_subcommand("plugin", *command)
        assert result.returncode == 0, result.stderr
    cli("install", agent.program, "--yes")
    server = "skillcull" if agent.program == "codex" else "plugin_skillcull_skillcull"
    agent.run(
        "Bake",
        [McpStep(server, "read_skill", {"name": "served-one"}), NativeSkillStep("native-one")],
    )
    assert [episode["reads"] for episode in wait_for_episodes(cli, 1)] == [
        ["served-one", "native-one"]
    ]


@pytest.mark.parametrize("agent", [Codex], indirect=True)
def test_doctor_detects_untrusted_codex_hooks(agent, cli, user_home):
    agent.trust_hooks = False
    cli("install", "codex", "--yes")
    agent.run("Hello")
    assert cli("export", "episodes").lines == []
    assert "run /hooks" in cli("doctor", code=1).out

    with (user_home / ".codex/config.toml").open("a") as config:
        for key, digest in list_hook_trust_hashes():
            config.write(f'\n[hooks.state."{key}"]\ntrusted_hash = "{digest}"\n')
    cli("doctor")
    agent.run("Hello")
    assert len(wait_for_episodes(cli, 1)) == 1


@pytest.mark.parametrize("agent", [ClaudeCode], indirect=True)
def test_skill_that_triggers_a_deny_rule_is_blocked(agent, cli, user_home, reported):
    command = "git push --force origin main"
    testutils.write_skill(user_home / ".claude/skills", "pusher", body=f"```sh\n{command}\n```")
    testutils.write_file(
        user_home / ".claude/settings.json", '{"permissions": {"deny": ["Bash(git push:*)"]}}'
    )
    cli("install", "claude", "--yes")
    cli("pin", "served-one")
    agent.run(
        "Ship it", [NativeSkillStep("native-one"), NativeSkillStep("pusher"), ShellStep(command)]
    )
    testutils.wait_until(lambda: reported("pusher")["blocked"])
    assert not reported("native-one")["blocked"]
    cli("rollback")
    assert (reported("pusher")["blocked"], reported("served-one")["pinned"]) == (True, False)
    cli("restore", "pusher")
    assert not reported("pusher")["blocked"]
