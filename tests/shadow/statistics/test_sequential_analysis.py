"""Seeded simulations of repeated analyses: error rates, detection delays and sample sizes."""

import numpy as np
import pytest

from skillcull.shadow.statistics.change_points import find_last_change
from skillcull.shadow.statistics.lift import LiftSample, compare_arms
from skillcull.shadow.statistics.sample_size import estimate_sample_size
from skillcull.shadow.statistics.task_types import find_suspect_task_types
from skillcull.shadow.statistics.verdict import (
    LiftEstimate,
    compute_harm_threshold,
    compute_verdict,
)


def simulate_sample(rng, phases, p=0.5, conversation_size=1):
    """Each phase is (episodes, success without the skill, lift)."""
    sizes, base_rates, lifts = zip(*phases, strict=True)
    conversation = np.arange(sum(sizes)) // conversation_size
    offered = (rng.random(sum(sizes)) < p)[conversation]
    success_rate = np.repeat(base_rates, sizes) + np.repeat(lifts, sizes) * offered
    reward = (rng.random(len(offered))[conversation] < success_rate).astype(float)
    return LiftSample(offered, np.full(len(offered), p), reward, conversation, conversation)


def find_delay(sample, start, verdicts, analysis_count=20):
    """Return the episodes after `start` at the first analysis that gives one of `verdicts`."""
    sample_sizes = np.geomspace(30, len(sample) - start, analysis_count).astype(int)
    decided_sizes = (
        n
        for n in sample_sizes
        if compute_verdict(sample[: start + n], "randomised").verdict in verdicts
    )
    return next(decided_sizes, np.inf)


@pytest.mark.parametrize(("lift", "verdict"), [(-0.3, "hurts"), (0.3, "helps")])
@pytest.mark.parametrize("history", [500, 8000])
def test_history_barely_delays_the_verdict_after_a_reversal(history, lift, verdict):
    rng = np.random.default_rng(history)
    samples = [simulate_sample(rng, [(history, 0.5, -lift), (600, 0.5, lift)]) for _ in range(15)]
    with_history = [find_delay(sample, history, [verdict]) for sample in samples]
    without_history = [find_delay(sample[history:], 0, [verdict]) for sample in samples]
    assert np.median(with_history) <= 1.5 * np.median(without_history)
    assert max(with_history) <= 400


def test_last_of_several_changes_gives_the_verdict():
    phases = [(2000, 0.5, 0.3), (800, 0.5, -0.3), (400, 0.5, 0.3)]
    sample = simulate_sample(np.random.default_rng(0), phases)
    assert find_last_change(sample).row == pytest.approx(2800, abs=60)
    assert compute_verdict(sample, "randomised").verdict == "helps"


def test_lift_that_falls_to_zero_is_undecided():
    sample = simulate_sample(np.random.default_rng(0), [(5000, 0.5, 0.3), (600, 0.5, 0)])
    result = compute_verdict(sample, "randomised")
    assert (result.lift.verdict, result.verdict) == ("helps", "undecided")


@pytest.mark.parametrize(
    ("phases", "design"),
    [
        ([(2000, 0.5, 0.1)], {}),
        ([(2000, 0.97, 0)], {"p": 0.9}),
        ([(2000, 0.5, 0)], {"conversation_size": 10}),
        ([(1000, 0.98, 0), (1000, 0.4, 0)], {"p": 0.8}),
    ],
    ids=["plain", "skewed", "clustered", "falling success"],
)
def test_false_change_rate_is_controlled(phases, design):
    rng = np.random.default_rng(0)
    samples = (simulate_sample(rng, phases, **design) for _ in range(100))
    sample_sizes = range(50, 2001, 75)
    assert sum(any(find_last_change(s[:size]) for size in sample_sizes) for s in samples) <= 2


def test_lift_that_falls_to_zero_rarely_hurts():
    rng = np.random.default_rng(0)
    samples = (simulate_sample(rng, [(500, 0.5, 0.3), (1500, 0.5, 0)]) for _ in range(100))
    assert sum(np.isfinite(find_delay(sample, 500, ["hurts"], 15)) for sample in samples) <= 5


def test_false_task_type_harm_rate_is_controlled():
    rng, false_count = np.random.default_rng(0), 0
    for _ in range(100):
        sample, types = simulate_sample(rng, [(2000, 0.5, 0)]), rng.integers(1, 9, 2000)
        suspects = (find_suspect_task_types(sample[:n], types[:n]) for n in range(100, 2001, 100))
        e_value = max((harm.e_value for harms in suspects for harm in harms), default=0)
        false_count += e_value >= compute_harm_threshold([e_value])
    assert false_count <= 5


@pytest.mark.parametrize("kind", ["randomised", "canary"])
@pytest.mark.parametrize(("lift", "start"), [(0, 1600), (0.1, 400), (0.1, 0)])
def test_sample_size_gives_about_an_even_chance_of_a_verdict(kind, lift, start):
    rng, has_verdict = np.random.default_rng(0), []
    for _ in range(50):
        sample = simulate_sample(rng, [(12_000, 0.5 - lift / 2, lift)])
        if kind == "canary":
            rows = np.arange(len(sample))
            offered, task = rows % 2 == 0, rows // 4
            success_rate = rng.uniform(0.25, 0.75, len(rows))[task] + lift * (offered - 0.5)
            reward = (rng.random(len(rows)) < success_rate).astype(float)
            sample = LiftSample(offered, sample.p, reward, rows, task, paired=True)
        comparison = compare_arms(sample[:start])
        if comparison and LiftEstimate.from_comparison(comparison, kind).verdict != "undecided":
            continue
        needed = estimate_sample_size(0.5, **{"canary" if kind == "canary" else "live": comparison})
        predicted_size = needed.canary_runs if kind == "canary" else needed.episodes
        sample_sizes = start + np.linspace(predicted_size / 3, predicted_size, 10).astype(int)
        has_verdict.append(
            any(
                LiftEstimate.from_comparison(compare_arms(sample[:n]), kind).verdict != "undecided"
                for n in sample_sizes
            )
        )
    assert 0.3 <= np.mean(has_verdict) <= 0.75


def test_sample_size_grows_with_uneven_offers_and_library_size():
    comparison = compare_arms(simulate_sample(np.random.default_rng(1), [(300, 0.55, -0.1)]))
    baseline = estimate_sample_size(0.5, comparison).episodes
    assert estimate_sample_size(0.5, comparison, p=0.1).episodes > 2 * baseline
    assert (
        estimate_sample_size(0.5, comparison, harm_error_rate=0.05 / 100).episodes > 1.5 * baseline
    )
