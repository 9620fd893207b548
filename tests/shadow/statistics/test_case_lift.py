import itertools

import numpy as np
import pytest

from skillcull.shadow.statistics import case_lift
from skillcull.shadow.statistics.case_costs import compare_costs
from skillcull.shadow.statistics.case_lift import CaseSamples, compute_case_verdict


def sample_cases(rng, populations, round_count):
    return [
        CaseSamples(*(rng.choice(arm, round_count).tolist() for arm in case))
        for case in populations
    ]


@pytest.mark.parametrize(
    "populations",
    [
        pytest.param([([0, 1], [0, 1])], id="one-case"),
        pytest.param([([0, 1, 1, 1], [0.75])] * 3, id="skewed"),
        pytest.param([([0] + [1] * 19, [0.95])] * 2, id="rare-failure"),
        pytest.param([([0.6], [0.5])] * 9 + [([0.1], [1])], id="no-variance"),
        pytest.param([([1], [0, 1, 1])] * 3 + [([0], [1])], id="opposite-effects"),
        pytest.param([([0.5, 1, 1], [0, 0.25, 1]), ([0, 1], [0.5])], id="positive-lift"),
    ],
)
def test_interval_covers_the_lift_at_every_round(populations):
    """The last interval is the intersection of all rounds', so this covers any stopping rule."""
    rng, lift = np.random.default_rng(0), np.mean([np.mean(t) - np.mean(c) for t, c in populations])
    lifts = [compute_case_verdict(sample_cases(rng, populations, 40)).lift for _ in range(200)]
    assert np.mean([not result.low - 1e-4 <= lift <= result.high + 1e-4 for result in lifts]) < 0.05


def test_expected_e_value_is_at_most_one():
    """Exact, over all outcomes of two rounds of two cases."""
    rates, expectation = np.array([[0.9, 0.3], [0.2, 0.55]]), 0
    for outcomes in itertools.product([0.0, 1.0], repeat=8):
        scores = np.reshape(outcomes, (2, 2, 2))
        log_factors, stakes = case_lift._compute_round_bets(scores)
        e_values = np.exp((log_factors - stakes * rates.mean()).sum(axis=0))
        expectation += np.where(scores, rates, 1 - rates).prod() * e_values
    assert (expectation <= 1).all()
    assert case_lift._BET_WEIGHTS.sum() == pytest.approx(1)


def test_swapping_the_arms_mirrors_the_interval():
    rng = np.random.default_rng(1)
    for _ in range(50):
        rewards = rng.choice([0, 0.25, 1], (rng.integers(1, 6), 2, rng.integers(1, 9)))
        lift, mirrored = (
            compute_case_verdict([CaseSamples(*case) for case in values.tolist()]).lift
            for values in (rewards, rewards[:, ::-1])
        )
        assert (lift.low, lift.high) == pytest.approx((-mirrored.high, -mirrored.low))
        assert -1 <= lift.low <= lift.estimate <= lift.high <= 1


@pytest.mark.parametrize(
    ("treated", "control", "round_count", "verdict"),
    [
        (1, 0, 2, "undecided"),
        (1, 0, 5, "helps"),
        (0, 1, 5, "hurts"),
        (0.8, 0.79, 20, "undecided"),
        (0.5, 0.5, 100, "no-effect"),
        (1, 1, 500, "undecided"),
    ],
)
def test_verdict_on_one_constant_case(treated, control, round_count, verdict):
    case = CaseSamples([treated] * round_count, [control] * round_count)
    assert compute_case_verdict([case]).verdict == verdict


def test_extra_runs_of_one_case_do_not_outweigh_another():
    cases = [CaseSamples([1] * 50, [0] * 50), CaseSamples([0], [1])]
    verdict, lift = compute_case_verdict(cases)
    assert (verdict, lift.estimate) == ("undecided", 0)


def test_case_without_runs_prevents_a_verdict():
    verdict, lift = compute_case_verdict([CaseSamples([1] * 9, [0] * 9), CaseSamples([], [])])
    assert (verdict, lift.low, lift.high) == ("undecided", -1, 1)
    assert compute_case_verdict([CaseSamples([1], [])]) == ("undecided", None)


@pytest.mark.parametrize("round_count", [1, 2, 5])
def test_cost_interval_covers_the_change(round_count):
    rng, scales = np.random.default_rng(2), [1e3, 2e3, 5e3, 2e4]
    misses = 0
    for _ in range(200):
        noise = rng.lognormal(0, 0.5, (len(scales), 2, round_count))
        cases = [
            CaseSamples(list(1.4 * scale * treated), list(scale * control))
            for scale, (treated, control) in zip(scales, noise, strict=True)
        ]
        cost = compare_costs(cases)
        misses += cost.low is not None and not cost.low <= 0.4 <= cost.high
    assert misses <= 10


def test_costs_are_paired_by_case():
    cases = [CaseSamples([1.4 * scale] * 5, [scale] * 5) for scale in (100, 1000, 3000, 10_000)]
    cost = compare_costs([*cases, CaseSamples([1e9], [])])
    assert (cost.treated, cost.control, cost.change) == (4935, 3525, 0.4)
    assert 0.2 < cost.low < 0.4 < cost.high < 0.6


def test_too_few_costs_give_no_interval():
    assert compare_costs([CaseSamples([3], [2])]).model_dump() == {
        "treated": 3, "control": 2, "change": 0.5, "low": None, "high": None,
    }  # fmt: skip
    assert compare_costs([CaseSamples([3], [0])]) is None
    assert compare_costs([]) is None
