"""Skills that the user disabled, through a real MCP client and the prompt hook."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import testutils
from mcp.extensions.skills.client import SkillsClient
from mcp.shared.exceptions import MCPError
from mcp_clients import connect_client
from mcp_types import Implementation
from real_agents import ClaudeCode, Codex, GeminiCli, OpenCode

from skillcull.core.config.home import Home
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.plugin.harnesses.native_listings import load_native_listings

pytestmark = pytest.mark.anyio

TASK = "count the orchard crates"
CLAUDE = "user/.claude/settings.json"
CODEX = "user/.codex/config.toml"
GEMINI = "user/.gemini/settings.json"
OPENCODE = "user/.config/opencode/opencode.json"
DIRECTORIES = {
    "claude-code": ".claude",
    "codex": ".codex",
    "gemini-cli": ".gemini",
    "opencode": ".opencode",
}
# Each case disables `pears` and leaves `figs` enabled.
CASES = [
    ("claude-code", {CLAUDE: {"skillOverrides": {"pears": "off", "figs": "name-only"}}}),
    (
        "claude-code",
        {
            CLAUDE: {"skillOverrides": {"figs": "off"}},
            "project/.claude/settings.json": {"skillOverrides": {"pears": "off"}},
            "project/.claude/settings.local.json": {"skillOverrides": {"figs": "on"}},
        },
    ),
    ("claude-code", {CLAUDE: {"permissions": {"deny": ["Skill(pears *)", "Skill(fi*)"]}}}),
    ("claude-code", {CLAUDE: {"permissions": {"deny": ["Skill(/pears)", "Bash(figs)"]}}}),
    ("codex", {CODEX: '[[skills.config]]\nname = "pears"\nenabled = false'}),
    (
        "codex",
        {
            CODEX: 'skills.config = [{path = "~/.codex/skills/pears/SKILL.md", enabled = false},'
            '{name = "figs", enabled = false}, {path = "skills/figs/SKILL.md", enabled = true}]'
        },
    ),
    (
        "gemini-cli",
        {
            GEMINI: '{"skills": {"disabled": ["PEARS"]} // why\n}',
            "project/.gemini/settings.json": {"skills": {"disabled": []}},
        },
    ),
    ("opencode", {OPENCODE + "c": '{/* why */ "permission": {"skill": {"p?a*": "deny",}}}'}),
    (
        "opencode",
        {
            OPENCODE: {"permission": {"skill": "deny"}},
            "project/opencode.json": {"permission": {"skill": {"*": "deny", "figs": "ask"}}},
        },
    ),
]


def connect_as(harness):
    return connect_client(client_info=Implementation(name=harness, version="1"))


def create_skills(directory, *names):
    return [
        testutils.write_skill(directory, name, f"Counts orchard crates of {name}.")
        for name in names
    ]


async def find_names(harness):
    async with connect_as(harness) as agent:
        return sorted(await agent.find_skills(TASK, limit=50))


@pytest.fixture
def write_configs(tmp_path):
    def write(configs):
        for path, config in configs.items():
            testutils.write_file(
                tmp_path / path, config if isinstance(config, str) else json.dumps(config)
            )

    return write


@pytest.mark.parametrize(("harness", "configs"), CASES)
async def test_a_disabled_skill_is_not_served(user_home, write_configs, harness, configs):
    create_skills(user_home / DIRECTORIES[harness] / "skills", "pears", "figs")
    write_configs(configs)
    assert await find_names("another-client") == ["figs"]
    async with connect_as(harness) as agent:
        assert await agent.find_skills(TASK) == ["figs"]
        assert "disabled" in await agent.read_skill("pears", fails=True)
        assert "- pears" not in await agent.read_skill("pear", fails=True)
        listing = await SkillsClient(agent.client).list_skills()
        assert [entry.uri for entry in listing.skills] == ["skill://figs/SKILL.md"]
        with pytest.raises(MCPError, match="disabled"):
            await agent.client.read_resource("skill://pears/SKILL.md")


@pytest.mark.parametrize(("harness", "configs"), CASES)
async def test_take_over_keeps_the_users_rules(cli, user_home, write_configs, harness, configs):
    create_skills(user_home / DIRECTORIES[harness] / "skills", "pears", "figs")
    write_configs(configs)
    cli("install", harness, "--take-over", "--yes")
    assert await find_names(harness) == ["figs"]


@pytest.mark.parametrize("harness", DIRECTORIES)
async def test_a_skill_hidden_for_a_live_test_is_served(cli, user_home, harness):
    create_skills(user_home / DIRECTORIES[harness] / "skills", "pears")
    cli("install", harness, "--yes")
    assert testutils.publish_decision("pears", p=0.999999) == []
    assert await find_names(harness) == await find_names("another-client") == ["pears"]


async def test_a_running_server_follows_changes(user_home, write_configs):
    create_skills(user_home / ".claude/skills", "pears")
    async with connect_as("claude-code") as agent:
        assert await agent.find_skills(TASK) == ["pears"]
        write_configs({CLAUDE: {"skillOverrides": {"pears": "user-invocable-only"}}})
        assert await agent.find_skills(TASK) == []
        assert "Step one." in await agent.read_skill("pears")
        write_configs({CLAUDE: "{ invalid"})
        assert await agent.find_skills(TASK) == ["pears"]


async def test_managed_settings_take_precedence(user_home, tmp_path, write_configs, monkeypatch):
    target = "skillcull.core.config.harness_paths.get_system_directory"
    monkeypatch.setattr(target, lambda harness: tmp_path / "etc" / harness)
    create_skills(user_home / ".claude/skills", "pears", "figs")
    managed = "etc/claude-code/managed-settings.d/10.json"
    write_configs({CLAUDE: {"skillOverrides": {"pears": "on"}}})
    write_configs({managed: {"skillOverrides": {"pears": "off"}}})
    assert await find_names("claude-code") == ["figs"]


async def test_conflicting_settings_across_harnesses(user_home, write_configs):
    create_skills(user_home / ".agents/skills", "pears", "figs")
    write_configs({GEMINI: {"skills": {"disabled": ["pears"]}}, OPENCODE: {"permission": "deny"}})
    assert await find_names("codex") == ["figs", "pears"]
    assert await find_names("gemini-cli") == await find_names("claude-code") == ["figs"]
    assert await find_names("opencode") == []


async def test_a_named_rule_covers_a_team_skill(home, write_configs):
    create_skills(home.team_skills / "key", "pears", "figs")
    write_configs({GEMINI: {"skills": {"enabled": False, "disabled": ["pears"]}}})
    assert await find_names("gemini-cli") == ["figs"]
    assert await find_names("codex") == ["figs", "pears"]


async def test_a_plugin_in_a_skills_directory(user_home, write_configs):
    root = user_home / ".claude/skills/kit"
    testutils.write_file(root / ".claude-plugin/plugin.json", '{"name": "suite"}')
    create_skills(root / "skills", "pears")
    create_skills(root / "drafts", "figs")
    assert await find_names("claude-code") == await find_names("codex") == ["pears"]
    write_configs({CLAUDE: {"enabledPlugins": {"suite@skills-dir": False}}})
    assert await find_names("claude-code") == await find_names("codex") == []
    assert await find_names("opencode") == ["figs", "pears"]


async def test_a_shadowed_skill_is_not_served(user_home, project):
    for directory in (user_home, project):
        testutils.write_skill(directory / ".claude/skills", "pears", TASK, f"From {directory.name}")
    async with connect_as("claude-code") as agent:
        (name,) = await agent.find_skills(TASK)
        assert "From user" in await agent.read_skill(name)
        assert "From user" in await agent.read_skill("pears")
        testutils.publish_decision(name, state="retired")
        await agent.wait_until_found(TASK, ["pears"])
        assert "From project" in await agent.read_skill("pears")


async def test_paths_do_not_hide_a_skill_from_a_harness_that_ignores_them(skills, project):
    testutils.write_skill(skills, "pears", TASK, header="paths: ['**/*.go']\n")
    testutils.write_file(project / "README.md", "")
    assert await find_names("codex") == ["pears"]
    assert await find_names("claude-code") == []


async def test_an_ambiguous_alias_lists_every_candidate(skills):
    for name in ("pears", "figs"):
        testutils.write_skill(skills / name, name, directory_name="gen_001")
    async with connect_client() as agent:
        reply = await agent.read_skill("gen_001", fails=True)
    assert reply.startswith("Several skills answer to 'gen_001'")
    assert re.findall(r"^- (\w+)", reply, re.MULTILINE) == ["figs", "pears"]


def test_the_prompt_hook_omits_a_disabled_skill(cli, user_home, project, write_configs):
    create_skills(user_home / ".claude/skills", "pears", "figs")
    write_configs({CLAUDE: {"skillOverrides": {"pears": "off"}}})
    cli("install", "claude", "--take-over", "--yes")
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "cwd": str(project)}
    event["prompt"] = "Count the orchard crates with the pears skill and the figs skill"
    command = [sys.executable, "-P", "-m", "skillcull.plugin.hooks", "claude-code"]
    output = subprocess.check_output(command, input=json.dumps(event), text=True)
    assert re.findall(r"- (\w+):", output) == ["figs"]


requires_clients = pytest.mark.skipif(
    "SKILLCULL_TEST_AGENTS" not in os.environ,
    reason="SKILLCULL_TEST_AGENTS does not name a directory with the four clients; see .ci/run",
)
CLIENTS = {"claude-code": ClaudeCode, "codex": Codex, "gemini-cli": GeminiCli, "opencode": OpenCode}
CLIENT_RULES = {
    "claude-code": {"project/.claude/settings.json": {"skillOverrides": {"pears": "off"}}},
    "codex": {},
    "gemini-cli": {"project/.gemini/settings.json": '{"skills": {"disabled": ["PEARS"]} /**/}'},
    "opencode": {"project/opencode.jsonc": '{"permission": {"skill": {"p?a*": "deny",}} /**/}'},
}


def add_plugin(client, harness, marketplace):
    """Install a plugin whose manifest has its own list of skills."""
    create_skills(marketplace / "kit/skills", "default")
    create_skills(marketplace / "kit/skills/drafts", "draft")
    create_skills(marketplace / "kit/extra", "declared")
    manifest = {"name": "kit", "version": "1.0.0", "skills": "./extra"}
    testutils.write_file(marketplace / "kit/.claude-plugin/plugin.json", json.dumps(manifest))
    entry = {"name": "kit", "source": "./kit"}
    catalog = {"name": "shop", "owner": {"name": "x"}, "plugins": [entry]}
    testutils.write_file(marketplace / ".claude-plugin/marketplace.json", json.dumps(catalog))
    assert client.run_subcommand("plugin", "marketplace", "add", marketplace).returncode == 0
    verb = "install" if harness == "claude-code" else "add"
    assert client.run_subcommand("plugin", verb, "kit@shop").returncode == 0


@requires_clients
@pytest.mark.parametrize("harness", CLIENTS)
async def test_the_slate_equals_the_real_clients_listing(
    user_home, project, tmp_path, write_configs, harness
):
    client = CLIENTS[harness](user_home, project)
    client.prepare()
    testutils.create_repository(project)
    skills_path = f"{DIRECTORIES[harness]}/skills"
    pears, _ = create_skills(user_home / skills_path, "pears", "figs")
    # OpenCode loads skills concurrently, so its choice for a contested name varies between runs.
    for directory in (project,) if harness == "opencode" else (user_home, project):
        testutils.write_skill(
            directory / skills_path, "both", f"Counts orchard crates of {directory.name}."
        )
    write_configs(CLIENT_RULES[harness])
    if harness == "codex":
        with (tmp_path / CODEX).open("a") as config:
            config.write(f'[[skills.config]]\npath = "{pears}/SKILL.md"\nenabled = false\n')
            config.write('[[skills.config]]\nname = "suite:plums"\nenabled = false\n')
        testutils.write_file(tmp_path / "clone/.codex-plugin/plugin.json", '{"name": "suite"}')
        create_skills(tmp_path / "clone/skills", "plums", "limes")
        (user_home / skills_path / "linked").symlink_to(tmp_path / "clone/skills")
    if harness == "gemini-cli":
        for name in ("active", "inactive"):
            root = user_home / ".gemini/extensions" / name
            create_skills(root / "skills", name)
            testutils.write_file(
                root / "gemini-extension.json", json.dumps({"name": name, "version": "1"})
            )
        assert (
            client.run_subcommand(
                "extensions", "disable", "inactive", "--scope=workspace"
            ).returncode
            == 0
        )
    elif harness == "opencode":
        create_skills(project / "more/nested", "configured")
        testutils.write_file(project / "opencode.json", '{"skills": {"paths": ["more"]}}')
    else:
        add_plugin(client, harness, tmp_path / "marketplace")
    pattern = re.compile(r"orchard crates of (\w+)")
    request_text = client.run("Hello").seen
    expected = set(pattern.findall(request_text))
    if harness == "codex":  # it lists paths without descriptions
        roots = dict(re.findall(r"- `(r\d+)` = `(.+)`", request_text))
        for root, path in re.findall(r"\(file: (r\d+)/(.+)\)", request_text):
            expected.update(pattern.findall(Path(roots[root], path).read_text()))
    assert "figs" in expected
    assert not {"pears", "plums"} & expected
    async with connect_as(harness) as agent:
        slate = await agent.call_tool("find_skills", task=TASK, limit=50)
    assert set(pattern.findall(slate)) == expected
    with SkillLibrary(Home.locate(), project) as library:
        listing = next(x for x in load_native_listings(library.refresh()) if x.harness == harness)
    entries = [entry for entry in listing.entries if entry.skill]
    assert len(entries) == len(expected)
    for entry, line in zip(entries, listing.render(entries, None).lines, strict=True):
        # Codex's path aliases vary, and Gemini CLI's line ends with the name in its tool.
        assert re.split(r"r\d+/|, '", line)[0] in request_text, entry
