"""SIMULATIONS of the verdict rule under continuous monitoring: errors, delays, and "Needs".

    verdicts.py [errors] [delays] [needs] [pooling] [--runs 200]

Outcomes are sampled from synthetic probabilities, without a model.
"""

import argparse
import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from skillcull.shadow.statistics.lift import LiftSample, compare_arms
from skillcull.shadow.statistics.pooled_evidence import pool_results
from skillcull.shadow.statistics.sample_size import estimate_sample_size
from skillcull.shadow.statistics.verdict import LiftEstimate, compute_verdict


def simulate_live(rng, phases, p=0.5, conversation_size=1):
    """Each phase is (episodes, success without the skill, lift)."""
    sizes, bases, lifts = zip(*phases, strict=True)
    conversation = np.arange(sum(sizes)) // conversation_size
    offered = (rng.random(sum(sizes)) < p)[conversation]
    success_rate = np.repeat(bases, sizes) + np.repeat(lifts, sizes) * offered
    reward = (rng.random(len(offered))[conversation] < success_rate).astype(float)
    return LiftSample(offered, np.full(len(offered), p), reward, conversation, conversation)


def simulate_canary(rng, size, lift, rounds=2):
    """Each task has its own difficulty and lift, and runs `rounds` times in each arm."""
    task, offered = np.arange(size) // (2 * rounds), np.arange(size) % 2 == 0
    success_rate = (
        rng.uniform(0.25, 0.75, size)[task]
        + (offered - 0.5) * rng.normal(lift, abs(lift) / 2, size)[task]
    )
    reward = (rng.random(size) < success_rate).astype(float)
    return LiftSample(offered, np.full(size, 0.5), reward, np.arange(size), task, paired=True)


def find_first_look(sample, start, looks, verdicts):
    """Return the first of `looks`, in episodes after `start`, that gives one of `verdicts`."""
    matches = (
        n for n in looks if compute_verdict(sample[: start + n], "randomised").verdict in verdicts
    )
    return next(matches, np.inf)


def print_errors(rng, run_count):
    print("| True lift | Setting | Runs with a false verdict in 60 looks |\n|---|---|---|")
    looks, decisive_verdicts = np.geomspace(10, 3000, 60).astype(int), ("helps", "hurts")
    scenarios = [
        ("0", "Half pass", [(3000, 0.5, 0)], {}, decisive_verdicts),
        (
            "0",
            "97% pass, offered 90% of the time",
            [(3000, 0.97, 0)],
            {"p": 0.9},
            decisive_verdicts,
        ),
        (
            "0",
            "Conversations of 5 episodes",
            [(3000, 0.5, 0)],
            {"conversation_size": 5},
            decisive_verdicts,
        ),
        (
            "0",
            "Success falls from 95% to 50%",
            [(1500, 0.95, 0), (1500, 0.5, 0)],
            {},
            decisive_verdicts,
        ),
        ("+30, then 0", "False `hurts`", [(3000, 0.5, 0.3), (3000, 0.5, 0)], {}, ("hurts",)),
        ("−30, then 0", "False `helps`", [(3000, 0.5, -0.3), (3000, 0.5, 0)], {}, ("helps",)),
    ]
    for lift, setting, phases, design, false_verdicts in scenarios:
        samples = (simulate_live(rng, phases, **design) for _ in range(run_count))
        first_looks = [find_first_look(s, len(s) - 3000, looks, false_verdicts) for s in samples]
        print(f"| {lift} | {setting} | {np.isfinite(first_looks).mean():.1%} |", flush=True)


def print_delays(rng, run_count):
    print("| Earlier episodes | Lift | Median episodes to the new verdict | With no history |")
    print("|---|---|---|---|")
    looks = np.geomspace(30, 4000, 50).astype(int)
    cases = [(1000, 30, -30), (10_000, 30, -30), (10_000, -30, 30), (10_000, 20, -20)]
    for size, before, after in [*cases, (10_000, 30, -10), (10_000, 10, -30)]:
        verdict, delays = ("hurts" if after < 0 else "helps",), []
        for _ in range(run_count // 4):
            sample = simulate_live(rng, [(size, 0.5, before / 100), (4000, 0.5, after / 100)])
            with_history = find_first_look(sample, size, looks, verdict)
            delays.append((with_history, find_first_look(sample[size:], 0, looks, verdict)))
        with_history, without_history = np.median(delays, axis=0)
        print(
            f"| {size:,} | {before:+} to {after:+} | {with_history:.0f} | {without_history:.0f} |"
        )


def measure_needs(sample, start, kind):
    """Return the predicted and actual additional sample sizes, or None if already decided."""
    first = compare_arms(sample[:start]) if start else None
    if first and LiftEstimate.from_comparison(first, kind).verdict != "undecided":
        return None
    needed = estimate_sample_size(0.5, **{"canary" if kind == "canary" else "live": first})
    predicted = needed.canary_runs if kind == "canary" else needed.episodes
    for added in np.geomspace(20, len(sample) - start, 120).astype(int):
        if (
            LiftEstimate.from_comparison(compare_arms(sample[: start + added]), kind).verdict
            != "undecided"
        ):
            return predicted, added
    return predicted, np.inf


def print_needs(rng, run_count):
    print("| Evidence | True lift | So far | Median Needs | Median taken | Verdict within Needs |")
    print("|---" * 6 + "|")
    for kind in ("randomised", "canary"):
        for points, start in ((10, 0), (20, 100), (10, 400), (5, 1600), (0, 400), (0, 1600)):
            samples = (
                simulate_canary(rng, 16_000, points / 100)
                if kind == "canary"
                else simulate_live(rng, [(16_000, 0.5 - points / 200, points / 100)])
                for _ in range(run_count // 2)
            )
            pairs = np.array([pair for s in samples if (pair := measure_needs(s, start, kind))])
            predicted, actual = np.median(pairs, axis=0)
            coverage = np.mean(pairs[:, 1] <= pairs[:, 0])
            cells = f"{start:,} | {predicted:,.0f} | {actual:,.0f} | {coverage:.0%}"
            print(f"| {kind} | {points:+} | {cells} |", flush=True)


def print_pooling(rng, run_count):
    print("| True lift | Canary runs | Live episodes | Verdict from either | With pooling |")
    print("|---" * 5 + "|")
    for points, runs, size in ((20, 40, 200), (20, 120, 200), (10, 200, 600), (0, 120, 600)):
        found = np.zeros((run_count, 2), bool)
        for row in found:
            canary = compute_verdict(simulate_canary(rng, runs, points / 100), "canary")
            sample = simulate_live(rng, [(size, 0.5 - points / 200, points / 100)])
            for look in np.linspace(20, size, 10).astype(int):
                live = compute_verdict(sample[:look], "randomised")
                is_decided = bool({live.verdict, canary.verdict} & {"helps", "hurts"})
                row |= [is_decided, is_decided or bool(pool_results(live, canary))]
        shares = " | ".join(f"{share:.1%}" for share in found.mean(axis=0))
        print(f"| {points:+} | {runs} | {size} | {shares} |", flush=True)


def main():
    tables = {
        "errors": print_errors,
        "delays": print_delays,
        "needs": print_needs,
        "pooling": print_pooling,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables))
    parser.add_argument("--runs", type=int, default=200)
    options = parser.parse_args()
    for name in options.tables:
        tables[name](np.random.default_rng(0), options.runs)
        print()


if __name__ == "__main__":
    main()
