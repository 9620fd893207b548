import random
from dataclasses import replace

import pytest

from skillcull.cli.rendering.triggers import print_trigger_result
from skillcull.core.config.home import Home
from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.agents.transcript import RunTranscript
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.cases.trigger_sets import TriggerQuery
from skillcull.sandboxes.graders.grade import RunGrade
from skillcull.sandboxes.runners.local import LocalRunner, find_local_sandbox_error
from skillcull.sandboxes.runners.result import build_run_result
from skillcull.shadow.canary.triggers import TriggerPlan, count_pending_runs, run_trigger_test
from skillcull.shadow.canary.triggers_result import QueryResult, estimate_read_rate

LIBRARY = {name: {"SKILL.md": name.encode()} for name in ("tidy", "plot")}
# The agent reads the skill that the first word of the query names.
QUERIES = [
    TriggerQuery("tidy this", True),
    TriggerQuery("plot \x1b[2J this", True),
    TriggerQuery("tidy chart", False, expected_skill="plot"),
    TriggerQuery("nothing", False),
]


class ScriptedRunner:
    """Returns the next of `faults`, and then reads the skill that the query names."""

    def __init__(self, faults=()):
        self.faults, self.prompts = list(faults), []

    def check_arm(self, task, agent, arm):
        return []

    def run_task(self, task, agent, arm):
        assert arm.stop_at_first_read
        self.prompts.append(task.instruction)
        transcript, fault = RunTranscript(), self.faults.pop(0) if self.faults else None
        transcript.reads += [name for name in arm.skills if task.instruction.startswith(name)]
        return build_run_result(task, agent, RunGrade(None, "Detail.", fault), transcript, 0)


@pytest.fixture
def plan():
    agent = create_agent(command='cat "$SKILLS_DIR/${INSTRUCTION%% *}/SKILL.md"')
    return TriggerPlan("tidy", QUERIES, agent, Arm(skills=LIBRARY), repeats=2)


def test_rates_and_confusions_in_a_real_sandbox(tmp_path, plan, capsys):
    if error := find_local_sandbox_error(plan.agent):
        pytest.skip(error)
    with LocalRunner(network=False) as runner:
        print_trigger_result(run_trigger_test(Home(tmp_path), plan, runner))
    assert capsys.readouterr().out.splitlines()[:-1] == [
        "tidy: 8 runs in a library of 2 skills.",
        "Read when it should be:     50% (95% interval 9% to 91%; 2 queries)",
        "Read when it should not be: 50% (95% interval 9% to 91%; 2 queries)",
        "Confused with plot: read instead in 2 runs, displaced in 2 runs.",
        "Missed:",
        '  read in 0 of 2: "plot \ufffd[2J this"',
        "Read unexpectedly:",
        '  read in 2 of 2: "tidy chart"',
    ]


def test_usage_limit_pauses_and_faults_are_run_again(tmp_path, plan):
    home, runner = Home(tmp_path), ScriptedRunner([None, "endpoint", None, "usage-limit"])
    paused = run_trigger_test(home, plan, runner, jobs=1)
    assert (paused.paused, paused.broken, paused.faults) == ("Detail.", None, {"endpoint": 1})
    assert (paused.runs, paused.pending_runs, paused.should_not_trigger) == (2, 6, None)
    resumed = run_trigger_test(home, plan, runner)
    assert len(runner.prompts) == 4 + 6
    assert resumed == run_trigger_test(Home(tmp_path / "other"), plan, ScriptedRunner())


def test_consecutive_faults_stop_the_test(tmp_path, plan):
    runner = ScriptedRunner(["endpoint"] * 8)
    result = run_trigger_test(Home(tmp_path), plan, runner, jobs=1)
    assert (len(runner.prompts), result.runs, result.should_trigger) == (6, 0, None)
    assert result.broken == "endpoint fault: Detail."


def test_runs_are_reused_only_for_the_same_library(tmp_path, plan):
    home, runner = Home(tmp_path), ScriptedRunner()
    assert run_trigger_test(home, plan, runner, max_runs=2).should_not_trigger.runs == 1
    run_trigger_test(home, plan, runner)
    edited_library = Arm(skills=LIBRARY | {"plot": {"SKILL.md": b"edited"}})
    assert count_pending_runs(home, plan) == 0
    assert count_pending_runs(home, replace(plan, repeats=3)) == 4
    assert count_pending_runs(home, replace(plan, queries=[*QUERIES, TriggerQuery("x", True)])) == 2
    assert count_pending_runs(home, replace(plan, arm=edited_library)) == 8


@pytest.mark.parametrize("concentration", [0.01, 2, 100])
@pytest.mark.parametrize("true_rate", [0.5, 0.8])
def test_interval_covers_the_rate_at_any_correlation(true_rate, concentration):
    rng, covered_count = random.Random(0), 0
    for _ in range(400):
        shape = (true_rate * concentration, (1 - true_rate) * concentration)
        rates = [rng.betavariate(*shape) for _ in range(10)]
        reads = [sum(rng.random() < rate for _ in range(5)) for rate in rates]
        estimate = estimate_read_rate(
            [QueryResult(query="", should_trigger=True, runs=5, reads=count) for count in reads]
        )
        covered_count += estimate.low <= true_rate <= estimate.high
    assert covered_count / 400 >= 0.94
