import json
import shutil

import pytest
import testutils

from skillcull.core.library.skill_library import SkillLibrary


@pytest.mark.parametrize(
    "config_directory", [".agents", ".claude", ".codex", ".cursor", ".gemini", ".opencode"]
)
def test_project_and_home_directories_are_scanned(library, project, user_home, config_directory):
    testutils.write_skill(project / config_directory / "skills", "local")
    testutils.write_skill(user_home / config_directory / "skills/some/category", "nested")
    testutils.write_skill(user_home / ".config/opencode/skills", "configured")
    assert library.refresh().list_names() == ["configured", "local", "nested"]


def test_the_project_root_is_found_from_a_subdirectory(home, project):
    (project / ".git").mkdir()
    testutils.write_skill(project / ".claude/skills", "top")
    testutils.write_skill(project.parent / ".claude/skills", "outside")
    with SkillLibrary(home, project / "src/deep") as library:
        assert library.refresh().list_names() == ["top"]


def test_only_installed_and_enabled_plugins_are_scanned(library, user_home):
    cache = user_home / ".claude/plugins/cache/market"
    for path, name in [("on/2", "new"), ("on/1", "old"), ("off/1", "off"), ("far/1", "far")]:
        testutils.write_skill(cache / path / "skills", name)
    installed = {
        "on@market": [{"installPath": str(cache / "on/2")}],
        "off@market": [{"installPath": str(cache / "off/1")}],
        "far@market": [{"installPath": str(cache / "far/1"), "projectPath": "/elsewhere"}],
    }
    testutils.write_file(cache / "../../installed_plugins.json", json.dumps({"plugins": installed}))
    enabled = {"on@market": True, "off@market": False, "far@market": True}
    testutils.write_file(
        user_home / ".claude/settings.json", json.dumps({"enabledPlugins": enabled})
    )
    testutils.write_skill(user_home / ".codex/plugins/cache/market/kit/1.0/skills", "from-codex")
    testutils.write_file(user_home / ".codex/config.toml", '[plugins."kit@market"]\nenabled = true')
    testutils.write_skill(user_home / ".gemini/extensions/kit/skills", "from-gemini")
    assert library.refresh().list_names() == ["from-codex", "from-gemini", "new"]
    assert library.get("on:new").origin == "claude-code:on@market/skills/new"


def test_skillcull_skills_replaces_discovery(library, skills, user_home, monkeypatch):
    testutils.write_skill(user_home / ".claude/skills", "native")
    testutils.write_skill(skills, "chosen")
    monkeypatch.setenv("SKILLCULL_SKILLS", f"{skills}:/no/such/directory")
    assert library.refresh().list_names() == ["chosen"]
    (diagnostic,) = library.list_diagnostics()
    assert "/no/such/directory" in str(diagnostic)
    assert (diagnostic.code, diagnostic.is_skipped_file) == ("missing-root", False)


def test_links_and_copies_are_one_skill(library, user_home, tmp_path):
    source_directory = testutils.write_skill(tmp_path / "dotfiles", "mail")
    testutils.write_file(source_directory / "run.sh", "true")
    for harness in (".agents", ".claude", ".codex"):
        (user_home / harness / "skills").mkdir(parents=True)
    testutils.write_file(user_home / ".agents/skills/mail/other.txt", "")
    (user_home / ".agents/skills/mail/SKILL.md").symlink_to(source_directory / "SKILL.md")
    (user_home / ".claude/skills/mail").symlink_to(source_directory)
    (user_home / ".codex/skills/mail").symlink_to(source_directory)
    shutil.copytree(source_directory, user_home / ".gemini/skills/mail")
    (skill,) = library.refresh().list_skills()
    assert len(skill.locations) == 4
    assert library.list_diagnostics() == []


def test_symlink_cycles_broken_links_and_links_to_keys_are_skipped(library, skills, tmp_path):
    testutils.write_skill(skills, "good")
    (skills / "loop").symlink_to(skills)
    (skills / "broken").symlink_to(tmp_path / "gone")
    (skills / "escaping").mkdir()
    (skills / "escaping/SKILL.md").symlink_to(testutils.write_file(tmp_path / "id_rsa", "private"))
    assert library.refresh().list_names() == ["good"]
    assert [(item.code, item.path) for item in library.list_diagnostics()] == [
        ("unreadable-file", str(skills / "broken")),
        ("invalid-skill", str(skills / "escaping/SKILL.md")),
    ]


def test_a_name_conflict_gives_the_second_skill_a_stable_suffix(library, project, user_home):
    testutils.write_skill(user_home / ".claude/skills", "deploy", "From home.")
    testutils.write_skill(project / ".claude/skills", "deploy", "From the project.")
    first, renamed = library.refresh().list_skills()
    assert (first.name, first.description) == ("deploy", "From the project.")
    assert library.get(renamed.name).description == "From home."
    (diagnostic,) = library.list_diagnostics()
    assert renamed.name in str(diagnostic)
    assert (diagnostic.code, diagnostic.is_skipped_file) == ("name-conflict", False)

    testutils.write_skill(user_home / ".claude/skills", "deploy", "Edited.")
    assert library.refresh().get(renamed.name).description == "Edited."


def test_every_version_is_stored_with_its_files(library, skills):
    directory = testutils.write_skill(skills, "mail")
    testutils.write_file(directory / "scripts/run.sh", "one")
    first = library.refresh().get("mail").version
    testutils.write_file(directory / "scripts/run.sh", "two")
    second = library.refresh().get("mail").version
    shutil.rmtree(directory)
    assert library.refresh().list_names() == []
    contents = [
        library.store.read_version_files(version)["scripts/run.sh"] for version in (first, second)
    ]
    assert contents == [b"one", b"two"]


def test_caches_credentials_and_nested_skills_are_not_bundled(library, skills):
    directory = testutils.write_skill(skills, "outer")
    testutils.write_skill(directory, "inner")
    for path in (".env", ".env.example", "__pycache__/x.pyc", "node_modules/a/SKILL.md"):
        testutils.write_file(directory / path, "x")
    assert library.refresh().list_names() == ["inner", "outer"]
    assert library.get("outer").bundled_files == [".env.example"]


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("Could you please help me with merging these two PDF files?", "pdf"),
        ("请帮我把这周的邮件整理一下", "mail"),
        ("why does kubectl say CrashLoopBackOff", "pods"),
        ('NEAR("x" OR *) AND -pdf: ^"', "pdf"),
    ],
)
def test_search_accepts_whole_sentences(library, skills, task, expected):
    testutils.write_skill(skills, "pdf", "Merge and split PDFs.")
    testutils.write_skill(skills, "mail", "整理邮件并生成周报")
    testutils.write_skill(
        skills, "pods", "Debug a cluster.", body="On CrashLoopBackOff, read the logs."
    )
    assert next(library.refresh().search(task)).name == expected


def test_a_corrupt_index_is_rebuilt(home, project, skills):
    testutils.write_skill(skills, "mail")
    with SkillLibrary(home, project) as library:
        library.refresh()
    (index,) = home.indexes.iterdir()
    index.write_bytes(b"nonsense" * 1000)
    for _ in range(2):
        with SkillLibrary(home, project) as library:
            assert library.refresh().list_names() == ["mail"]
    assert index.read_bytes().startswith(b"SQLite")


def test_a_copied_index_drops_the_skills_of_other_projects(home, user_home, tmp_path):
    testutils.write_skill(user_home / ".claude/skills", "shared")
    for name in ("first", "second"):
        testutils.write_skill(tmp_path / name / ".claude/skills", name)
        with SkillLibrary(home, tmp_path / name) as library:
            assert library.list_names() == [name, "shared"]
