"""A user's read-only file is never replaced, and a writable one keeps its metadata."""

import json
import os

import pytest
import testutils

from skillcull.core.utils.user_files import ReadOnlyFileError, write_user_file

SETTINGS_FILES = {
    "claude-code": (".claude/settings.json", "{}"),
    "codex": (".codex/config.toml", 'model = "x"\n'),
    "gemini-cli": (".gemini/settings.json", "{}"),
    "opencode": (".config/opencode/opencode.json", "{}"),
    "cursor": (".cursor/hooks.json", "{}"),
}


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("harness", SETTINGS_FILES)
@pytest.mark.parametrize("protection", ["mode", "link to a file", "link into a directory"])
def test_install_changes_nothing_in_a_harness_with_a_read_only_file(
    cli, user_home, harness, protection
):
    relative_path, content = SETTINGS_FILES[harness]
    path = target = testutils.write_file(user_home / relative_path, content)
    if protection != "mode":
        target = testutils.write_file(user_home / "store" / path.name, content)
        path.unlink()
        path.symlink_to(target)
    (target.parent if protection == "link into a directory" else target).chmod(0o555)
    before = read_files(user_home)
    error = cli("install", harness, "--yes", code=1).err
    assert all(part in error for part in (str(path), "read-only", "Make it writable", "  Add "))
    assert read_files(user_home) == before


def test_install_accepts_a_read_only_file_that_has_the_settings(cli, user_home):
    path = testutils.write_file(user_home / ".gemini/settings.json", "{}")
    cli("install", "gemini", "--yes")
    content = path.read_text()
    cli("uninstall", "--yes")
    testutils.write_file(path, content).chmod(0o444)
    assert "nothing to change" in cli("install", "gemini", "--yes").out


def test_uninstall_lists_the_removals_and_succeeds_once_they_are_made(cli, user_home):
    path = testutils.write_file(user_home / ".gemini/settings.json", "{}")
    cli("install", "gemini", "--yes")
    installed = path.read_text()
    path.chmod(0o444)
    assert "Remove mcpServers.skillcull" in cli("uninstall", "--yes", code=1).err
    assert path.read_text() == installed
    path.unlink()
    testutils.write_file(path, "{}").chmod(0o444)
    assert "Uninstalled from Gemini" in cli("uninstall", "--yes").out


def test_a_block_reports_a_switch_that_it_cannot_set(cli, user_home):
    testutils.write_skill(user_home / ".claude/skills", "mail")
    cli("install", "claude", "--yes")
    path = user_home / ".claude/settings.json"
    path.chmod(0o444)
    error = cli("block", "mail").err
    assert all(
        part in error for part in ("read-only", 'skillOverrides.mail = "off"', "still lists")
    )
    assert "skillOverrides" not in path.read_text()
    path.chmod(0o644)
    cli("install", "claude", "--yes")
    assert json.loads(path.read_text())["skillOverrides"] == {"mail": "off"}


def test_a_live_test_does_not_relax_the_users_own_switch(cli, user_home):
    testutils.write_skill(user_home / ".claude/skills", "mail")
    path = testutils.write_file(
        user_home / ".claude/settings.json", '{"skillOverrides": {"mail": "off"}}'
    )
    cli("install", "claude", "--yes")
    testutils.publish_decision("mail", p=0.5)
    assert json.loads(path.read_text())["skillOverrides"] == {"mail": "off"}


def test_uninstall_leaves_no_dangling_link(cli, user_home):
    cli("install", "gemini", "--yes")
    path = user_home / ".gemini/settings.json"
    path.symlink_to(path.rename(user_home / "dotfile.json"))
    cli("uninstall", "--yes")
    assert path.is_symlink()
    assert json.loads(path.read_text()) == {}


@pytest.mark.parametrize("content", [b"", b"longer than before"])
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_write_preserves_links_mode_and_owner(tmp_path, link, content):
    target = testutils.write_file(tmp_path / "files/target", "before")
    if os.getuid() == 0:
        os.chown(target, 1234, 5678)
    target.chmod(0o664)
    link(target, path := target.with_name("link"))
    before = target.stat()
    write_user_file(path, content)
    after = target.stat()
    assert read_files(target.parent) == {target: content, path: content}
    assert (after.st_mode, after.st_uid, after.st_gid) == (0o100664, before.st_uid, before.st_gid)


def test_a_new_file_is_refused_in_a_read_only_directory(tmp_path):
    (directory := tmp_path / "store").mkdir(0o555)
    with pytest.raises(ReadOnlyFileError, match="read-only directory"):
        write_user_file(directory / "nested/new", b"")
    assert list(directory.iterdir()) == []
