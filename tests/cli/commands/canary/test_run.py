"""`canary run` in the local sandbox. The agent is a script that prints its skills."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from browser import BROWSER_EXECUTABLES, launch_browser
from testutils import commit_all, create_repository, write_file, write_skill

AGENT = 'cat "$SKILLS_DIR"/*/SKILL.md CLAUDE.md > answer.txt 2>/dev/null; cat answer.txt'
MARKUP = "<img src=x onerror=document.title=1>|@octocat\x1b[2J"
WORKFLOW = Path(__file__).parents[4] / "examples/canary.yml"

needs_bubblewrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")


def write_cases(path, names):
    assertions = [{"type": "file_contains", "path": "answer.txt", "value": "plugh"}]
    cases = [{"name": name, "prompt": f"Do {name}.", "assertions": assertions} for name in names]
    return write_file(path, json.dumps({"evals": cases}))


@pytest.fixture
def skill(skills):
    directory = write_skill(skills, "words", body="The word is plugh.")
    write_cases(directory / "evals/evals.json", ["first", "second", "third"])
    return directory


@pytest.mark.parametrize(
    ("options", "counts"),
    [
        (["--rounds", 2], (3, 12)),
        (["--max-runs", 5], (3, 5)),
        (["--tasks", "bundled"], (10, 100)),
        (["--triggers"], (20, 60)),
    ],
)
def test_dry_run_needs_no_agent_or_engine(cli, skill, monkeypatch, options, counts):
    monkeypatch.setenv("PATH", "/absent")
    monkeypatch.setenv("DOCKER_HOST", "unix:///absent.sock")
    plan = cli("canary", "run", skill, "--dry-run", "--json", *options).json
    assert (plan["task_count"], plan["run_count"]) == counts


def test_dry_run_without_cases_plans_a_draft_and_writes_none(cli, skills, home):
    write_skill(skills, "bare")
    assert cli("canary", "run", "bare", "--dry-run", "--json").json["case_source"] == "draft"
    assert not home.drafts.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "claude"),
        (["--agent", "true", "--tasks", "bundled", "--sandbox", "local"], "omit --sandbox local"),
        (["--section", "Style"], "needs an instruction file"),
        (["--html", "."], "is not a file"),
        (["--triggers", "--fail-on", "hurts"], "cannot be combined"),
    ],
)
def test_bad_options_name_the_fix(cli, skill, options, message):
    assert message in cli("canary", "run", "words", "-y", *options, code=1).err


def test_no_working_sandbox_is_refused_with_both_fixes(skill, project):
    write_file(project / "bwrap", "#!/bin/sh\nexit 1\n").chmod(0o755)
    environment = os.environ | {"PATH": str(project), "DOCKER_HOST": "unix:///absent.sock"}
    command = [sys.executable, "-m", "skillcull.cli", "canary", "run", "words", "--agent", "true"]
    error = subprocess.run([*command, "-y"], env=environment, capture_output=True, text=True).stderr
    assert "The local sandbox cannot start" in error
    assert "Docker" in error


@needs_bubblewrap
@pytest.mark.parametrize("reply", ["", "n\n"])
def test_nothing_runs_without_consent(cli, skill, home, monkeypatch, reply):
    monkeypatch.setattr("sys.stdin", io.StringIO(reply))
    result = cli("canary", "run", "words", "--agent", AGENT, "--rounds", 7, "--json", code=1)
    assert "At most 42 runs" in result.err
    assert not result.out.strip()
    assert not home.trajectories.exists()


@needs_bubblewrap
def test_every_format_gives_the_case_verdict_and_keeps_text_as_text(cli, skill, project):
    write_cases(skill / "evals/evals.json", ["first", "second", MARKUP])
    write_skill(skill.parent, "words", body=f"The word is plugh. {MARKUP}")
    command = ("canary", "run", "words", "--agent", AGENT, "-y")
    result = cli(*command, "--junit", "out.xml", "--html", "out.html", "--fail-on", "hurts")
    assert result.out.startswith("words helps on these 3 cases: +100 points")
    assert "\x1b" not in result.out + result.err
    fields = cli(*command, "--json", "--fail-on", "undecided").json
    assert (fields["case_verdict"], fields["verdict"]) == ("helps", "undecided")
    assert cli("report", "--json").json["proposals"] == []
    markdown = cli(*command, "--markdown", "--fail-on", "hurts", "--fail-on", "helps", code=3)
    assert "At most 0 runs" in markdown.err
    assert "\\<img" in markdown.out
    assert "@octocat" not in markdown.out
    suite = ElementTree.parse("out.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("4", "0")

    if not BROWSER_EXECUTABLES["chromium"]:
        pytest.skip("chromedriver is not on the PATH.")
    with launch_browser("chromium", project) as tab:
        tab.set_viewport(1280)
        tab.open_url((project / "out.html").as_uri())
        assert tab.list_texts("img") == []
        treated_box, control_box, *_ = tab.list_boxes(".arms > section")
        assert treated_box["y"] == control_box["y"]
        treated, control, *_ = tab.map_elements(".arms > section", "element.textContent")
        assert "The word is plugh" in treated
        assert "The word is plugh" not in control
        tab.set_viewport(390)
        assert tab.evaluate("document.documentElement.scrollWidth") <= 390


@needs_bubblewrap
def test_section_of_an_instruction_file_is_tested_without_entering_the_report(cli, project):
    write_file(project / "CLAUDE.md", "# Style\nBe brief.\n# Words\nSay plugh.\n")
    cases = write_cases(project / "cases.json", ["first", "second"])
    command = ("canary", "run", "CLAUDE.md", "--tasks", cases, "--agent", AGENT, "--json")
    assert cli(*command, "--section", "words").json["case_verdict"] == "helps"
    tasks = cli(*command, "--section", "Style", "--rounds", 2).json["tasks"]
    assert {task["uninformative"] for task in tasks} == {"always-passes"}
    assert cli("report", "--json").json["skills"] == []


@needs_bubblewrap
def test_example_workflow_fails_a_regression_and_reuses_its_baseline(project, tmp_path):
    job = yaml.safe_load(WORKFLOW.read_text())["jobs"]["canary"]
    (script,) = [step["run"] for step in job["steps"] if step.get("name") == "Test the skill"]
    directory = project / job["env"]["SKILL"]
    write_skill(directory.parent, directory.name, body="The word is plugh.")
    write_cases(directory / "evals/evals.json", ["first", "second"])
    create_repository(project)
    write_skill(directory.parent, directory.name, body="The word is xyzzy.")
    commit_all(project)
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "SKILL": job["env"]["SKILL"],
        "GITHUB_STEP_SUMMARY": str(summary := tmp_path / "summary.md"),
        "AGENT": AGENT,
    }
    command = ["bash", "-ec", f'{script.strip()} --agent "$AGENT"']
    assert subprocess.run(command, env=environment).returncode == 3
    assert "is worse than HEAD" in summary.read_text()
    assert ElementTree.parse("canary.xml").find("testsuite").get("failures") == "1"
    write_skill(directory.parent, directory.name, body="The word is still plugh.")
    assert subprocess.run(command, env=environment).returncode == 0
    assert "reused from earlier" in summary.read_text()
