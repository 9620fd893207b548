"""Placeholders and notes in a served skill's instructions."""

import json

import pytest
import testutils
from mcp.extensions.skills.client import SkillsClient
from mcp_clients import connect_client

from skillcull.plugin.common.caller import ToolCaller
from skillcull.plugin.common.variables import expand_variables

pytestmark = pytest.mark.anyio


async def test_a_claude_plugins_variables(user_home, project):
    root = user_home / ".claude/skills/kit"
    testutils.write_file(root / ".claude-plugin/plugin.json", '{"name": "suite"}')
    names = ("SKILL_DIR", "PLUGIN_ROOT", "PLUGIN_DATA", "PROJECT_DIR", "SESSION_ID")
    body = " ".join(f"${{CLAUDE_{name}}}" for name in names)
    directory = testutils.write_skill(root / "skills", "crates", body=body)
    testutils.write_file(directory / "run.sh", body)
    paths = f"{directory} {root} {user_home}/.claude/plugins/data/suite-skills-dir {project}"
    async with connect_client() as agent:
        assert f"{paths} abc" in await agent.read_skill("crates", meta={"sessionId": "abc"})
        assert await agent.read_skill("crates", file="run.sh") == body
        host = SkillsClient(agent.client)
        (entry,) = (await host.list_skills()).skills
        assert paths in (await host.read_file(entry)).text  # `read_file` verifies the digest


async def test_a_gemini_extensions_variables(user_home, project):
    root = user_home / ".gemini/extensions/kit"
    testutils.write_skill(
        root / "skills", "crates", body="${extensionPath}${/}run ${workspacePath} ${HOME}"
    )
    async with connect_client() as agent:
        assert f"{root}/run {project} ${{HOME}}" in await agent.read_skill("crates")


async def test_nothing_else_is_evaluated(skills, project, monkeypatch):
    monkeypatch.setenv("CLAUDE_PLUGIN_ROOT", "from-the-environment")
    body = "!`touch ran` ${CLAUDE_PLUGIN_ROOT} ${HOME} ${baseDir} ${extensionPath} $ARGUMENTS"
    directory = testutils.write_skill(skills / "a\\1 b", "crates", body=body + " {baseDir}")
    async with connect_client() as agent:
        reply = await agent.read_skill("crates")
    assert f"{body} {directory}" in reply
    assert "${CLAUDE_PLUGIN_ROOT} stands for" in reply
    assert "were not run" in reply
    assert not (project / "ran").exists()


def test_a_team_skill_gets_the_mirrors_path_and_never_the_servers(library, home, project):
    text = "${CLAUDE_PLUGIN_ROOT}/skills/crates/run.sh"
    directory = testutils.write_skill(home.team_skills / "key", "crates", body=text)
    skill = library.refresh().get("crates")
    assert expand_variables(text, skill, ToolCaller("c"), project).text == f"{directory}/run.sh"
    remote = expand_variables(text, skill, ToolCaller("c", member="dev"), project)
    assert remote.text == "${CLAUDE_SKILL_DIR}/run.sh"
    assert list(remote.unresolved) == ["${CLAUDE_SKILL_DIR}"]


async def test_only_a_hard_requirement_hides_a_skill(skills):
    installer = {"kind": "go", "package": "example.org/absent@latest", "bins": ["absent"]}
    for name, requires in {
        "installable": {"bins": ["sh", "absent"]},
        "alternatives": {"anyBins": ["missing", "absent"]},
        "hard": {"bins": ["missing", "absent"]},
    }.items():
        metadata = json.dumps({"openclaw": {"requires": requires, "install": [installer]}})
        testutils.write_skill(skills, name, "Counts crates.", header=f"metadata: {metadata}\n")
    testutils.write_file(
        testutils.write_skill(skills, "codex", "Counts crates.") / "agents/openai.yaml",
        "dependencies: {tools: [{type: cli, value: absent}]}",
    )
    async with connect_client() as agent:
        assert sorted(await agent.find_skills("count crates")) == [
            "alternatives",
            "codex",
            "installable",
        ]
        assert (await agent.read_skill("installable")).startswith(
            "[This skill uses absent, which is not installed. "
            "To install: go install example.org/absent@latest]\n"
        )
        assert "uses absent" in await agent.read_skill("codex")
