"""Plugin discovery and name precedence. The expected values are those of the real clients."""

import json

import pytest
import testutils


def write_json(path, value):
    testutils.write_file(path, json.dumps(value))


@pytest.fixture
def plugin_root(user_home):
    root = user_home / ".claude/plugins/cache/shop/kit/1"
    for path in ("skills/a", "skills/b", "skills/drafts/c", "skills/a/inner", "extra/d"):
        testutils.write_skill(root, path.rpartition("/")[2], directory_name=path)
    return root


@pytest.fixture
def install_plugin(user_home):
    def install(root, **fields):
        plugins = {"kit@shop": [{"installPath": str(root), **fields}]}
        write_json(user_home / ".claude/plugins/installed_plugins.json", {"plugins": plugins})
        write_json(user_home / ".claude/settings.json", {"enabledPlugins": {"kit@shop": True}})

    return install


@pytest.mark.parametrize("entry_location", ["install record", "marketplace"])
@pytest.mark.parametrize(
    ("source", "entry_skills", "manifest_skills", "expected"),
    [
        ("./kit", None, None, "ab"),
        ("./kit", None, "./extra", "abd"),
        ("./kit", None, ["./skills/drafts/c"], "abc"),
        ("./kit", ["./skills/a"], None, "ab"),
        ("./kit", ["./extra/d"], None, "abd"),
        ("./", ["./skills/a"], None, "a"),
        ("./", "./extra", None, "d"),
        ("./", ["./missing", "../..", 7], None, "ab"),
    ],
)
def test_a_plugin_selects_its_skills(
    library,
    user_home,
    plugin_root,
    install_plugin,
    entry_location,
    source,
    entry_skills,
    manifest_skills,
    expected,
):
    write_json(plugin_root / ".claude-plugin/plugin.json", {"skills": manifest_skills})
    if entry_location == "marketplace":
        entry = {"name": "kit", "source": source, "skills": entry_skills}
        path = user_home / ".claude/plugins/marketplaces/shop/.claude-plugin/marketplace.json"
        write_json(path, {"plugins": [entry]})
        install_plugin(plugin_root)
    else:
        declarations = {"relativeSource": source, "skills": entry_skills}
        install_plugin(plugin_root, entryDeclarations=declarations)
    assert library.refresh().list_names() == list(expected)


def test_a_plugin_may_be_one_skill_file(library, tmp_path, install_plugin):
    root = testutils.write_file(tmp_path / "1.0.0/SKILL.md", "Counts crates.").parent
    testutils.write_skill(root, "example")
    install_plugin(root)
    assert library.refresh().list_names() == ["kit"]


def test_the_last_settings_scope_enables_a_plugin(
    library, user_home, project, plugin_root, install_plugin
):
    install_plugin(plugin_root)
    for path, enabled_plugins, expected in [
        (user_home / ".claude/settings.json", {}, []),
        (project / ".claude/settings.json", {"kit@shop": True}, ["a", "b"]),
        (project / ".claude/settings.local.json", {"kit@shop": False}, []),
    ]:
        write_json(path, {"enabledPlugins": enabled_plugins})
        assert library.refresh().list_names() == expected


def test_the_prefix_is_the_manifest_name(library, user_home, plugin_root, install_plugin):
    write_json(plugin_root / ".claude-plugin/plugin.json", {"name": "own"})
    install_plugin(plugin_root)
    local_root = user_home / ".claude/skills/directory"
    write_json(local_root / ".claude-plugin/plugin.json", {"name": "suite"})
    local_skill = testutils.write_skill(local_root / "skills", "a", "Another.")
    library.refresh()
    assert library.get("own:a", "claude-code").directory == str(plugin_root / "skills/a")
    assert library.get("suite:a", "claude-code").directory == str(local_skill)
    assert library.get("kit:a", "claude-code") is None


def test_codex_prefixes_a_plugin_in_a_skills_directory(library, user_home):
    root = user_home / ".agents/skills/directory"
    write_json(root / ".codex-plugin/plugin.json", {"name": "suite"})
    testutils.write_skill(root / "skills", "a", "Prefixed.")
    testutils.write_skill(root.parent, "a", "Plain.", directory_name="plain")
    assert library.refresh().get("suite:a", "codex").description == "Prefixed."
    assert library.get("a", "codex").description == "Plain."


def test_codex_loads_the_declared_skills_of_the_highest_version(library, user_home):
    testutils.write_file(user_home / ".codex/config.toml", '[plugins."kit@shop"]\nenabled = true')
    for version in ("1.10.0", "1.10.0-rc1", "1.9.0"):
        root = user_home / ".codex/plugins/cache/shop/kit" / version
        write_json(root / ".codex-plugin/plugin.json", {"name": "own", "skills": "./chosen"})
        testutils.write_skill(root / "chosen", "a", f"Version {version}")
        testutils.write_skill(root / "skills", "b")
    assert library.refresh().list_names() == ["a"]
    assert library.get("own:a", "codex").description == "Version 1.10.0"


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (["!{parent}/*"], []),
        (["!{parent}/"], ["a"]),
        (["!{parent}/*", "{project}/*"], ["a"]),
        (["{parent}/*", "!{project}/"], []),
        (["!{project}-other/*"], ["a"]),
    ],
)
def test_gemini_extension_overrides(library, user_home, project, tmp_path, overrides, expected):
    extensions, source = user_home / ".gemini/extensions", tmp_path / "source"
    testutils.write_skill(source / "skills", "a")
    write_json(source / "gemini-extension.json", {"name": "own"})
    link = {"type": "link", "source": str(source)}
    write_json(extensions / "kit/.gemini-extension-install.json", link)
    rules = [rule.format(parent=project.parent, project=project) for rule in overrides]
    write_json(extensions / "extension-enablement.json", {"own": {"overrides": rules}})
    assert library.refresh().list_names() == expected


@pytest.mark.parametrize(
    ("harness", "expected"),
    [
        ("claude-code", "user/.claude"),
        ("gemini-cli", "project/.gemini"),
        ("codex", "user/.agents"),
        (None, "project/.claude"),
    ],
)
def test_each_harness_has_its_own_precedence(library, tmp_path, harness, expected):
    for scope in ("project/.claude", "project/.gemini", "user/.agents", "user/.claude"):
        testutils.write_skill(tmp_path / scope / "skills", "deploy", scope)
    assert library.refresh().get("deploy", harness).description == expected


def test_claude_code_matches_the_directory_name_first(library, user_home, project):
    testutils.write_skill(user_home / ".claude/skills", "deploy", directory_name="release")
    testutils.write_skill(project / ".claude/skills", "ship", directory_name="deploy")
    assert library.refresh().get("deploy", "claude-code").name == "ship"
