"""SIMULATION of a library experiment, beside one canary for each skill.

    library_experiment.py DATA_DIRECTORY [power] [curve] [validity] [--libraries 100] [--seed 1000]

`power` takes task difficulty, effect sizes and reward noise from published trials. `curve` varies
the number of runs. `validity` uses libraries whose true lifts are known exactly. Seeds below 1000
were used for tuning.
"""

import argparse
import os
import random
from collections import Counter, defaultdict
from contextlib import contextmanager
from functools import cache
from itertools import compress, product
from pathlib import Path
from statistics import fmean
from typing import NamedTuple
from unittest.mock import patch

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from case_verdicts import SIGNS, load_suites

from skillcull.shadow.canary.plan import CanaryBudget
from skillcull.shadow.canary.stopping import compare_task_arms, find_stop_reason
from skillcull.shadow.statistics import case_lift
from skillcull.shadow.statistics.library.allocation import plan_batch
from skillcull.shadow.statistics.library.analysis import LibraryAnalysis, analyze_library
from skillcull.shadow.statistics.library.models import RunRecord
from skillcull.shadow.statistics.lift import ERROR_RATE
from skillcull.shadow.statistics.verdict import LiftEstimate

SKILL_SIGNS = (1,) * 8 + (-1,) * 3 + (0,) * 9
FEW_EFFECTS = (1,) * 3 + (-1,) + (0,) * 16
SKILLS = [f"s{index:02d}" for index in range(len(SKILL_SIGNS))]
TASKS_PER_SKILL = 8
NOISE_NEIGHBORS = 20
FIELDS = ("case_verdict", "verdict")


class Scenario(NamedTuple):
    skills_per_task: int
    is_binary: bool = False
    has_interactions: bool = False
    signs: tuple = SKILL_SIGNS


SCENARIOS = {
    "4 skills a task": Scenario(4),
    "8 skills a task": Scenario(8),
    "2 skills a task": Scenario(2),
    "1 skill a task": Scenario(1),
    "4 a task, pass or fail": Scenario(4, is_binary=True),
    "4 a task, many interactions": Scenario(4, has_interactions=True),
    # These two were added after tuning.
    "4 a task, 4 real effects": Scenario(4, signs=FEW_EFFECTS),
    "8 a task, 4 real effects": Scenario(8, signs=FEW_EFFECTS),
}


def sample_relevance(rng, skills_per_task):
    """Give each skill `TASKS_PER_SKILL` tasks, and each task `skills_per_task` skills."""
    task_count = len(SKILLS) * TASKS_PER_SKILL // skills_per_task
    loads, relevance = np.zeros(task_count), {}
    for skill in rng.permutation(SKILLS).tolist():
        tasks = np.argsort(loads + rng.random(task_count))[:TASKS_PER_SKILL]
        loads[tasks] += 1
        relevance[skill] = [f"t{task}" for task in tasks]
    return relevance


class RealisticLibrary:
    """A skill removes the share of a task's failures, or successes, that it did on a real case.

    So lifts shrink beside other helpful skills. A harmful skill is a real one with swapped arms.
    """

    def __init__(self, rng, suites, scenario):
        self._rng, self._scenario = rng, scenario
        self.relevance = sample_relevance(rng, scenario.skills_per_task)
        self.signs = dict(zip(SKILLS, scenario.signs, strict=True))
        cases = [case for suite in suites for case in suite]
        self._populations = [np.array(arm) for case in cases for arm in case]
        self._population_means = np.array([arm.mean() for arm in self._populations])
        self._noise = {}
        tasks = sorted({task for tasks in self.relevance.values() for task in tasks})
        self._baselines = {task: np.mean(cases[rng.integers(len(cases))][1]) for task in tasks}
        self._shares = defaultdict(dict)
        for skill, sign in self.signs.items():
            suite = suites[rng.integers(len(suites))]
            for task in self.relevance[skill] if sign else ():
                treated, control = map(np.mean, suite[rng.integers(len(suite))][::sign])
                headroom = 1 - control if treated > control else control
                self._shares[task][skill] = (treated - control) / max(headroom, 1e-9)
        # With interactions, each skill with an effect is cancelled by a quarter of the others.
        self._blockers = {
            skill: {s for s in SKILLS if s != skill and self.signs[s] and rng.random() < 0.25}
            for skill in SKILLS
            if scenario.has_interactions
        }

    def compute_lift_sizes(self):
        """Return each real effect on each task: alone, and beside a random half of the others."""
        sizes = []
        for task, shares in self._shares.items():
            for skill in shares:
                others = {s for s in shares if s != skill and self._rng.random() < 0.5}
                lifts = (
                    self._compute_mean(task, b | {skill}) - self._compute_mean(task, b)
                    for b in (set(), others)
                )
                sizes.append([self.signs[skill] * lift for lift in lifts])
        return sizes

    def _compute_mean(self, task, installed):
        shares = [
            share
            for skill, share in self._shares[task].items()
            if skill in installed
            and not self._blockers.get(skill, set()) & installed & self._shares[task].keys()
        ]
        mean = self._baselines[task]
        for share in sorted(shares, reverse=True):
            mean += share * (1 - mean if share > 0 else mean)
        return mean

    def sample_reward(self, task, installed):
        mean = self._compute_mean(task, installed)
        if self._scenario.is_binary:
            return float(self._rng.random() < mean)
        # The noise is that of a real case with a similar mean, rescaled to exactly this mean.
        if (task, mean) not in self._noise:
            nearest = np.argsort(np.abs(self._population_means - mean))[:NOISE_NEIGHBORS]
            rewards = self._populations[self._rng.choice(nearest)]
            if mean > rewards.mean():
                rewards = 1 - (1 - rewards) * (1 - mean) / max(1 - rewards.mean(), 1e-9)
            else:
                rewards = rewards * mean / max(rewards.mean(), 1e-9)
            self._noise[task, mean] = rewards.tolist()
        rewards = self._noise[task, mean]
        return rewards[self._rng.integers(len(rewards))]


def run_experiment(relevance, sample_reward, seed, max_runs=100_000, max_rounds=None):
    records = []
    while batch := plan_batch(
        records, relevance, seed=seed, remaining_runs=max_runs - len(records), max_rounds=max_rounds
    ):
        records += [RunRecord(run, sample_reward(run.task, run.installed)) for run in batch]
    return records


@contextmanager
def override_error_rate(error_rate):
    with (
        patch.object(case_lift, "ERROR_RATE", error_rate),
        patch.object(LiftEstimate.from_comparison.__func__, "__defaults__", (error_rate,)),
    ):
        yield


def run_single_canaries(library):
    """Return each skill's verdicts, alone against no skills, and the total number of runs."""
    verdicts, run_count, budget = {}, 0, CanaryBudget()
    for skill, tasks in library.relevance.items():
        cases = [case_lift.CaseSamples([], []) for _ in tasks]
        for _ in range(budget.get_round_count(len(tasks))):
            for task, case in zip(tasks, cases, strict=True):
                case.treated.append(library.sample_reward(task, {skill}))
                case.control.append(library.sample_reward(task, set()))
            run_count += 2 * len(tasks)
            if find_stop_reason(cases, budget):
                break
        lift = LiftEstimate.from_comparison(compare_task_arms(cases), "canary")
        verdicts[skill] = (case_lift.compute_case_verdict(cases).verdict, lift.verdict)
    return verdicts, run_count


def get_verdicts(records, relevance):
    skills = LibraryAnalysis(records, relevance).skills
    return {skill.name: (skill.case_verdict, skill.verdict) for skill in skills}


def score_verdicts(verdicts, signs):
    """Return the share of real effects found, and the share of false verdicts, for each field."""
    found, false = [], []
    for field in range(len(FIELDS)):
        decided = {
            s: SIGNS.get(v[field], 0) for s, v in verdicts.items() if v[field] != "undecided"
        }
        right = [skill for skill, sign in decided.items() if sign == signs[skill]]
        found.append(
            sum(signs[s] != 0 for s in right) / max(np.count_nonzero([*signs.values()]), 1)
        )
        false.append(1 - len(right) / len(decided) if decided else 0)
    return [*found, *false]


def report_power(suites, seeds, names):
    print("Runs; found by case_verdict and verdict; share of false ones among each")
    for name in names:
        rows = defaultdict(list)
        for seed in seeds:
            library = RealisticLibrary(np.random.default_rng(seed), suites, SCENARIOS[name])
            results = {"One at a time": run_single_canaries(library)}
            # e-BY's level is between these two, unless it makes a false discovery.
            for count in (np.count_nonzero(SCENARIOS[name].signs), 1):
                with override_error_rate(ERROR_RATE * count / len(SKILLS)):
                    results[f"One at a time, at 5% * {count}/20"] = run_single_canaries(library)
            third = results["One at a time"][1] // 3
            for label, max_runs in {"a third of the runs": third, "by default": 100_000}.items():
                records = run_experiment(library.relevance, library.sample_reward, seed, max_runs)
                results[f"Library, {label}"] = (
                    get_verdicts(records, library.relevance),
                    len(records),
                )
            for label, (verdicts, run_count) in results.items():
                rows[label].append([run_count, *score_verdicts(verdicts, library.signs)])
            kinds = Counter(record.run.kind for record in records)
            rows["kinds"].append([kinds[k] for k in ("library", "screening", "confirmation")])
            rows["lifts"] += library.compute_lift_sizes()
        print(f"{name}; runs by phase: {np.mean(rows.pop('kinds'), axis=0).round()}")
        lifts = np.mean(rows.pop("lifts"), axis=0).round(2)
        print(f"  Mean lift alone, and beside half the others: {lifts}")
        for label, values in rows.items():
            run_count, *shares = np.mean(values, axis=0)
            print(f"  {label:34}{run_count:6.0f}", *(f"{share:6.1%}" for share in shares))


def report_curve(suites, seeds, names):
    print("With --rounds 20, interrupted after a number of runs; columns as for power")
    for name in names:
        rows = defaultdict(list)
        for seed in seeds:
            library = RealisticLibrary(np.random.default_rng(seed), suites, SCENARIOS[name])
            records = run_experiment(library.relevance, library.sample_reward, seed, max_rounds=20)
            for run_count in range(400, 1500, 100):
                verdicts = get_verdicts(records[:run_count], library.relevance)
                rows[run_count].append(score_verdicts(verdicts, library.signs))
        print(name)
        for run_count, values in rows.items():
            print(f"{run_count:6}", *(f"{share:6.1%}" for share in np.mean(values, axis=0)))


def build_validity_scenarios():
    """Return functions from a task's index and the installed skills to equally likely rewards."""
    a, b, c, d, e, f = SKILLS[:6]

    def list_opposite_rewards(task, skills):
        return [0.15 + (0.7 * (a not in skills) if task == 0 else 0.1 * (a in skills))]

    def list_interacting_rewards(_task, skills):
        effects = bool({a, b} & skills) + ({c, d} <= skills) - ({e, f} <= skills)
        return [0.3 + 0.25 * effects + noise for noise in (-0.05, -0.05, -0.05, 0.15)]

    return {
        "No effects, pass or fail": lambda task, _: [1] * (task + 1) + [0] * (8 - task),
        "No effects, 95% pass": lambda *_: [1] * 19 + [0],
        "Skewed: a skill fails 1 run in 10, and adds 0.1 otherwise": lambda _, skills: (
            [1] * 9 + [0] if a in skills else [0.9]
        ),
        "A skill adds 0.1 on 7 tasks, and loses 0.7 on 1": list_opposite_rewards,
        "Two skills help alone, and cancel out": lambda _, skills: (
            [1, 1, 1, 1, 0] if (a in skills) != (b in skills) else [1, 0, 0, 0, 0]
        ),
        "Duplicates, complements and a conflict": list_interacting_rewards,
    }


def compute_true_signs(records, skills, list_rewards):
    """Return the sign of each skill's exact lift, over the subsets that it could have run with."""

    @cache
    def compute_lift(skill, task, varied):
        others = sorted(varied - {skill})
        subsets = (set(compress(others, bits)) for bits in product((0, 1), repeat=len(others)))
        return fmean(
            fmean(list_rewards(task, subset | {skill})) - fmean(list_rewards(task, subset))
            for subset in subsets
        )

    runs = [record.run for record in records if record.run.kind == "screening"]
    lifts = {
        skill: fmean(compute_lift(skill, int(r.task), r.varied) for r in runs if skill in r.varied)
        for skill in skills
    }
    return {skill: np.sign(round(lift, 9)) for skill, lift in lifts.items()}


def report_validity(seeds):
    print("8 skills on 8 tasks. False share of case_verdict and verdict; then events per library")
    relevance = dict.fromkeys(SKILLS[:8], tuple("01234567"))
    for name, list_rewards in build_validity_scenarios().items():
        false_shares, events = [], Counter()
        for seed in seeds:
            rng = random.Random(seed)

            def sample_reward(task, skills, rng=rng, list_rewards=list_rewards):
                return rng.choice(list_rewards(int(task), skills))

            records = run_experiment(relevance, sample_reward, seed)
            result = analyze_library(records, relevance)
            verdicts = {
                skill.name: (skill.case_verdict, skill.verdict)
                for skill in result.skills
                if skill.case_verdict != "undecided" or skill.verdict != "undecided"
            }
            signs = compute_true_signs(records, verdicts, list_rewards)
            false_shares.append(score_verdicts(verdicts, signs)[2:])
            events.update(f"{i.kind} {'+'.join(i.skills)}" for i in result.interactions)
            events.update(f"library {f} {getattr(result.library, f)}" for f in FIELDS)
            if result.drop and result.drop.status == "passed":
                events["drop set passed"] += 1
                events["s00+s01 dropped"] += {*SKILLS[:2]} <= {*result.drop.skills}
        print(f"{name}:", *(f"{share:.1%}" for share in np.mean(false_shares, axis=0)))
        print("  " + "; ".join(f"{k} {n / len(seeds):.1%}" for k, n in sorted(events.items())))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("parts", nargs="*", default=["power", "curve", "validity"])
    parser.add_argument("--libraries", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--scenario", action="append", choices=SCENARIOS)
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.libraries)
    for part, report in {"power": report_power, "curve": report_curve}.items():
        if part in arguments.parts:
            report(load_suites(arguments.data_directory), seeds, arguments.scenario or SCENARIOS)
    if "validity" in arguments.parts:
        report_validity(seeds)


if __name__ == "__main__":
    main()
