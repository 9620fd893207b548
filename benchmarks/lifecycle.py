"""A closed-loop SIMULATION of library governance that runs the product's lifecycle code.

    lifecycle.py [--sizes 3000 30000 120000] [--seeds 20] [--first-seed 0] [--equal-tasks]
                 [--no-baselines] [--canary-runs 40] [--oracle] [--false-verdict-runs 400]

Each episode is a task for one skill. Outcomes are sampled from synthetic probabilities, without a
model.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from statistics import NormalDist

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from skillcull.core.config.settings import FitnessSettings, LifecycleSettings
from skillcull.core.releases.release import SkillStatus
from skillcull.shadow.lifecycle.live_tests import update_live_test
from skillcull.shadow.lifecycle.planner import plan_transitions
from skillcull.shadow.lifecycle.transitions import AssessedSkill
from skillcull.shadow.statistics import fitness
from skillcull.shadow.statistics.assessment import SkillAssessment, SkillHistory
from skillcull.shadow.statistics.assessor import SkillAssessor
from skillcull.shadow.statistics.episode_log import (
    CategoricalColumn,
    EpisodeLog,
    OfferGroup,
    VersionEpisodes,
)

CYCLES = 60
KINDS = np.array(["helpful"] * 30 + ["neutral"] * 12 + ["harmful"] * 9 + ["reversing"] * 9)
THRESHOLDS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
CANARY_SKILL_COUNT = 15
ORACLE_SHARPNESS = 3


def get_effect_signs(cycle):
    is_harmful = (KINDS == "harmful") | ((KINDS == "reversing") & (cycle >= CYCLES // 2))
    return np.where(is_harmful, -1, KINDS != "neutral")


@dataclass
class SimulatedLibrary:
    task_shares: np.ndarray
    base_logits: np.ndarray
    """The logit of success with no skill."""
    effect_sizes: np.ndarray
    """The size of each skill's effect, as a logit."""

    @classmethod
    def sample(cls, rng, difficulty_stddev):
        usage_weights = rng.permutation(1 / np.arange(1, len(KINDS) + 1))
        base_logits = rng.normal(0.4, difficulty_stddev, len(KINDS))
        return cls(
            usage_weights / usage_weights.sum(), base_logits, rng.uniform(0.4, 1.2, len(KINDS))
        )

    def get_success_rates(self, cycle):
        """Return the success probabilities without and with each skill."""
        with_skill = self.base_logits + self.effect_sizes * get_effect_signs(cycle)
        return 1 / (1 + np.exp(-self.base_logits)), 1 / (1 + np.exp(-with_skill))


class EpisodeLogBuilder:
    """Build the same `EpisodeLog` that the report loads from a ledger."""

    def __init__(self):
        self.rewards = np.empty(0)
        self._offer_groups = [{} for _ in KINDS]
        self._canary_tasks = np.empty(0, np.intp)

    def add_canaries(self, rng, library, run_count):
        """Run the most used skills on new tasks, once in each arm, before any live episode."""
        skills = np.repeat(np.argsort(-library.task_shares)[:CANARY_SKILL_COUNT], run_count)
        offered = np.arange(len(skills)) % 2 == 0
        without_skill, with_skill = library.get_success_rates(0)
        success_rates = np.where(offered, with_skill[skills], without_skill[skills])
        rewards = rng.random(len(skills)) < success_rates
        self.add_episodes(skills, skills >= 0, offered, np.full(len(KINDS), 0.5), rewards)
        self._canary_tasks = np.arange(len(skills)) // 2 + 1

    def add_episodes(self, skills, eligible, offered, p, rewards):
        for skill in np.unique(skills[eligible]):
            for arm in (True, False):
                indexes = np.flatnonzero((skills == skill) & (offered == arm)) + len(self.rewards)
                key = (arm, p[skill] if p[skill] < 1 else None)
                if len(indexes):
                    earlier = self._offer_groups[skill].get(key, indexes[:0])
                    self._offer_groups[skill][key] = np.concatenate([earlier, indexes])
        self.rewards = np.concatenate([self.rewards, rewards])

    def build_log(self):
        size, versions = len(self.rewards), {}
        for skill, groups in enumerate(self._offer_groups):
            offer_groups = [OfferGroup(indexes, *key) for key, indexes in groups.items()]
            reads = [group.episodes for group in offer_groups if group.offered]
            versions[str(skill), None] = VersionEpisodes(str(skill), offer_groups, reads)
        unknown = ("conversation", "task_id", "task_type", "model", "harness", "canary")
        labels = dict.fromkeys(unknown, CategoricalColumn(np.zeros(size, np.intp), [None]))
        labels["source"] = CategoricalColumn(np.ones(size, np.intp), [None, "verified"])
        if len(self._canary_tasks):
            tasks = np.pad(self._canary_tasks, (0, size - len(self._canary_tasks)))
            labels["task_id"] = CategoricalColumn(tasks, [None, *map(str, range(tasks.max()))])
            labels["canary"] = CategoricalColumn(np.sign(tasks), [None, "canary"])
        missing = np.full(size, np.nan)
        return EpisodeLog(
            np.arange(size, dtype=float), self.rewards, missing, missing, labels, versions
        )


class CachingAssessor(SkillAssessor):
    """Skip the work that cannot change a decision in this simulation."""

    def __init__(self, log, cache):
        super().__init__(log)
        self._cache = cache

    def _assess_skill(self, history):
        """Reuse a skill's result until it has a new episode or test. No episode has two skills."""
        size = sum(len(group.episodes) for group in history.current[0].offer_groups)
        if (key := (history.name, size, history.tested_since)) not in self._cache:
            self._cache[key] = super()._assess_skill(history)
        result = self._cache[key]
        return result._replace(assessment=result.assessment.model_copy())

    def _add_sample_sizes(self, *arguments):
        """The sample sizes are used only in messages."""


def assess_fitness(log, name, cache):
    """Return only the fields that the `fitness` policy reads."""
    reads = log.versions[name, None].reads
    rewards = log.reward[reads[0]] if reads else np.empty(0)
    if (key := (name, len(rewards))) not in cache:
        cache[key] = SkillAssessment.model_construct(
            outcomes={"verified": len(rewards)},
            fitness=fitness.compute_fitness(rewards),
            recent_fitness=fitness.compute_recent_fitness(rewards),
        )
    return cache[key]


def run_cycle(log, statuses, settings, cache):
    """Simulate one `skillcull cycle`: apply every proposal, then update the live tests."""
    if settings.policy == "lift":
        assessments = CachingAssessor(log, cache).assess_skills(
            [
                SkillHistory(s.name, [log.versions[s.name, None]], [], s.tested_since, s.p)
                for s in statuses
            ]
        )
    else:
        assessments = [assess_fitness(log, status.name, cache) for status in statuses]
    skills = {s.name: AssessedSkill(s, a) for s, a in zip(statuses, assessments, strict=True)}
    now = len(log)
    for transition in plan_transitions(list(skills.values()), settings):
        skill = skills[transition.status.name]
        assessment = skill.assessment
        if transition.action == "test":  # these are computed from the episodes since it began
            assessment = assessment.model_copy(update={"test_lift": None, "drop": None})
        status = transition.compute_next_status(now)
        skills[status.name] = replace(skill, status=status, assessment=assessment)
    return [update_live_test(skill, now) for skill in skills.values()], assessments


def sample_episodes(rng, library, cycle, p, count):
    """Return one cycle's expected regret, and its episodes' skills, offers and rewards."""
    without_skill, with_skill = library.get_success_rates(cycle)
    # The regret is against a library that offers exactly the currently helpful skills.
    regret = library.task_shares @ (
        np.maximum(without_skill, with_skill) - p * with_skill - (1 - p) * without_skill
    )
    skills = rng.choice(len(KINDS), count, p=library.task_shares)
    offered = rng.random(count) < p[skills]
    rewards = rng.random(count) < np.where(offered, with_skill[skills], without_skill[skills])
    return regret, skills, offered, rewards


def simulate_oracle(size, difficulty_stddev, knows_baselines, seed):
    """Return the points lost by Thompson sampling with the true prior, and no limits on `p`.

    It knows the distributions of baselines and effects, and the cycle in which skills reverse.
    """
    rng = np.random.default_rng(seed)
    library = SimulatedLibrary.sample(rng, difficulty_stddev)
    quantiles = [NormalDist().inv_cdf(q) for q in np.linspace(0.01, 0.99, 50)]
    bases = np.tile(0.4 + difficulty_stddev * np.array(quantiles), (len(KINDS), 1))
    if knows_baselines:
        bases = library.base_logits[:, None]
    # The axes are skill, baseline, effect size and kind.
    bases, effects = bases[..., None, None], np.linspace(0.45, 1.15, 8)[:, None]
    _, first_indices, counts = np.unique(KINDS, return_index=True, return_counts=True)
    log_weights, regret = np.log(counts) + np.zeros_like(bases + effects), 0
    without_skill, axes = 1 / (1 + np.exp(-bases)), (1, 2, 3)
    for cycle in range(CYCLES):
        with_skill = 1 / (1 + np.exp(-bases - effects * get_effect_signs(cycle)[first_indices]))
        weights = np.exp(log_weights - log_weights.max(axes, keepdims=True))
        lifts = with_skill - without_skill
        gain, loss = ((weights * np.maximum(s * lifts, 1e-9)).sum(axes) for s in (1, -1))
        p = 1 / (1 + (loss / gain) ** ORACLE_SHARPNESS)
        lost, skills, offered, rewards = sample_episodes(rng, library, cycle, p, size // CYCLES)
        regret += lost
        for is_arm, rate in ((offered, with_skill), (~offered, without_skill)):
            for is_outcome, probability in ((rewards, rate), (~rewards, 1 - rate)):
                totals = np.bincount(skills, is_arm & is_outcome, len(KINDS))
                log_weights += totals[:, None, None, None] * np.log(probability)
    return 100 * regret / CYCLES


def simulate_governance(settings, size, difficulty_stddev, seed, canary_runs=0):
    rng = np.random.default_rng(seed)
    library, log_builder = SimulatedLibrary.sample(rng, difficulty_stddev), EpisodeLogBuilder()
    statuses = [SkillStatus(str(skill)) for skill in range(len(KINDS))]
    assessments, regret, cache = None, 0, {}
    was_decided = np.zeros(len(KINDS), bool)
    if canary_runs:
        log_builder.add_canaries(rng, library, canary_runs)
    for cycle in range(CYCLES):
        p = np.array([(s.p or 1) * s.is_available for s in statuses])
        lost, skills, offered, rewards = sample_episodes(rng, library, cycle, p, size // CYCLES)
        regret += lost
        if settings:
            log_builder.add_episodes(skills, p[skills] > 0, offered, p, rewards)
            statuses, assessments = run_cycle(log_builder.build_log(), statuses, settings, cache)
            was_decided |= [a.verdict in ("helps", "hurts") for a in assessments]
    retired = np.array([s.state == "retired" for s in statuses])
    restricted = retired | np.array([(s.p or 1) <= 0.2 for s in statuses])
    proven = np.array([a.verdict == "helps" for a in assessments]) if assessments else retired
    return [
        100 * regret / CYCLES,
        *(100 * retired[kind == KINDS].mean() for kind in ("helpful", "harmful", "reversing")),
        100 * restricted[np.isin(KINDS, ("harmful", "reversing"))].mean(),
        100 * proven[KINDS == "helpful"].mean(),
        100 * was_decided[KINDS == "neutral"].mean(),
    ]


def has_false_verdict(seed):
    """Return whether identical arms ever get `helps` or `hurts` in 100 looks at 3,000 episodes."""
    rng = np.random.default_rng(seed)
    log_builder, success_rate = EpisodeLogBuilder(), 1 / (1 + np.exp(-rng.normal(0.4, 1)))
    for _ in range(100):
        skills, offered = np.zeros(30, int), rng.random(30) < 0.5
        log_builder.add_episodes(skills, skills == 0, offered, [0.5], rng.random(30) < success_rate)
        log = log_builder.build_log()
        (assessment,) = SkillAssessor(log).assess_skills(
            [SkillHistory("0", [log.versions["0", None]], [])]
        )
        if assessment.verdict in ("helps", "hurts"):
            return True
    return False


def list_baselines():
    yield "No governance", [None]
    for name, moving_average in (("SkillForge's rule", False), ("On a moving average", True)):
        candidates = [
            FitnessSettings(
                retire_below=t,
                demote_below=t + 0.2,
                stabilise_from=t + 0.3,
                moving_average=moving_average,
            )
            for t in THRESHOLDS
        ]
        yield name, [LifecycleSettings(policy="fitness", fitness=each) for each in candidates]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[3_000, 30_000, 120_000])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--equal-tasks", action="store_true")
    parser.add_argument("--no-baselines", action="store_true", help="run only the lift policy")
    parser.add_argument("--canary-runs", type=int, default=0, help="for each of 15 skills")
    parser.add_argument("--oracle", action="store_true", help="add rules with the true prior")
    parser.add_argument("--false-verdict-runs", type=int, default=400)
    options = parser.parse_args()
    rules = [] if options.no_baselines else list(list_baselines())
    rules = [(name, candidates, 0) for name, candidates in rules]
    rules.append(("skillcull, default settings", [LifecycleSettings()], 0))
    if options.canary_runs:
        name = f"skillcull, after {options.canary_runs * CANARY_SKILL_COUNT} canary runs"
        rules.append((name, [LifecycleSettings()], options.canary_runs))
    stddev = 0 if options.equal_tasks else 1
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    print("| Episodes | Rule | Points lost | Helpful retired | Harmful retired | Turned retired "
          "| Bad ones curbed | Helpful proven | Neutral misjudged |\n"
          + "|---" * 9 + "|")  # fmt: skip
    with ProcessPoolExecutor() as pool:
        for size in options.sizes:
            for name, candidates, canary_runs in rules:
                runs = [
                    partial(simulate_governance, s, size, stddev, canary_runs=canary_runs)
                    for s in candidates
                ]
                means = [np.mean(list(pool.map(run, seeds)), axis=0) for run in runs]
                best = int(np.argmin([mean[0] for mean in means]))
                label = f"{name}, below {THRESHOLDS[best]}" if len(candidates) > 1 else name
                shares = " | ".join(f"{share:.1f}%" for share in means[best][1:])
                print(f"| {size:,} | {label} | {means[best][0]:.2f} | {shares} |", flush=True)
            for knows_baselines in (False, True) if options.oracle else ():
                run = partial(simulate_oracle, size, stddev, knows_baselines)
                label = "Oracle prior" + ", and each skill's baseline" * knows_baselines
                print(f"| {size:,} | {label} | {np.mean(list(pool.map(run, seeds))):.2f} |")
        if not options.equal_tasks and (run_count := options.false_verdict_runs):
            error_rate = np.mean(list(pool.map(has_false_verdict, range(run_count), chunksize=10)))
            print(f"\nFalse verdicts in {run_count} runs of 100 looks: {error_rate:.1%}")


if __name__ == "__main__":
    main()
