import numpy as np
import pytest

from skillcull.shadow.canary.plan import CanaryBudget
from skillcull.shadow.canary.records import RecordedRun
from skillcull.shadow.canary.result import summarize_runs
from skillcull.shadow.canary.stopping import find_stop_reason
from skillcull.shadow.statistics.case_lift import CaseSamples, compute_case_verdict


def summarize_rewards(rewards, rounds, extra_runs=()):
    """Summarise `rounds` paired runs per task. `rewards` has `(treated, control)` for each."""
    runs = [
        RecordedRun(f"task-{index}", round_index, treated, float(reward))
        for round_index in range(rounds)
        for index, arm_rewards in enumerate(rewards)
        for treated, reward in zip((True, False), arm_rewards, strict=True)
    ]
    runs += extra_runs
    return summarize_runs(runs, list({run.task for run in runs}))


@pytest.mark.parametrize("control_passes", [6, 8, 12])
def test_doubled_success_on_24_tasks_is_detected(control_passes):
    passes = [(index < 2 * control_passes, index < control_passes) for index in range(24)]
    assert summarize_rewards(passes, rounds=5).verdict == "helps"


def test_repeating_one_improved_task_gives_only_a_case_verdict():
    result = summarize_rewards([(1, 0)] + [(1, 1), (0, 0)] * 5, rounds=50)
    assert (result.verdict, result.case_verdict) == ("undecided", "helps")


def test_regressed_task_is_listed_despite_a_positive_lift():
    result = summarize_rewards([(0, 1)] + [(1, 0)] * 19, rounds=2)
    assert (result.verdict, result.worse) == ("helps", ["task-0"])


def test_uninformative_cases_are_named():
    result = summarize_rewards([(1, 1), (0, 0), (0.5, 0.5), (1, 0)], rounds=3)
    assert [task.uninformative for task in result.tasks] == [
        "always-passes", "always-fails", None, None,
    ]  # fmt: skip
    assert {(task.treated_runs, task.control_runs) for task in result.tasks} == {(3, 3)}


def test_case_with_only_faults_is_excluded():
    fault = RecordedRun("ungradable", 0, True, None, fault="judge")
    result = summarize_rewards([(1, 0)], rounds=6, extra_runs=[fault])
    assert (result.case_verdict, result.faults, len(result.tasks)) == ("helps", {"judge": 1}, 1)


def simulate_canary(rng, pass_rates, budget):
    """Return the cases when the stopping rule ends a canary with these pass rates."""
    shape = (len(pass_rates), 2, budget.get_round_count(len(pass_rates)))
    rewards = (rng.random(shape) < np.array(pass_rates)[..., None]).astype(float)
    for count in range(1, shape[2] + 1):
        cases = [CaseSamples(*case) for case in rewards[..., :count].tolist()]
        if find_stop_reason(cases, budget):
            break
    return cases


@pytest.mark.parametrize("case_count", [1, 2, 3, 4])
def test_default_budget_decides_a_clear_effect_on_few_cases(case_count):
    rng = np.random.default_rng(case_count)
    canaries = (simulate_canary(rng, [(0.9, 0.2)] * case_count, CanaryBudget()) for _ in range(60))
    assert sum(compute_case_verdict(cases).verdict == "helps" for cases in canaries) >= 56


@pytest.mark.parametrize(
    ("rewards", "completed_rounds", "rounds", "reason"),
    [
        ([(1, 0)] * 3, 2, None, "case-verdict"),
        ([(1, 0)] * 12, 1, None, "verdict"),
        ([(1, 0)] * 2 + [(1, 0.75)] * 3, 2, None, None),  # more rounds can give `verdict`
        ([(1, 0)] + [(0.5, 0.5)] * 3, 10, 12, "case-verdict"),  # they cannot
        ([(1, 1)] * 4, 4, None, None),
        ([(1, 1)] * 4, 5, None, "futility"),
        ([(1, 1)] * 4, 5, 8, None),
    ],
)
def test_stop_reason(rewards, completed_rounds, rounds, reason):
    cases = [CaseSamples([t] * completed_rounds, [c] * completed_rounds) for t, c in rewards]
    assert find_stop_reason(cases, CanaryBudget(rounds)) == reason
