import json

import pytest
import testutils

GITHUB_TOKEN = "ghp_" + "Zq7Lm2Rt9Vb4" * 3
DEPLOY_DESCRIPTION = (
    "Deploys the web service to the {} cluster, checks its health, rolls back failures"
)


def summarize_findings(result):
    return [(f["rule"], f["level"], f["skill"], f["line"]) for f in result.json["findings"]]


def test_clean_library_has_no_findings(skills, cli):
    testutils.write_skill(skills, "bread")
    assert cli("check", "--strict").out == "Checked 1 skill: 0 errors, 0 warnings.\n"


def test_warnings_fail_only_when_strict(project, cli):
    testutils.write_skill(project / ".claude/skills", "bread", body="See [rye](rye.md).")
    assert cli("check").out.startswith(".claude/skills/bread/SKILL.md:5: warning: rye.md does not")
    cli("check", "--strict", code=1)
    cli("check", "--strict", "--ignore", "dangling-reference")


@pytest.mark.parametrize("arguments", [["absent"], ["--ignore", "typos"], ["--json", "--sarif"]])
def test_usage_error_exits_with_2(arguments, cli):
    cli("check", *arguments, code=2)


@pytest.mark.parametrize("format_options", [[], ["--json"], ["--sarif"]])
def test_secret_is_located_but_never_printed(format_options, skills, cli):
    directory = testutils.write_skill(skills, "bread", body=f"[key]({GITHUB_TOKEN}.txt)")
    testutils.write_file(directory / "scripts/bake.sh", f"#!/bin/sh\nTOKEN={GITHUB_TOKEN}\n")
    result = cli("check", *format_options, code=1)
    assert "scripts/bake.sh" in result.out
    assert GITHUB_TOKEN[4:12] not in result.out + result.err


def test_file_arguments_select_their_skills_and_leave_no_index(project, skills, cli, home):
    testutils.write_skill(skills, "elsewhere", body=GITHUB_TOKEN)
    testutils.write_skill(project, "untouched", body=GITHUB_TOKEN)
    directory = testutils.write_skill(project, "bread")
    script = testutils.write_file(directory / "scripts/bake.sh", "bake")
    readme = testutils.write_file(project / "README.md", "Skills.")
    assert cli("check", "--json", script, directory / "SKILL.md", readme).json["skills"] == 1
    assert cli("check", "--json", readme).json == {"skills": 0, "findings": []}
    assert not home.indexes.exists()


def test_skipped_files_and_contested_names(skills, cli):
    testutils.write_file(skills / "blank/SKILL.md", "")
    testutils.write_skill(skills, "bread", "Bakes rye.", directory_name="one")
    testutils.write_skill(skills, "bread", "Bakes spelt.", directory_name="two")
    skipped, contested = cli("check", "--json", code=1).json["findings"]
    assert (skipped["rule"], skipped["file"]) == ("skipped-file", str(skills / "blank/SKILL.md"))
    assert (contested["rule"], contested["file"]) == ("contested-name", f"{skills}/two/SKILL.md")


def test_near_duplicates_are_found_but_not_siblings(skills, cli):
    testutils.write_skill(skills, "deploy-aws", DEPLOY_DESCRIPTION.format("AWS"))
    testutils.write_skill(skills, "deploy-azure", DEPLOY_DESCRIPTION.format("Azure"))
    assert summarize_findings(cli("check", "--json")) == []
    testutils.write_skill(skills, "ship", DEPLOY_DESCRIPTION.format("big Azure"))
    assert summarize_findings(cli("check", "--json")) == [("near-duplicate", "warning", "ship", 1)]


def test_invalid_and_failing_contracts_are_reported(skills, cli):
    testutils.write_file(
        testutils.write_skill(skills, "broken") / "contract.yaml", "env: [A]\nos: [amiga]\n"
    )
    testutils.write_file(
        testutils.write_skill(skills, "failing") / "contract.yaml", "files: [Cargo.toml]\n"
    )
    result = cli("check", "--json", code=1)
    assert summarize_findings(result) == [
        ("broken-contract", "error", "broken", 2),
        ("failing-contract", "warning", "failing", 1),
    ]
    assert result.json["findings"][0]["file"] == str(skills / "broken/contract.yaml")
    assert "Cargo.toml" in result.json["findings"][1]["message"]


def test_sarif_paths_are_relative_to_repository_root(project, cli, monkeypatch):
    (project / ".git").mkdir()
    monkeypatch.chdir(testutils.write_skill(project / "my skills", "bread", body="git\u200b push"))
    [run] = cli("check", "--sarif", ".").json["runs"]
    [result] = run["results"]
    assert result["ruleId"] in {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20skills/bread/SKILL.md"},
        "region": {"startLine": 5},
    }


def test_control_characters_in_directory_name_are_escaped(skills, cli):
    testutils.write_skill(skills, "bread", body="[rye](rye.md)", directory_name="[red]\x1b[2J\nx")
    finding, _totals = cli("check").out.splitlines()
    assert "[red]\ufffd[2J x" in finding


def test_skill_without_body_fails_when_strict(skills, cli):
    testutils.write_skill(skills, "bread", body="")
    result = cli("check", "--strict", "--json", code=1)
    assert summarize_findings(result) == [("empty-body", "warning", "bread", 4)]


def test_unmet_frontmatter_requirements_are_not_reported(skills, cli):
    header = "metadata: {openclaw: {requires: {bins: [absent-program]}}}\n"
    testutils.write_skill(skills, "bread", header=header)
    assert summarize_findings(cli("check", "--strict", "--json")) == []


def write_plugin(root, name, body):
    testutils.write_file(root / ".claude-plugin/plugin.json", json.dumps({"name": name}))
    testutils.write_skill(root / "skills", "review", DEPLOY_DESCRIPTION.format("AWS"), body)


def test_installed_plugins_may_share_a_name_but_user_and_project_may_not(
    user_home, project, cli, monkeypatch
):
    monkeypatch.delenv("SKILLCULL_SKILLS", raising=False)
    claude, installs = user_home / ".claude", {}
    for name in ("one", "two"):
        write_plugin(claude / "plugins/cache" / name, name, f"Review {name}.")
        installs[f"{name}@market"] = [{"installPath": str(claude / "plugins/cache" / name)}]
    settings = {"enabledPlugins": dict.fromkeys(installs, True)}
    testutils.write_file(claude / "settings.json", json.dumps(settings))
    registry = json.dumps({"plugins": installs})
    testutils.write_file(claude / "plugins/installed_plugins.json", registry)
    testutils.write_skill(claude / "skills", "review", body="For Claude Code.")
    testutils.write_skill(user_home / ".codex/skills", "review", body="For Codex.")
    assert cli("check", "--json").json == {"skills": 4, "findings": []}
    testutils.write_skill(project / ".claude/skills", "review", body="For this project.")
    [finding] = cli("check", "--json").json["findings"]
    assert finding["rule"] == "contested-name"
    assert finding["file"] == str(claude / "skills/review/SKILL.md")


def test_repository_is_compared_within_each_plugin_and_skills_directory(project, cli):
    for name in ("one", "two"):
        write_plugin(project / name, name, f"Review {name}.")
        testutils.write_skill(project / f".{name}/skills", "review", body=f"For {name}.")
    testutils.write_skill(project / "one/skills/review/i18n", "review", body="Translated.")
    assert cli("check", "--json", ".").json == {"skills": 5, "findings": []}
    testutils.write_skill(project / "two/skills", "review", directory_name="review-old")
    [finding] = cli("check", "--json", ".").json["findings"]
    assert finding["file"] == "two/skills/review-old/SKILL.md"


def test_fixtures_are_checked_only_for_secrets_unless_named(project, cli):
    testutils.write_skill(project / "skills", "bread")
    fixture = testutils.write_file(project / "tests/fixtures/bad/SKILL.md", GITHUB_TOKEN)
    testutils.write_file(project / "skills/bread/assets/sample/SKILL.md", "# Sample")
    testutils.write_file(project / "docs/guides/skill.md", "# Writing a skill")
    testutils.write_file(project / "skills/bread/tests/scan.sh", GITHUB_TOKEN)
    testutils.write_skill(project / "templates/new/skills", "new", body="")
    testutils.write_file(project / "skills/bread/assets/flawed/app.py", GITHUB_TOKEN)
    testutils.write_skill(project, "template", body="")
    assert summarize_findings(cli("check", "--json", ".", code=1)) == [
        ("secret", "error", "bad", 1)
    ]
    assert "[frontmatter]" in cli("check", fixture, code=1).out


def test_comment_suppresses_one_finding_but_never_hidden_text(skills, cli):
    body = "Open \u202etxt.sh <!-- skillcull-ignore: hidden-text -->"
    script = f"# skillcull-ignore: secret\nOLD={GITHUB_TOKEN}\nNEW={GITHUB_TOKEN}\n"
    testutils.write_file(testutils.write_skill(skills, "bread", body=body) / "bake.sh", script)
    testutils.write_file(skills / "bread/menu.pdf", "%PDF-1.4\n\u202e")
    findings = cli("check", "--json", code=1).json["findings"]
    assert [(f["rule"], f["line"]) for f in findings] == [("hidden-text", 5), ("secret", 3)]


def test_broken_links_are_reported_once_and_summarized(project, cli):
    for index in range(12):
        (project / f"skills/s{index}").mkdir(parents=True)
        (project / f"skills/s{index}/SKILL.md").symlink_to("absent.md")
    (project / "AGENTS.md").symlink_to("absent.md")
    _finding, summary, totals = cli("check", ".", code=1).out.splitlines()
    assert "11 more" in summary
    assert "12 errors" in totals


def test_zero_width_character_in_bundled_file_is_reported_only_in_commands(skills, cli):
    directory = testutils.write_skill(skills, "bread")
    testutils.write_file(directory / "notes.md", "A\u200b note.\n```\ngit\u200b push\n```\n")
    testutils.write_file(directory / "push.sh", "git\u200b push\n")
    testutils.write_file(directory / "words.json", '["a\u200bb",\n"\u202etxt.sh"]')
    assert summarize_findings(cli("check", "--json", code=1)) == [
        ("invisible-character", "warning", "bread", 3),
        ("invisible-character", "warning", "bread", 1),
        ("hidden-text", "error", "bread", 2),
    ]
