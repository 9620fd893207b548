"""The canary runner on a real ledger, with scripted rewards in place of a sandbox."""

from dataclasses import replace
from datetime import timedelta

import pytest
from containers import make_task
from testutils import write_skill

from skillcull.core.errors import InvalidInputError
from skillcull.core.ledger.episodes.lookup import load_all_episodes
from skillcull.core.ledger.episodes.storage import record_episodes
from skillcull.core.models.episode import Episode, Offer, Outcome, Read
from skillcull.core.operations.workspace import open_workspace
from skillcull.core.utils.hashing import compute_digest
from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.cases.case import EvalCase
from skillcull.sandboxes.cases.checks import ProseCheck
from skillcull.sandboxes.graders.grade import CheckResult
from skillcull.sandboxes.graders.judge import Judge
from skillcull.sandboxes.runners.result import RunResult
from skillcull.sandboxes.tasks.loader import load_tasks
from skillcull.shadow.canary import baseline
from skillcull.shadow.canary.plan import CanaryBudget, CanaryPlan
from skillcull.shadow.canary.runner import CanaryRunner
from skillcull.shadow.canary.subject import CanarySubject

TWO_ROUNDS = CanaryBudget(rounds=2, min_runs=1000)


class ScriptedRunner:
    """Each arm's reward is a constant or an iterator. A string in place of a reward is a fault."""

    def __init__(self, treated=1.0, control=0.25, usage_limit=None, **fields):
        self.rewards, self.fields = {True: treated, False: control}, fields
        self.usage_limit = usage_limit
        self.arms = []

    def run_task(self, task, agent, arm, judge=None):
        self.arms.append(is_treated := "s" in arm.skills)
        reward, fault = self.rewards[is_treated], None
        reward = reward if isinstance(reward, float | str) else next(reward)
        if self.usage_limit is not None and len(self.arms) > self.usage_limit:
            reward = "usage-limit"
        if isinstance(reward, str):
            reward, fault = None, reward
        return RunResult(
            reward, fault, "resets at 5pm" if fault else "", ["s"] * is_treated, 1,
            1400 if is_treated else 1000, 2.0, "", None, {"steps": []}, **self.fields,
        )  # fmt: skip


def build_cases(count, prompt="Task"):
    checks = (ProseCheck(name="correct", assertion="It is correct."),)
    return [
        EvalCase(
            name=f"eval-{n}", instruction=f"{prompt} {n}", digest=f"{prompt}{n}", checks=checks
        )
        for n in range(count)
    ]


@pytest.fixture
def create_plan(skills):
    def create(body="First version.", tasks=None, kind="skill", **fields):
        write_skill(skills, "s", body=body)
        with open_workspace() as workspace:
            version = workspace.get_skill("s").version
        files = {"s": {"SKILL.md": body.encode()}}
        subject = CanarySubject(
            kind=kind, name="s", version=version, directory_name="s",
            treated=Arm(files, files), control=Arm({}, files),
        )  # fmt: skip
        return CanaryPlan(subject, tasks or build_cases(2), create_agent(command="true"), **fields)

    return create


def run_plan(plan, task_runner=None, budget=TWO_ROUNDS, jobs=1):
    with open_workspace() as workspace:
        runner = CanaryRunner(workspace, plan, budget, jobs)
        runner.run_rounds(task_runner or ScriptedRunner())
    return runner


def count_reused_runs(plan, task_runner=None, budget=TWO_ROUNDS):
    return run_plan(plan, task_runner, budget).compute_result().reused_runs


def load_runner(plan, budget=TWO_ROUNDS):
    with open_workspace() as workspace:
        runner = CanaryRunner(workspace, plan, budget)
        return runner, runner.estimate_cost()


def list_episodes():
    with open_workspace() as workspace, workspace.ledger.begin_read() as db:
        return list(load_all_episodes(db))


def test_case_verdict_stops_the_canary_and_proposes_nothing(create_plan, cli, database):
    cases = [replace(case, origin="model-written") for case in build_cases(2)]
    checks = (CheckResult("correct", True, "It is."),)
    fields = {"source": "judged", "checks": checks, "verifier_output": "ok", "cost_usd": 0.02}
    plan, budget = create_plan(tasks=cases), CanaryBudget()
    runner = run_plan(plan, ScriptedRunner(1.0, 0.0, **fields), budget, jobs=3)
    result = runner.compute_result()
    assert (result.verdict, result.case_verdict) == ("undecided", "helps")
    assert (result.stop_reason, result.runs, result.read_rate) == ("case-verdict", 12, 1)
    assert (result.source, result.case_origin) == ("judged", "model-written")
    changes = {kind: cost.change for kind, cost in result.costs.items()}
    assert changes == {"tokens": 0.4, "seconds": 0, "usd": 0}
    assert not cli("report", "--json").json["proposals"]
    resumed, estimate = load_runner(plan, budget)
    assert (estimate.completed_runs, estimate.remaining_runs) == (12, 0)
    assert resumed.list_runs() == runner.list_runs()
    run = resumed.list_runs()[0]
    assert {name: getattr(run, name) for name in fields} == fields
    assert run.trajectory_path.exists()
    assert load_runner(create_plan(tasks=build_cases(1, "Other")))[1].usd == pytest.approx(0.08)


def test_canary_continues_past_the_case_verdict_for_the_verdict(create_plan, reported):
    plan = create_plan(tasks=build_cases(5))
    result = run_plan(plan, ScriptedRunner(1.0, 0.0), CanaryBudget()).compute_result()
    assert (result.stop_reason, result.verdict, result.case_verdict) == (
        "verdict",
        "helps",
        "helps",
    )
    assert reported("s")["lift"] == result.lift.model_dump()


@pytest.mark.parametrize("salts", [("", ""), ("first", "second")])
def test_usage_limit_pauses_and_the_same_plan_resumes(create_plan, salts):
    limited = ScriptedRunner(usage_limit=3)
    result = run_plan(create_plan(salt=salts[0]), limited).compute_result()
    assert (result.paused, result.stop_reason) == ("resets at 5pm", "paused")
    assert (result.runs, result.faults, result.broken) == (3, {}, None)
    assert (len(limited.arms), len(list_episodes())) == (4, 3)
    result = run_plan(create_plan(salt=salts[1]), resumed := ScriptedRunner()).compute_result()
    assert (result.paused, result.runs, len(resumed.arms)) == (None, 8, 5)
    assert load_runner(create_plan(salt="third"))[1].completed_runs == 0


def test_usage_limit_at_the_first_run_is_not_a_broken_setup(create_plan):
    result = run_plan(create_plan(), ScriptedRunner(usage_limit=0)).compute_result()
    assert (result.stop_reason, result.broken, result.case_lift) == ("paused", None, None)


def test_faulted_runs_are_retried_on_resumption(create_plan):
    plan = create_plan()
    result = run_plan(plan, ScriptedRunner("judge", "judge")).compute_result()
    assert (result.stop_reason, result.faults) == ("broken", {"judge": 4})
    assert run_plan(plan).compute_result().runs == 8


def test_budget_counts_only_new_runs(create_plan):
    budget = replace(TWO_ROUNDS, max_runs=4)
    results = [run_plan(create_plan(), budget=budget).compute_result() for _ in range(2)]
    assert [(r.runs, r.stop_reason) for r in results] == [(4, "budget"), (8, "rounds")]


def test_canary_stored_by_version_0_1_resumes(create_plan, tmp_path, reported):
    make_task(tmp_path / "tasks/a", "Do it.", "test -f done", "touch done")
    plan = create_plan(tasks=(tasks := load_tasks(tmp_path / "tasks")))
    version = plan.subject.version
    canary_id = compute_digest(version, [], plan.agent.key, [tasks[0].digest], "")
    episode = Episode(
        id=compute_digest(canary_id, "a", 1, True), canary=canary_id, task="Do it.", task_id="a",
        offers=[Offer(skill="s", version=version, offered=True, p=0.5)], reads=[Read(skill="s")],
        outcomes=[Outcome(reward=0.5, source="verified")], extra={"seconds": 1, "detail": ""},
    )  # fmt: skip
    with open_workspace() as workspace, workspace.ledger.begin_write() as db:
        record_episodes(db, [episode])
    stored, *new_runs = run_plan(plan).list_runs()
    assert (stored.round, stored.reward, stored.was_read, len(new_runs)) == (1, 0.5, True, 3)
    assert {episode.task_id for episode in list_episodes()} == {"a"}
    assert reported("s")["lift"]["offered"] == 2


def test_edited_skill_reuses_the_baseline_once(create_plan, reported, database):
    run_plan(create_plan())
    for body in ("Second version.", "Third version."):
        plan, budget = create_plan(body), replace(TWO_ROUNDS, rounds=3)
        estimate = load_runner(plan, budget)[1]
        runner = run_plan(plan, scripted := ScriptedRunner(), budget)
        reused = [run for run in runner.list_runs() if run.is_reused]
        assert len(reused) == estimate.reusable_runs == (4 if "Second" in body else 6)
        assert len(scripted.arms) == estimate.remaining_runs == 12 - len(reused)
        assert len({run.trajectory_path for run in reused if run.trajectory_path.exists()}) == len(
            reused
        )
        assert (reported("s")["lift"]["offered"], reported("s")["lift"]["withheld"]) == (6, 6)


def test_resumption_does_not_reuse_a_run_twice(create_plan):
    run_plan(create_plan())
    plan = create_plan("Edited.")
    assert count_reused_runs(plan, ScriptedRunner(usage_limit=1)) == 1
    runs = run_plan(plan, budget=replace(TWO_ROUNDS, rounds=3)).list_runs()
    assert len({run.trajectory_path for run in runs}) == len(runs) == 12
    assert sum(run.is_reused for run in runs) == 4


def test_run_in_the_evidence_of_the_same_version_is_not_reused(create_plan):
    run_plan(create_plan())
    assert count_reused_runs(create_plan(tasks=build_cases(3))) == 0
    assert count_reused_runs(create_plan("Edited.", build_cases(1))) == 2
    runs = run_plan(create_plan("Edited.", build_cases(2))).list_runs()
    sources = [tuple(e.extra["reused_from"]) for e in list_episodes() if "reused_from" in e.extra]
    assert len(set(sources)) == len(sources) == 2 + sum(run.is_reused for run in runs)


@pytest.mark.parametrize("rewards", [[0.0, 1.0, 0.5, 0.0], [1.0, 0.0, 0.0, 1.0]])
def test_reuse_follows_run_order_whatever_the_rewards(create_plan, rewards):
    tasks = build_cases(1)
    first_budget = replace(TWO_ROUNDS, rounds=4)
    run_plan(create_plan(tasks=tasks), ScriptedRunner(control=iter(rewards)), first_budget)
    runs = run_plan(create_plan("Edited.", tasks)).list_runs()
    assert [run.reward for run in runs if run.is_reused] == rewards[:2]


def test_changed_baseline_is_not_reused(create_plan, monkeypatch):
    run_plan(create_plan())
    plan = create_plan("Edited.")
    control = replace(plan.subject.control, workspace_files={"AGENTS.md": b"Be brief."})
    changes = [
        {"salt": "fresh"},
        {"sandbox": "local"},
        {"image": "other"},
        {"client_version": "2.0"},
        {"judge": Judge("other", "other", str)},
        {"agent": create_agent(command="false")},
        {"tasks": build_cases(2, "Other")},
        {"subject": replace(plan.subject, control=control)},
    ]
    assert [load_runner(replace(plan, **c))[1].reusable_runs for c in changes] == [0] * len(changes)
    assert load_runner(plan)[1].reusable_runs == 4
    monkeypatch.setattr(baseline, "MAX_BASELINE_AGE", timedelta(0))
    assert load_runner(plan)[1].reusable_runs == 0


def test_baseline_of_a_broken_setup_is_not_reused(create_plan):
    result = run_plan(create_plan(), ScriptedRunner(0.0, 0.0)).compute_result()
    assert (result.broken, result.runs) == ("every run failed in both arms", 4)
    assert count_reused_runs(create_plan("Edited.")) == 0


def test_setup_that_broke_after_the_baseline_is_not_harm(create_plan, reported):
    run_plan(create_plan(), ScriptedRunner(1.0, 1.0))
    result = run_plan(create_plan("Edited."), ScriptedRunner(0.0, 0.0)).compute_result()
    assert (result.stop_reason, result.reused_runs, reported("s")["lift"]) == ("broken", 0, None)
    assert count_reused_runs(create_plan("Harmful."), ScriptedRunner(0.0, 1.0)) == 2


@pytest.mark.parametrize("kind", ["version", "instructions"])
def test_other_subjects_resume_but_do_not_affect_the_report(create_plan, cli, kind):
    skill_plan, plan = create_plan(), create_plan(kind=kind)
    before = cli("report", "--json").json
    assert run_plan(plan).compute_result().read_rate == 1
    assert [load_runner(p)[1].completed_runs for p in (plan, skill_plan)] == [8, 0]
    after = cli("report", "--json").json
    for key in ("skills", "proposals", "outcomes"):
        assert after[key] == before[key]


def test_tasks_with_one_name_in_two_suites_stay_distinct(create_plan, tmp_path):
    for suite in ("First", "Second"):
        make_task(tmp_path / suite / "a", f"{suite} prompt.", "test -f done", "touch done")
    for salt in ("", "again"):
        for suite in ("First", "Second"):
            for tasks in (load_tasks(tmp_path / suite), build_cases(1, suite)):
                run_plan(create_plan(tasks=tasks, salt=salt), budget=CanaryBudget(1))
    pairs = {(episode.task, episode.task_id) for episode in list_episodes()}
    assert len(pairs) == len({task_id for _, task_id in pairs}) == 4


def test_duplicate_case_names_are_rejected(create_plan):
    with pytest.raises(InvalidInputError, match="eval-0"):
        create_plan(tasks=build_cases(1) + build_cases(1, "Other"))
