import itertools
import random
from collections import Counter

import numpy as np
import pytest

from skillcull.shadow.statistics.library import contrasts
from skillcull.shadow.statistics.library.adjustment import compute_adjusted_differences
from skillcull.shadow.statistics.library.allocation import compute_max_run_count, plan_batch
from skillcull.shadow.statistics.library.analysis import analyze_library
from skillcull.shadow.statistics.library.contrasts import (
    Contrast,
    PairedDifference,
    select_error_rate,
)
from skillcull.shadow.statistics.library.models import RunRecord
from skillcull.shadow.statistics.library.pairs import PairIndex

TASKS = ["t0", "t1", "t2", "t3"]


def build_relevance(*skills):
    return dict.fromkeys(skills, TASKS)


def run_experiment(relevance, get_reward, records=(), seed=0, max_runs=2000, max_rounds=None):
    records = list(records)
    limit = len(records) + max_runs
    while batch := plan_batch(
        records, relevance, seed=seed, remaining_runs=limit - len(records), max_rounds=max_rounds
    ):
        records += [RunRecord(run, get_reward(run), 100 + 10 * len(run.installed)) for run in batch]
    return records


def get_additive_reward(run):
    return 0.3 + 0.6 * ("good" in run.installed) - 0.3 * ("bad" in run.installed)


def get_case_verdicts(result):
    return {skill.name: skill.case_verdict for skill in result.skills}


@pytest.fixture(scope="module")
def additive_experiment():
    relevance = build_relevance("good", "bad", "inert") | {"untested": []}
    return relevance, run_experiment(relevance, get_additive_reward)


def test_experiment_ranks_skills_and_confirms_the_drop_set(additive_experiment):
    relevance, records = additive_experiment
    result = analyze_library(records, relevance)

    phases = [kind for kind, _ in itertools.groupby(record.run.kind for record in records)]
    assert phases == ["library", "screening", "confirmation"]
    assert len(records) <= compute_max_run_count(relevance)
    assert compute_max_run_count(relevance, records=records) < compute_max_run_count(relevance)
    assert (result.library.case_verdict, result.library.verdict) == ("helps", "helps")
    assert (result.library.tokens.treated, result.library.tokens.control) == (140, 100)
    assert [(skill.name, skill.case_verdict, skill.verdict) for skill in result.skills] == [
        ("good", "helps", "helps"),
        ("inert", "undecided", "undecided"),
        ("bad", "hurts", "hurts"),
        ("untested", "undecided", "undecided"),
    ]
    assert result.skills[0].case_lift.low < 0.6 < result.skills[0].case_lift.high
    assert result.interactions == []
    assert (result.drop.skills, result.drop.status) == (["bad"], "passed")


def test_screening_is_balanced_and_omits_settled_skills(additive_experiment):
    _, records = additive_experiment
    runs = [record.run for record in records if record.run.kind == "screening"]

    installed = Counter((run.task, skill) for run in runs for skill in run.installed)
    varied = Counter((run.task, skill) for run in runs for skill in run.varied)
    assert varied == installed + installed
    assert (runs[0].get_probability("good"), runs[-1].get_probability("good")) == (0.5, 0)


def test_edited_skill_reruns_only_the_runs_that_installed_it(additive_experiment):
    relevance, records = additive_experiment
    kept = [record for record in records if "good" not in record.run.installed]
    assert get_case_verdicts(analyze_library(kept, relevance))["good"] == "undecided"

    resumed = run_experiment(relevance, get_additive_reward, kept, seed=1)

    assert len(resumed) - len(kept) <= 0.6 * len(records)
    expected = get_case_verdicts(analyze_library(records, relevance))
    assert get_case_verdicts(analyze_library(resumed, relevance)) == expected


def test_changed_library_discards_its_comparisons_but_keeps_screening(additive_experiment):
    relevance, records = additive_experiment
    result = analyze_library(records, relevance | {"new": TASKS})

    assert (result.library.run_count, result.drop.status) == (0, "pending")
    assert get_case_verdicts(result)["good"] == "helps"
    without_good = {skill: tasks for skill, tasks in relevance.items() if skill != "good"}
    pairs = PairIndex(records, without_good).get_pairs("screening")
    assert pairs
    assert not any("good" in pair.run.varied for pair in pairs)


def test_small_budget_keeps_runs_for_the_confirmation():
    relevance = build_relevance("bad", "noisy")
    records = run_experiment(
        relevance, lambda run: float("bad" not in run.installed), max_runs=100, max_rounds=100
    )

    drop = analyze_library(records, relevance).drop
    assert (len(records), drop.skills, drop.status) == (100, ["bad"], "passed")


def test_faults_are_retried_and_a_faulty_task_is_excluded():
    rng, relevance = random.Random(0), build_relevance("good")

    def get_reward(run):
        return None if run.task == "t0" or rng.random() < 0.1 else get_additive_reward(run)

    result = analyze_library(run_experiment(relevance, get_reward), relevance)

    assert result.excluded_tasks == ["t0"]
    assert (result.skills[0].case_verdict, result.skills[0].verdict) == ("helps", "undecided")


@pytest.mark.parametrize("relevance", [{}, {"skill": []}])
def test_library_without_tasks_needs_no_runs(relevance):
    assert plan_batch([], relevance, seed=0) == []
    assert compute_max_run_count(relevance) == 0
    assert analyze_library([], relevance).drop is None


@pytest.mark.parametrize(
    ("kind", "rewards"),
    [("redundant", [0, 1, 1]), ("complementary", [0, 0, 1]), ("conflicting", [0.5, 1, 0])],
)
def test_interaction_is_reported_and_its_skills_are_not_both_dropped(kind, rewards):
    relevance = build_relevance("a", "b", "inert")
    records = run_experiment(relevance, lambda run: rewards[len(run.installed & {"a", "b"})])

    result = analyze_library(records, relevance)
    assert [(i.kind, i.skills) for i in result.interactions] == [(kind, ("a", "b"))]
    assert not {"a", "b"} <= set(result.drop.skills if result.drop else ())


def test_duplicates_that_hide_each_other_are_never_dropped_together():
    relevance = build_relevance(*"abcdefgh")
    records = run_experiment(relevance, lambda run: float(bool(run.installed)))

    drop = analyze_library(records, relevance).drop
    assert (len(drop.skills), drop.status) == (1, "passed")


def test_confirmation_fails_if_the_whole_library_needs_the_skill():
    relevance = build_relevance("helper") | {"untested": []}

    def get_reward(run):
        return float({"helper", "untested"} <= run.installed)

    drop = analyze_library(run_experiment(relevance, get_reward), relevance).drop
    assert (drop.skills, drop.status) == (["helper"], "failed")


def test_adjustment_removes_the_other_skills_effects(additive_experiment):
    relevance, records = additive_experiment
    pairs = PairIndex(records, relevance).get_pairs("screening")
    differences = compute_adjusted_differences(pairs)["inert"]

    assert compute_adjusted_differences(pairs[:5])["inert"] == differences[:5]
    raw = np.array([difference.treated - difference.control for difference in differences])
    assert Contrast(differences).values.var() < raw.var() / 2


@pytest.mark.parametrize("adjustment", [0, 0.04, 0.5, 3])
@pytest.mark.parametrize("outcomes", [(-1, 1), (-1, 0.1), (0, 0.3)])
def test_each_bet_has_an_expectation_of_at_most_one(adjustment, outcomes):
    """Enumerate three pairs, over both signs of each adjustment and both outcomes."""
    e_values = [
        np.exp(contrasts._sum_log_factors(np.array(differences), np.array(adjustments, float)))
        for differences in itertools.product(outcomes, repeat=3)
        for adjustments in itertools.product((adjustment, -adjustment), repeat=3)
    ]

    bound = np.exp(3 * contrasts._STAKES * np.mean(outcomes))
    assert (np.mean(e_values, axis=0) <= bound + 1e-9).all()


def test_error_rate_is_shared_by_the_library():
    def build_contrast(lift):
        return Contrast([PairedDifference("task", lift, 0)] * 20)

    family = [build_contrast(1)] * 2 + [build_contrast(0)] * 8

    assert select_error_rate(family, Contrast.compute_case_lift) == pytest.approx(0.05 * 2 / 10)
    assert select_error_rate(family[2:], Contrast.compute_case_lift) == pytest.approx(0.05 / 8)


def test_null_library_with_skewed_rewards_rarely_has_a_verdict():
    rng, relevance = random.Random(0), build_relevance("skewed", "a", "b")

    def get_reward(run):
        return float(rng.random() < 0.9) if "skewed" in run.installed else 0.9

    false_count = 0
    for seed in range(15):
        skills = analyze_library(run_experiment(relevance, get_reward, seed=seed), relevance).skills
        false_count += any(s.has_verdict("helps") or s.has_verdict("hurts") for s in skills)
    assert false_count <= 1
