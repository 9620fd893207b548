import json
import tomllib

import pytest
import testutils
from hypothesis import given
from hypothesis import strategies as st

from skillcull.plugin.agent_config.jsonc import JsonDocument

GEMINI, CODEX, CLAUDE = ".gemini/settings.json", ".codex/config.toml", ".claude/settings.json"
OPENCODE = ".config/opencode/opencode.jsonc"
GRACE_PERIOD_KEY = "mcp_optional_startup_grace_ms"
USER_HOOK = '{"hooks": [{"type": "command", "command": "mine"}]}'


def snapshot_files(directory):
    return {p: p.is_file() and (p.read_bytes(), p.stat().st_mode) for p in directory.rglob("*")}


@pytest.fixture
def native_skills(user_home):
    for directory in (".agents", ".claude"):
        testutils.write_skill(user_home / directory / "skills", "mail")


@pytest.mark.parametrize("mode", ["--native", "--take-over"])
@pytest.mark.parametrize(
    ("file", "content"),
    [
        (CLAUDE, "{}"),
        (
            CLAUDE,
            f'{{\n\t"hooks": {{"Stop": [{USER_HOOK}]}},\n\t"permissions": {{"deny": []}}\n}}',
        ),
        (CLAUDE, '{"skillOverrides": {"mail": "name-only"}}\n'),
        (GEMINI, '\ufeff{\r\n  // mine\r\n  "skills": {"enabled": true} /* café */\r\n}\r\n'),
        (OPENCODE, '{\n    "mcp": {\n    },\n    "permission": "ask", // careful\n}\n'),
        (OPENCODE, '{"permission": {"skill": {"*": "allow"}}}'),
        (CODEX, ""),
        (CODEX, '# mine\r\nmodel = "m"  # the best'),
        (
            CODEX,
            '[mcp_servers.a]\ncommand = "a"\n\n# next\n[skills]\ninclude_instructions = true\n',
        ),
        (CODEX, '[[skills.config]]\nname = "x"\nenabled = false\n\n[tui]\ntheme = "t"\n'),
        (CODEX, 'skills = {config = [{name = "x", enabled = false}]}\n'),
        (".cursor/hooks.json", '{"version": 1, "hooks": {}}'),
    ],
)
def test_uninstall_restores_every_byte(cli, user_home, native_skills, file, content, mode):
    path = testutils.write_file(user_home / file, content)
    before = snapshot_files(user_home)
    cli("install", mode, "--yes")
    installed = snapshot_files(user_home)
    assert installed != before
    assert all(word in path.read_text() for word in ("mine", "careful") if word in content)
    assert "+" not in cli("install").out
    assert snapshot_files(user_home) == installed
    testutils.publish_decision("mail", state="retired")
    cli("rollback")
    assert snapshot_files(user_home) == installed
    testutils.publish_decision("mail", blocked=True)
    cli("uninstall", "--yes")
    assert snapshot_files(user_home) == before


def test_uninstall_keeps_later_user_changes(cli, user_home):
    path = testutils.write_file(user_home / CLAUDE, "{}")
    cli("install", "--yes")
    settings = json.loads(path.read_text())
    settings["permissions"]["allow"].append("Bash")
    path.write_text(json.dumps(settings | {"theme": "dark"}, indent=4))
    cli("uninstall", "--yes")
    assert json.loads(path.read_text()) == {"permissions": {"allow": ["Bash"]}, "theme": "dark"}


def test_uninstall_keeps_appended_tables_and_comments(cli, user_home):
    path = testutils.write_file(user_home / CODEX, 'model = "m"\n')
    cli("install", "--take-over", "--yes")
    user_content = '\n# my theme\n[tui]\ntheme = "t"\n'
    path.write_text(path.read_text() + user_content)
    cli("uninstall", "--yes")
    assert path.read_text() == 'model = "m"\n' + user_content


@pytest.mark.parametrize("content", ['{"theme": ', "[]", '{"hooks": 3}', b"\xff\xfe{"])
def test_invalid_file_is_skipped_and_other_harnesses_are_installed(cli, user_home, content):
    path = testutils.write_file(user_home / CLAUDE, content)
    before = path.read_bytes()
    testutils.write_file(user_home / CODEX, "")
    assert str(path) in cli("install", "--yes", code=1).err
    assert path.read_bytes() == before
    assert not (user_home / ".claude.json").exists()
    assert "skillcull" in tomllib.loads((user_home / CODEX).read_text())["mcp_servers"]


def test_install_requires_confirmation(cli, user_home, monkeypatch):
    testutils.write_file(user_home / GEMINI, "{}")
    monkeypatch.setattr("typer.confirm", lambda *_, **__: False)
    assert "+ mcpServers.skillcull" in cli("install", code=1).out
    assert (user_home / GEMINI).read_text() == "{}"


def test_install_preserves_a_symlink(cli, user_home, tmp_path):
    target = testutils.write_file(tmp_path / "dotfiles/gemini.json", "{}")
    (user_home / ".gemini").mkdir()
    (user_home / GEMINI).symlink_to(target)
    cli("install", "--yes")
    assert (user_home / GEMINI).is_symlink()
    assert "skillcull" in target.read_text()


def test_other_clients_get_the_configuration(cli):
    assert cli("install").json["mcpServers"]["skillcull"]["args"][-1] == "serve"


def test_skill_that_cannot_be_hidden_is_reported(cli, user_home):
    testutils.write_skill(user_home / ".claude/skills", "mail")
    assert cli("block", "mail").err == ""
    (user_home / ".cursor").mkdir()
    assert cli("install", "--yes").err == "Cursor still lists mail: it has no switch to hide it.\n"


def test_retirement_in_another_project_stays_enforced(
    cli, user_home, project, monkeypatch, tmp_path
):
    path = testutils.write_file(user_home / CLAUDE, "{}")
    testutils.write_skill(project / ".claude/skills", "local")
    cli("install", "--yes")
    testutils.publish_decision("local", state="retired")
    monkeypatch.chdir(tmp_path)
    cli("install", "--yes")
    assert json.loads(path.read_text())["skillOverrides"] == {"local": "off"}
    cli("rollback")
    assert "skillOverrides" not in json.loads(path.read_text())


def test_doctor_reports_each_problem_with_its_fix(cli, user_home, home):
    path = testutils.write_file(user_home / CLAUDE, "{}")
    cli("report")
    assert "note  Claude Code: Not connected." in cli("doctor").out
    cli("install", "--yes")
    assert "No hook has fired yet" in cli("doctor").out
    path.write_text("// mine\n{}")
    out = cli("doctor", code=1).out
    assert "lacks the skillcull settings" in out
    assert "Remove the comments" in out
    home.ledger.write_bytes(b"nonsense" * 1000)
    assert "not a database" in cli("doctor", code=1).out


json_values = st.recursive(
    st.none() | st.integers() | st.text('a"/\\,}', max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab/*"), inner, max_size=3),
    max_leaves=8,
)


@given(
    st.dictionaries(st.text("ab"), json_values, max_size=3),
    st.sampled_from([None, 2, "\t"]),
    st.sampled_from(["\n", " // a, }\n", " /* ] */\r\n"]),
    st.permutations(["x", "y"]),
    json_values,
)
def test_removing_what_was_added_restores_json(data, indent, line_end, order, value):
    text = json.dumps(data, indent=indent).replace("\n", line_end)
    document = JsonDocument(text)
    for key in "xy":
        document.set_value([key], value)
    assert document.data == data | {"x": value, "y": value}
    for key in order:
        document.delete_value([key])
    assert document.text == text


@pytest.mark.parametrize(
    ("user_content", "expected_ms"), [("", 10_000), (f"{GRACE_PERIOD_KEY} = 0\n", 0)]
)
def test_codex_grace_period_is_set_unless_configured(cli, user_home, user_content, expected_ms):
    path = testutils.write_file(
        user_home / CODEX, f'#:schema s.json\n{user_content}[tui]\ntheme = "t"\n'
    )
    cli("install", "--yes")
    assert path.read_text().startswith(
        f"#:schema s.json\n{GRACE_PERIOD_KEY} = {expected_ms}\n[tui]"
    )
