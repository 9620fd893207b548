"""The estimator, on simulated samples whose true lift is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillcull.shadow.statistics.lift import LiftSample, compare_arms
from skillcull.shadow.statistics.verdict import compute_verdict


def build_sample(offered, reward, p=0.5, conversation=None, task=None, covariates=()):
    indices = np.arange(len(offered))
    conversation = indices if conversation is None else conversation
    return LiftSample(
        np.asarray(offered, bool),
        np.broadcast_to(np.asarray(p, float), len(offered)),
        np.asarray(reward, float),
        conversation,
        conversation if task is None else task,
        covariates,
    )


def simulate_sample(rng, size, base_rate, lift, p=0.5, **columns):
    offered = rng.random(size) < p
    return build_sample(offered, rng.random(size) < base_rate + lift * offered, p, **columns)


episodes_strategy = st.lists(st.tuples(st.booleans(), st.floats(0, 1)), min_size=2, max_size=60)


@given(episodes_strategy)
def test_unadjusted_estimate_is_the_difference_in_means(episodes):
    comparison = compare_arms(build_sample(*zip(*episodes, strict=True)))
    if len({offered for offered, _ in episodes}) == 1:
        assert comparison is None
        return
    low, high = comparison.compute_interval()
    assert comparison.estimate == pytest.approx(
        comparison.offered.success - comparison.withheld.success, abs=1e-9
    )
    assert -1 <= low <= comparison.estimate <= high <= 1


@pytest.mark.parametrize("p", [0.5, 0.9])
@pytest.mark.parametrize("base_rate", [0.5, 0.95])
def test_sequential_false_verdict_rate_is_controlled(base_rate, p):
    rng = np.random.default_rng(0)
    sample_sizes = np.unique(np.geomspace(6, 1500, 30).astype(int))
    samples = [simulate_sample(rng, 1500, base_rate, 0, p) for _ in range(100)]
    false_verdict_count = sum(
        any(
            compute_verdict(sample[:size], "randomised").verdict in ("helps", "hurts")
            for size in sample_sizes
        )
        for sample in samples
    )
    assert false_verdict_count <= 5


@pytest.mark.parametrize("size", [20, 100, 1000])
def test_interval_covers_the_true_lift(size):
    rng = np.random.default_rng(size)
    intervals = [
        compare_arms(simulate_sample(rng, size, 0.4, 0.3)).compute_interval() for _ in range(200)
    ]
    assert np.mean([low <= 0.3 <= high for low, high in intervals]) >= 0.95


@pytest.mark.parametrize("size", [4, 40, 4000])
def test_saturated_sample_is_undecided(size):
    result = compute_verdict(build_sample(np.arange(size) % 2, np.ones(size)), "randomised")
    assert result.lift.low < 0 < result.lift.high
    assert result.verdict == "undecided"


def test_episodes_are_clustered_by_conversation():
    conversation = np.repeat(np.arange(4), 100)
    offered = conversation < 2
    assert compute_verdict(build_sample(offered, ~offered), "randomised").verdict == "hurts"
    clustered = build_sample(offered, ~offered, conversation=conversation)
    assert compute_verdict(clustered, "randomised").verdict == "undecided"


def test_task_covariate_narrows_the_interval():
    rng = np.random.default_rng(0)
    task = rng.integers(40, size=1000)
    without_tasks = simulate_sample(rng, 1000, np.where(task % 2, 0.05, 0.85), 0.1)
    with_tasks = build_sample(without_tasks.offered, without_tasks.reward, task=task)
    assert np.ptp(compare_arms(with_tasks).compute_interval()) < 0.8 * np.ptp(
        compare_arms(without_tasks).compute_interval()
    )
