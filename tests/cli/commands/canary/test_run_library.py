"""`canary run --all`, in the local sandbox or with scripted rewards in its place."""

import json
import random
import shutil
from xml.etree import ElementTree

import pytest
from planted_library import AGENT, SKILL_NAMES, compute_reward, write_cases, write_skills
from testutils import write_file, write_skill

from skillcull.cli.workflows.canary.session import CanarySession
from skillcull.core.ledger.episodes.lookup import load_all_episodes
from skillcull.core.operations.workspace import open_workspace
from skillcull.sandboxes.runners.result import RunResult

COMMAND = ("canary", "run", "--agent", AGENT, "--sandbox", "local", "--jobs", 1, "-y")


class ScriptedRunner:
    def __init__(self):
        self.arms, self.usage_limit, self.compute_reward = [], None, compute_reward

    def find_task_error(self, task):
        return None

    def check_arm(self, task, agent, arm):
        return []

    def run_task(self, task, agent, arm, judge=None):
        self.arms.append(arm)
        reward, fault = self.compute_reward(arm.skills), None
        if self.usage_limit and len(self.arms) > self.usage_limit:
            reward, fault = None, "usage-limit"
        token_count = 1000 + 100 * len(arm.skills)
        return RunResult(reward, fault, "", [*arm.skills], 1, token_count, 1, "", None, {})


@pytest.fixture
def runner(monkeypatch):
    scripted = ScriptedRunner()
    monkeypatch.setattr(CanarySession, "open_task_runner", lambda *_: scripted)
    monkeypatch.setattr("skillcull.shadow.canary.library.runner.random", random.Random(1))
    return scripted


@pytest.fixture
def tasks(tmp_path):
    return ("--tasks", write_cases(tmp_path / "evals.json", [f"Task {n}." for n in range(12)]))


def index_skills(fields):
    return {skill["name"]: skill for skill in fields["skills"]}


def test_finds_planted_effects_and_the_report_agrees(cli, skills, runner, tasks):
    write_skills(skills)
    fields = cli(*COMMAND, "--all", *tasks, "--max-runs", 900, "--json").json
    by_name = index_skills(fields)
    assert fields["library"]["case_verdict"] == "helps"
    assert fields["library"]["tokens"]["change"] == pytest.approx(0.7)
    assert (by_name["helper"]["verdict"], by_name["harmful"]["verdict"]) == ("helps", "hurts")
    assert by_name["idle"]["case_verdict"] in ("undecided", "no-effect")
    assert not {"twin-a", "twin-b"} <= set(fields["drop"]["skills"])
    assert all(arm.tested_skills.keys() == set(SKILL_NAMES) for arm in runner.arms)

    report = cli("report", "--json").json
    for name, skill in index_skills(report).items():
        assert skill["verdict"] == by_name[name]["verdict"]
        assert skill["lift"]["low"] == by_name[name]["lift"]["low"]
    retired = {p["skill"] for p in report["proposals"] if p["action"] == "retire"}
    assert "harmful" in retired
    assert retired <= {"harmful", *fields["drop"]["skills"]}

    result = cli(*COMMAND, "--all", *tasks, "--junit", "out.xml", "--fail-on", "hurts", code=3)
    assert result.out.startswith("The library of 7 skills is better than no skills")
    assert "At most 0 runs" in result.err
    failures = ElementTree.parse("out.xml").findall("*/testcase[failure]")
    assert [test.get("name") for test in failures] == ["skill: harmful"]


def test_resumes_and_reruns_only_what_is_out_of_date(cli, skills, runner, tasks):
    write_skills(skills, ["helper", "idle"])
    command = (*COMMAND, "helper", "idle", *tasks, "--json", "--rounds", 1)
    runner.usage_limit = 5
    assert cli(*command, code=75).json["runs"] == 5
    runner.usage_limit = None
    first = cli(*command).json
    assert (first["runs"] - first["new_runs"], first["stop_reason"]) == (5, "finished")
    run_count_without_idle = sum(
        "idle" not in arm.skills for arm in runner.arms[:5] + runner.arms[6:]
    )

    write_skill(skills, "idle", body="Edited.")
    second = cli(*command).json
    assert second["runs"] - second["new_runs"] == run_count_without_idle
    assert second["new_runs"] < first["runs"]
    with open_workspace() as workspace, workspace.ledger.begin_read() as db:
        version = workspace.get_skill("idle").version
        offers = [o for e in load_all_episodes(db) for o in e.offers if o.version == version]
    assert {offer.p for offer in offers} == {0.5}
    assert 2 * sum(offer.offered for offer in offers) == len(offers) == 24

    other_model = cli(*command, "--model", "other", "--max-runs", 4).json
    assert (other_model["runs"], other_model["stop_reason"]) == (4, "budget")


def test_drafts_are_reused_and_a_failed_draft_leaves_one_skill_untested(
    cli, skills, runner, monkeypatch
):
    prompts = []

    def complete_text(_agent, prompt):
        prompts.append(prompt)
        cases = [{"name": "first", "prompt": "Say hello.", "assertions": ["It greets."]}]
        return "No." if "idle" in prompt else json.dumps({"evals": cases})

    monkeypatch.setattr(
        "skillcull.sandboxes.agents.builtin.BuiltinAgent.complete_text", complete_text
    )
    write_skills(skills, ["helper", "idle"])
    agent = ("--endpoint", "http://127.0.0.1:1/v1", "--model", "m", "--sandbox", "local")
    command = ("canary", "run", "--all", *agent, "--max-runs", 4, "--json", "-y")
    first, second = cli(*command).json, cli(*command).json
    assert (first["untested"], first["case_origin"]) == (["idle"], "model-written")
    assert (second["runs"], second["new_runs"]) == (8, 4)
    assert sum("helper" in prompt for prompt in prompts) == 1


def test_only_failures_are_a_broken_setup(cli, skills, runner, tasks):
    write_skills(skills, ["helper", "idle"])
    runner.compute_reward = lambda _installed: 0.0
    assert "every run failed" in cli(*COMMAND, "--all", *tasks, code=1).err
    assert len(runner.arms) == 20


def test_dry_run_pools_cases_and_bounds_drafts(cli, skills, home, monkeypatch):
    monkeypatch.setenv("PATH", "/absent")
    descriptions = {"pdf": "Extract tables from PDF files.", "sql": "Tune slow Postgres queries."}
    for name, description in descriptions.items():
        write_cases(write_skill(skills, name, description) / "evals/evals.json", [description])
    write_cases(
        skills / "sql/evals/evals.json", ["Add an index.", "Extract tables from a PDF file."]
    )
    write_file(write_skill(skills, "broken") / "evals/evals.json", "{")
    write_skills(skills, [f"bare-{n:02}" for n in range(11)])
    cli("retire", "bare-00")
    write_skills(skills, ["zulu"])
    write_skill(skills / "pdf/evals/files", "a-fixture")
    result = cli("canary", "run", "--all", "--dry-run", "--json")
    plan = result.json
    assert (plan["task_count"], plan["run_count"]) == (3 + 10 * 6, 200)
    assert "a-fixture" not in result.out + result.err
    assert len(set(plan["tasks"])) == 3
    task_counts = {name: skill["task_count"] for name, skill in index_skills(plan).items()}
    assert (task_counts["pdf"], task_counts["sql"], "bare-00" in task_counts) == (2, 2, False)
    assert "These skills have no task: broken, zulu." in result.err
    assert not home.drafts.exists()


def test_skills_that_search_cannot_match_get_all_given_tasks(cli, skills, tmp_path):
    write_skills(skills, [f"bare-{n}" for n in range(9)])
    write_skill(skills, "pdf", "Extract tables from PDF files.")
    write_skill(skills, "sql", "Tune slow Postgres queries.")
    prompts = ["Extract tables from a PDF file.", "Tune slow Postgres queries.", "Say hello."]
    path = write_cases(tmp_path / "evals.json", prompts)
    plan = cli("canary", "run", "--all", "--tasks", path, "--dry-run", "--json").json
    assert [skill["task_count"] for skill in plan["skills"]] == [3] * 9 + [2, 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either the skills to test or --all"),
        (["helper", "--all"], "either the skills to test or --all"),
        (["--all", "--html", "page.html"], "need a single skill"),
        (["helper", "CLAUDE.md"], "test it alone"),
        (["--all", "--with", "helper"], "no skill to test"),
    ],
)
def test_bad_arguments_name_the_fix(cli, skills, project, arguments, message):
    write_skills(skills, ["helper"])
    write_file(project / "CLAUDE.md", "Be brief.")
    assert message in cli("canary", "run", *arguments, code=1).err


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_local_sandbox_gives_each_run_only_its_own_skills(cli, skills):
    write_skills(skills, ["helper", "idle"])
    for name in ("helper", "idle"):
        write_cases(skills / name / "evals/evals.json", [f"Task of {name}."])
    write_skills(skills, ["bare"])  # a shell command cannot draft its cases
    agent = f"{AGENT}; cat {skills}/helper/SKILL.md >> answer.txt; true"
    result = cli(*COMMAND, "--all", "--agent", agent, "--rounds", 2, "--max-runs", 16, "--markdown")
    assert "+100 points" in result.out.splitlines()[0].replace("\\", "")
    assert "for lack of a task: bare" in result.out
    rows = [line for line in result.out.replace("\\", "").splitlines() if line.startswith("| ")]
    assert [row.split()[1:4:2] for row in rows[1:]] == [["helper", "+100"], ["idle", "+0"]]
