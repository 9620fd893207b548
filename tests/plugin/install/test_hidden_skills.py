"""`unlist` and `retire`, and the hide switches that they set."""

import json

import pytest
from testutils import write_file, write_jsonl, write_skill

from skillcull.contracts.probes.environment import AgentEnvironment
from skillcull.core.releases.release import Release, SkillStatus
from skillcull.plugin.common.hook_event import HookEvent
from skillcull.plugin.harnesses.visibility import is_connected
from skillcull.plugin.hooks.prompt_slate import offer_slate

CLAUDE, CODEX = ".claude/settings.json", ".codex/config.toml"
GEMINI, OPENCODE = ".gemini/settings.json", ".config/opencode/opencode.json"
CONTENTS = {
    CLAUDE: '{"skillOverrides": {"mail": "name-only"}}\r\n',
    CODEX: '# mine\nmodel = "m"\n',
    GEMINI: '{\n  // mine\n  "skills": {"disabled": ["other"]}\n}',
    OPENCODE: '{"permission": {"skill": "allow"}}',
}


@pytest.fixture
def read_settings(user_home):
    """Write two skills that all four agents list. Return a function that reads the settings."""
    for name, content in CONTENTS.items():
        write_file(user_home / name, content)
    write_skill(user_home / ".claude/skills", "mail", "Sends email newsletters to subscribers.")
    write_skill(user_home / ".claude/skills", "bread", "Bakes sourdough.")
    (user_home / ".agents").mkdir()
    (user_home / ".agents/skills").symlink_to(user_home / ".claude/skills")
    return lambda: {name: (user_home / name).read_bytes().decode() for name in CONTENTS}


def list_changed_files(settings):
    return [name for name, content in settings.items() if content != CONTENTS[name]]


def test_without_an_install_no_available_skill_becomes_unreachable(cli, read_settings, home):
    result = cli("unlist", "mail", "bread", "MAIL")
    assert result.out.splitlines() == [
        "mail: active -> active, unlisted",
        "bread: active -> active, unlisted",
        "Release 1 is in force.",
    ]
    assert [line.partition(", without")[0] for line in result.err.splitlines()] == [
        "Codex still lists bread, mail: run `skillcull install codex`",
        "Gemini CLI still lists bread, mail: run `skillcull install gemini-cli`",
    ]
    assert list_changed_files(read_settings()) == [CLAUDE, OPENCODE]
    assert not is_connected(home, "claude-code")
    cli("restore", "mail")
    cli("pin", "bread")
    assert read_settings() == CONTENTS

    assert cli("retire", "mail").err == ""
    assert list_changed_files(read_settings()) == [*CONTENTS]
    cli("rollback")
    assert read_settings() == CONTENTS
    assert list(home.installs.glob("*.json")) == []


def test_install_completes_an_unlisting_and_uninstall_is_final(cli, read_settings, home):
    cli("unlist", "mail")
    assert cli("install", "--yes").err == ""
    assert all("mail" in read_settings()[name] for name in (CODEX, GEMINI, OPENCODE))
    assert is_connected(home, "claude-code")
    cli("uninstall", "--yes")
    assert "Claude Code still lists bread, mail: run" in cli("retire", "bread").err
    assert read_settings() == CONTENTS


def test_an_invalid_name_or_status_publishes_nothing(cli, read_settings, home):
    cli("pin", "bread")
    release = home.release.read_text()
    assert "Did you mean mail" in cli("unlist", "mail", "maill", code=1).err
    for command in ("unlist", "retire"):
        assert "bread is pinned" in cli(command, "mail", "bread", code=1).err
    assert home.release.read_text() == release
    assert "unlisted" not in release  # an older member rejects the key
    cli("retire", "mail")
    assert "mail is retired" in cli("unlist", "mail", code=1).err


def test_unlisting_a_shadowed_skill_does_not_hide_the_listed_one(cli, user_home, project):
    write_skill(user_home / ".claude/skills", "mail", "Mine.")
    shadowed = write_skill(project / ".claude/skills", "mail", "The project's.")
    assert cli("unlist", shadowed).err == ""
    assert not (user_home / CLAUDE).exists()


def test_without_an_install_another_projects_skill_is_not_hidden(cli, user_home, project, tmp_path):
    settings = write_file(user_home / CLAUDE, "{}")
    for name in ("deploy", "lint"):
        write_skill(project / ".claude/skills", name)
    write_skill(tmp_path / "other/.claude/skills", "lint")
    conflict = write_skill(tmp_path / "other/.claude/skills", "deploy", "Another one.")
    episode = {"id": "e", "project": str(tmp_path / "other")}
    cli("import", write_jsonl(tmp_path / "log.jsonl", [episode]))
    assert f"its switch also hides {conflict}." in cli("retire", "deploy", "lint").err
    assert json.loads(settings.read_text()) == {"skillOverrides": {"lint": "off"}}


def test_a_plugin_skill_gets_the_command_that_hides_it(cli, user_home):
    root = user_home / ".claude/plugins/cache/market/office/1.0"
    write_skill(root / "skills", "mail")
    installed = {"plugins": {"office@market": [{"scope": "user", "installPath": str(root)}]}}
    write_file(user_home / ".claude/plugins/installed_plugins.json", json.dumps(installed))
    write_file(user_home / CLAUDE, '{"enabledPlugins": {"office@market": true}}')
    assert "`claude plugin disable office@market`" in cli("unlist", "mail").err


def test_prompt_hook_offers_an_unlisted_skill_only_by_name(
    cli, read_settings, home, project, monkeypatch
):
    # The timeout exits the process.
    monkeypatch.setattr("skillcull.plugin.hooks.prompt_slate._TIMEOUT_SECONDS", 3600)

    def get_slate(harness, prompt):
        event = HookEvent(kind="prompt", conversation="c", cwd=str(project), prompt=prompt)
        environment = AgentEnvironment.from_current_process(str(project), is_agent_process=True)
        return offer_slate(home, harness, event, "episode", environment) or ""

    task = "Send the email newsletter to our subscribers"
    cli("install", "codex", "claude", "--take-over", "--yes")
    assert "- mail:" in get_slate("codex", task)
    cli("unlist", "mail")
    assert "- mail:" not in get_slate("codex", task)
    assert "- mail:" in get_slate("codex", "$mail today")
    assert "- mail:" not in get_slate("claude-code", "/mail today")  # it expands the command


@pytest.mark.parametrize(
    ("team_fields", "expected"),
    [({"state": "stable"}, True), ({"pinned": True}, False), ({"p": 0.5}, False)],
)
def test_a_members_unlisting_yields_only_to_a_pin_or_a_test(team_fields, expected):
    own = Release(1, statuses=(SkillStatus("mail", "/a", "v1", unlisted=True),))
    team = Release(1, statuses=(SkillStatus("mail", "team:mail", "v1", **team_fields),))
    merged = Release.from_json(own.to_json()).merge_team_release(team)
    assert merged.resolve_status(own.statuses[0]).unlisted is expected
