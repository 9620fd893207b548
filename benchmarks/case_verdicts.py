"""REPLAY of published repeated trials through the canary's stopping rule, and other rules.

    case_verdicts.py DATA_DIRECTORY [replay] [validity] [limits] [--replays 200]

`replay` resamples each case's real rewards. `validity` is a SIMULATION of cases whose mean lift is
exactly 0. `limits` computes how few runs any distribution-free test could need.
"""

import argparse
import math
import os
from collections import defaultdict
from itertools import chain
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from common import load_records

from skillcull.shadow.canary.plan import CanaryBudget
from skillcull.shadow.canary.stopping import compare_task_arms, find_stop_reason
from skillcull.shadow.statistics.case_lift import CaseSamples, compute_case_verdict
from skillcull.shadow.statistics.verdict import LiftEstimate

ROUNDS = 5
THRESHOLD = 40
"""The e-value at which one side of a two-sided 5% test rejects."""
PASS_REWARD = 0.75
"""A judge's score of 4 out of 5."""
VARYING_RANGE = 0.5
SIGNS = {"helps": 1, "hurts": -1}

# Each case is a pair of reward populations: with the skill, and without it.
ZERO_LIFT_SUITES = {
    "1 case, half pass": [([0, 1], [0, 1])],
    "4 cases, 90% pass": [([0] + [1] * 9,) * 2] * 4,
    "Skewed: 1 in 10 runs with the skill scores 0": [([0] + [1] * 9, [0.9])] * 3,
    "Skewed: 1 in 4": [([0, 1, 1, 1], [0.75])] * 3,
    "No variance: 9 cases +0.1, 1 case -0.9": [([0.6], [0.5])] * 9 + [([0.1], [1])],
    "Pass or fail: 3 cases +1/3, 1 case -1": [([1], [0, 1, 1])] * 3 + [([0], [1])],
}


def load_suites(data_directory):
    """Return the single runs of each skill and model, on cases with 5 runs in each arm."""
    groups = defaultdict(lambda: defaultdict(lambda: ([], [])))
    for row in load_records(data_directory / "trials.jsonl.gz"):
        if not row["averaged"]:
            case = groups[row["skill"], row["model"]][row["case"]]
            case[row["arm"] == "without"].append(row["reward"])
    suites = (
        [case for case in cases.values() if min(map(len, case)) >= 5]
        for _, cases in sorted(groups.items())
    )
    return [suite for suite in suites if len(suite) >= 3]


def compute_true_lift(suite):
    return np.mean([np.mean(treated) - np.mean(control) for treated, control in suite])


def sample_rewards(rng, suite, round_count):
    """The axes are case, arm and round."""
    return np.array([[rng.choice(arm, round_count) for arm in case] for case in suite], float)


def iter_rounds(rewards):
    for count in range(1, rewards.shape[2] + 1):
        cases = [CaseSamples(*case) for case in rewards[..., :count].tolist()]
        yield cases, 2 * len(cases) * count


# Each rule returns the sign of its verdict, and the number of runs that it used.


def apply_case_verdict(rewards, _rng):
    for cases, run_count in iter_rounds(rewards):
        if (verdict := compute_case_verdict(cases).verdict) != "undecided":
            return SIGNS.get(verdict, 0), run_count
    return 0, rewards.size


def get_verdict_sign(cases):
    return SIGNS.get(LiftEstimate.from_comparison(compare_task_arms(cases), "canary").verdict, 0)


def replay_canary(rewards, budget):
    """Apply the product's stopping rule, which considers both verdicts."""
    rounds = iter_rounds(rewards)
    cases, count = next(r for r in rounds if r[1] == rewards.size or find_stop_reason(r[0], budget))
    case_sign, sign = SIGNS.get(compute_case_verdict(cases).verdict, 0), get_verdict_sign(cases)
    return {
        "Canary: either answer": (sign or case_sign, count),
        "Canary: `case_verdict`": (case_sign, count),
        "Canary: `verdict`": (sign, count),
    }


def apply_verdict(rewards, _rng):
    for cases, run_count in iter_rounds(rewards):
        if run_count >= CanaryBudget().min_runs and (sign := get_verdict_sign(cases)):
            return sign, run_count
    return 0, rewards.size


def apply_threshold(rewards, _rng):
    return int((rewards[:, 0] - rewards[:, 1]).mean() >= 0.05 - 1e-9), rewards.size


def apply_sign_test(rewards, _rng):
    """One-sided at 5% in each direction, over all pairs, without ties."""
    differences = rewards[:, 0] - rewards[:, 1]
    wins, losses = int((differences > 0).sum()), int((differences < 0).sum())
    tail = sum(math.comb(wins + losses, count) for count in range(min(wins, losses) + 1))
    return int(np.sign(wins - losses)) * (tail / 2 ** (wins + losses) <= 0.05), rewards.size


def apply_pair_bets(values, stake):
    """Bet on each of `values`, from -1 to 1, in both directions, and stop after any pair."""
    e_values = np.cumprod(1 + stake * np.outer(values, [1, -1]), axis=0)
    for index, direction in np.argwhere(e_values >= THRESHOLD):
        return (1, -1)[direction], 2 * (index + 1)
    return 0, 2 * len(values)


def apply_sequential_sign_test(rewards, rng):
    """Tests that no case differs, which says nothing about the sign of the mean lift."""
    signs = np.sign(rewards[:, 0] - rewards[:, 1]).T
    return apply_pair_bets(rng.permuted(signs, axis=1).ravel(), 0.8)


def apply_random_cases(suite, rng, round_count):
    """Valid after every pair, because cases are drawn with replacement. Some may never run."""
    cases = (suite[index] for index in rng.integers(len(suite), size=len(suite) * round_count))
    return apply_pair_bets([rng.choice(t) - rng.choice(c) for t, c in cases], 0.95)


def apply_adaptive_allocation(suite, rng, round_count):
    """Run an arm of a case twice a round once its rewards vary, within the same total of runs.

    The mean of the two is that round's reward. The count is chosen beforehand, so it stays valid.
    """
    cases, run_count = [CaseSamples([], []) for _ in suite], 0
    arms = list(zip(chain(*suite), chain(*cases), strict=True))
    while True:
        counts = [1 + (len(seen) > 1 and np.ptp(seen) >= VARYING_RANGE) for _, seen in arms]
        if (remaining := len(arms) * round_count - run_count) < len(arms):
            return 0, run_count
        if sum(counts) > remaining:
            counts = [1] * len(arms)
        for (population, seen), count in zip(arms, counts, strict=True):
            seen.append(rng.choice(population, int(count)).mean())
        run_count += sum(counts)
        if (verdict := compute_case_verdict(cases).verdict) != "undecided":
            return SIGNS.get(verdict, 0), run_count


RULES = {
    "`case_verdict` alone": apply_case_verdict,
    "`verdict` alone": apply_verdict,
    "Lift of 0.05 or more": apply_threshold,
    "Exact sign test": apply_sign_test,
    "Sequential test that no case differs": apply_sequential_sign_test,
}
RANDOM_CASES_RULE = "Random cases, stopping after any pair"
ADAPTIVE_RULE = "More runs for the cases that vary"


def replay_suites(rng, suites, replay_count, rounds=ROUNDS):
    """Return, by rule, an array whose axes are suite, replay, and (sign, run count)."""
    results = defaultdict(list)
    for suite in suites:
        round_count = CanaryBudget(rounds).get_round_count(len(suite))
        (adaptive_rng,) = rng.spawn(1)
        for _ in range(replay_count):
            rewards = sample_rewards(rng, suite, round_count)
            for name, result in replay_canary(rewards, CanaryBudget(rounds)).items():
                results[name].append(result)
            for name, apply_rule in RULES.items():
                results[name].append(apply_rule(rewards, rng))
            results[RANDOM_CASES_RULE].append(apply_random_cases(suite, rng, round_count))
            results[ADAPTIVE_RULE].append(
                apply_adaptive_allocation(suite, adaptive_rng, round_count)
            )
    return {name: np.reshape(rows, (len(suites), -1, 2)) for name, rows in results.items()}


def print_replay_table(rng, title, suites, replay_count, rounds=ROUNDS):
    null_suites = [[(control, control) for _, control in suite] for suite in suites]
    null_results = replay_suites(rng, null_suites, replay_count, rounds)
    lift = np.mean([compute_true_lift(suite) for suite in suites])
    print(f"\n{title}: {len(suites)} suites, mean lift {lift:.2f}\n")
    print(
        "| Rule | Found | Runs | Flips | False, equal arms | Runs, equal arms |\n"
        + "|---" * 6
        + "|"
    )
    for name, results in replay_suites(rng, suites, replay_count, rounds).items():
        signs, run_counts = results[..., 0], results[..., 1]
        found, false = (signs == 1).mean(), (null_results[name][..., 0] != 0).mean()
        flips = (signs[:, 1:] != signs[:, :-1]).mean()
        null_cells = f"{false:.1%} | {null_results[name][..., 1].mean():.1f}"
        print(f"| {name} | {found:.1%} | {run_counts.mean():.1f} | {flips:.1%} | {null_cells} |")


def print_replays(rng, all_suites, replay_count):
    suites = [suite for suite in all_suites if compute_true_lift(suite) >= 0.1]
    pass_fail = [
        [[1.0 * (np.array(arm) >= PASS_REWARD) for arm in case] for case in suite]
        for suite in suites
    ]
    # Half of the treated runs are drawn from the control arm's rewards.
    halved = [[(t * len(c) + c * len(t), c) for t, c in suite] for suite in suites]
    settings = {
        "All skills": suites,
        "Skills on which the constants were not tuned": suites[1::2],
        "Pass or fail": pass_fail,
        "Halved lifts": halved,
        "Real lifts below 0.1": [s for s in all_suites if compute_true_lift(s) < 0.1],
    }
    for title, selected in settings.items():
        print_replay_table(rng, title, selected, replay_count)
    print_replay_table(rng, "All skills, default rounds", suites, replay_count, None)
    small = [suite for suite in suites if len(suite) <= 4]
    print_replay_table(rng, "3 or 4 cases, default rounds", small, replay_count, None)


def print_validity(rng, replay_count):
    print("\nFalse `helps` or `hurts` in 20 rounds, with a mean lift of 0\n")
    results = replay_suites(rng, list(ZERO_LIFT_SUITES.values()), replay_count, 20)
    print(f"| Cases | {' | '.join(results)} |\n" + "|---" * (len(results) + 1) + "|")
    for index, title in enumerate(ZERO_LIFT_SUITES):
        rates = (f"{(result[index, :, 0] != 0).mean():.1%}" for result in results.values())
        print(f"| {title} | {' | '.join(rates)} |")


def compute_information(suite):
    """Return the KL divergence per run from the nearest suite with no lift.

    The first value is for equal numbers of runs, and the second for the best allocation.
    """
    stakes = np.geomspace(0.05, 200, 200)[:, None]
    offsets = np.geomspace(1e-6, 1, 200)
    growth = []
    for scores in (scores for t, c in suite for scores in (np.array(t), 1 - np.array(c))):
        log_factors = np.log(offsets[:, None] + stakes[..., None] * scores).mean(axis=2)
        growth.append((log_factors + 1 - offsets - stakes / 2).max(axis=1))
    growth, stakes = np.array(growth), stakes.ravel()
    best = equal = growth.mean(axis=0).max()
    for _ in range(20):  # Dinkelbach's method: a share of the runs is inverse to its stake
        indices = ((growth - best) / stakes).argmax(axis=1)
        best = np.average(growth[range(len(growth)), indices], weights=1 / stakes[indices])
    return equal, best


def print_limits(all_suites):
    suites = [suite for suite in all_suites if compute_true_lift(suite) >= 0.1]
    power, error_rate = 0.95, 1 / THRESHOLD
    divergence = sum(p * math.log(p / q) for p, q in [(power, error_rate), (0.05, 1 - error_rate)])
    equal, best = np.mean([divergence / np.array(compute_information(s)) for s in suites], axis=0)
    print("\nLower bounds on the mean runs of any valid test with 95% power on each skill:")
    print(
        f"{equal:.1f} with equal runs for each case and arm, {best:.1f} with the best allocation."
    )
    print(f"One round is {np.mean([2 * len(suite) for suite in suites]):.1f} runs.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("parts", nargs="*", default=["replay", "validity", "limits"])
    parser.add_argument("--replays", type=int, default=200)
    arguments = parser.parse_args()
    suites = load_suites(arguments.data_directory)
    if "replay" in arguments.parts:
        print_replays(np.random.default_rng(1), suites, arguments.replays)
    if "validity" in arguments.parts:
        print_validity(np.random.default_rng(2), arguments.replays)
    if "limits" in arguments.parts:
        print_limits(suites)


if __name__ == "__main__":
    main()
