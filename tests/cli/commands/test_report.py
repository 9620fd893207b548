"""The report's text views and exit code, on simulated episodes."""

import re
import subprocess
import sys

import pytest
import testutils
from markdown_it import MarkdownIt

from skillcull.core.operations.workspace import open_workspace
from skillcull.shadow.report.builder import build_review_and_report
from skillcull.shadow.report.findings import add_alerts
from skillcull.shadow.report.renderers.markdown import render_markdown

MARKUP = "a\\|b` **x** [y](z) <img> @team #12 :tada: www.example.invalid ftp://h &amp;\n# h"


@pytest.fixture
def imported_episodes(cli, skills, tmp_path):
    testutils.write_skill(skills, "bad", header="owner: '@platform'\n")
    episodes = testutils.simulate_episodes("bad", 300, 0.3, 0.8) + testutils.simulate_episodes(
        "seen", 60, 0.5, 0.5, p=None
    )
    for episode in episodes[:300]:
        episode["tokens"] = 1000 + 500 * len(episode["reads"])
    cli("import", testutils.write_jsonl(tmp_path / "log.jsonl", episodes))


@pytest.fixture
def report(imported_episodes):
    with open_workspace() as workspace:
        return add_alerts(workspace, *build_review_and_report(workspace))


@pytest.mark.parametrize("format_arguments", [[], ["--markdown"]])
def test_report_starts_with_proposals_and_shows_missing_evidence(
    cli, imported_episodes, reported, format_arguments
):
    out = cli("report", *format_arguments).out
    assert out.index("Retire 1 skill") < out.index("@platform") < out.index("Lift (95% interval)")
    assert re.search(r"bad.* \+(49|50)\d ", out)
    assert re.search(rf"seen.*observed .* {reported('seen')['needed']['episodes']:,} ", out)


def test_narrow_terminal_does_not_wrap_names(cli, tmp_path, monkeypatch):
    name = "a-very-long-name-" * 5 + "indeed"
    monkeypatch.setenv("COLUMNS", "40")
    episodes = [{"id": 1, "offers": [{"skill": name, "offered": True}], "reads": [name]}]
    cli("import", testutils.write_jsonl(tmp_path / "log.jsonl", episodes))
    assert name in cli("report", "--all").out


def test_listing_cost_is_for_harnesses_that_are_present(cli, user_home):
    testutils.write_skill(user_home / ".claude/skills", "pdf")
    out = cli("report").out
    assert "Claude Code about" in out
    assert "Cursor" not in out


def test_every_harmful_skill_is_named(cli, skills, tmp_path):
    names = [f"harmful-skill-with-a-long-name-{index}" for index in range(7)]
    for name in names:
        testutils.write_skill(skills, name, f"Handles {name}.")
    episodes = [e for name in names for e in testutils.simulate_episodes(name, 60, 0, 1)]
    cli("import", testutils.write_jsonl(tmp_path / "log.jsonl", episodes))
    cli("pin", names[0])
    summary = " ".join(cli("report").out.partition("Nothing changes")[0].split())
    retirements, _, others = summary.partition("Decide on 1 harmful skill")
    assert "7 installed: 7 harmful." in summary
    assert all(name in retirements for name in names[1:])
    assert names[0] in others


def test_fitness_needs_five_outcomes(cli, skills, tmp_path):
    episodes = [
        {"id": f"{name}{index}", "reads": [name], "reward": index % 2, "source": "verified"}
        for name, count in (("sparse", 4), ("measured", 6))
        for index in range(count)
    ]
    cli("import", testutils.write_jsonl(tmp_path / "log.jsonl", episodes))
    entries = {entry["name"]: entry for entry in cli("report", "--json").json["skills"]}
    assert [entries[name]["measured_fitness"] for name in ("sparse", "measured")] == [None, 0.5]
    assert re.findall(r"^(\w+) .* 0\.50 ", cli("report", "--all").out, re.M) == ["measured"]


def test_untrusted_text_is_escaped_in_markdown(report):
    proposal, skill = report.proposals[0], report.skills[0]
    proposal.skill = proposal.owner = skill.name = MARKUP
    proposal.reasons = skill.advice = [MARKUP]
    page = MarkdownIt().enable("table").render(render_markdown(report))
    assert not re.search("<a |<img|<h1|<strong>x", page)
    assert page.count("<td") == (7 + 6) * len(report.skills)
    outside_code = re.sub("<code>.*?</code>", "", page)
    assert "**x**" in outside_code
    assert not re.search(r"@\w|#\d|:tada:|www\.|://", outside_code)


def test_markdown_fits_the_pull_request_comment_limit(report):
    proposal, skill = report.proposals[0], report.skills[0]
    proposal.skill = skill.name = "🙂" * 500
    proposal.reasons = skill.advice = ["*@" * 5000]
    report.proposals, report.skills = [proposal] * 2000, [skill] * 2000
    report.proposal_notes = ["*@" * 5000] * 100
    text = render_markdown(report)
    assert len(text.encode()) < 65_536
    assert len(re.findall(r"And (?:1,9\d\d|2,000) more", text)) == 4
    assert text.endswith("</details>\n")


def test_fail_on(cli, imported_episodes, skills):
    cli("report", "--fail-on", "demote", "--fail-on", "contract", "--fail-on", "alert")
    result = cli("report", "--json", "--fail-on", "demote", "--fail-on", "retire", code=3)
    assert result.json["proposals"]
    assert "retire bad" in result.err
    testutils.write_file(
        testutils.write_skill(skills, "needy") / "contract.yaml", "files: [missing.txt]\n"
    )
    assert "needy" in cli("report", "--fail-on", "contract", code=3).err
    cli("block", "needy")
    cli("report", "--fail-on", "contract")


def test_invalid_options_are_explained(cli, project):
    assert "choose from promote" in cli("report", "--fail-on", "retier", code=2).err
    assert "either" in cli("report", "--json", "--markdown", code=1).err
    assert "name of a file" in cli("report", "--html", project, code=1).err


@pytest.mark.parametrize(
    ("command", "forbidden_modules"), [("--help", "numpy|sqlalchemy|jinja2"), ("report", "jinja2")]
)
def test_heavy_imports_are_lazy(command, forbidden_modules):
    command_line = [sys.executable, "-X", "importtime", "-m", "skillcull.cli", command]
    assert not re.search(
        forbidden_modules, subprocess.run(command_line, capture_output=True, text=True).stderr
    )
