"""The posterior that steers tests, and pooled verdicts, on simulated episodes."""

import numpy as np
import pytest

from skillcull.core.config.settings import LifecycleSettings
from skillcull.core.releases.release import SkillStatus
from skillcull.shadow.lifecycle.live_tests import update_live_test
from skillcull.shadow.lifecycle.planner import plan_transitions
from skillcull.shadow.lifecycle.transitions import AssessedSkill
from skillcull.shadow.statistics.assessment import SkillHistory
from skillcull.shadow.statistics.assessor import SkillAssessor
from skillcull.shadow.statistics.episode_log import (
    CategoricalColumn,
    EpisodeLog,
    OfferGroup,
    VersionEpisodes,
)
from skillcull.shadow.statistics.lift_posterior import (
    LiveOutcomes,
    estimate_posteriors,
    summarize_outcomes,
)

LABELS = ("conversation", "task_id", "task_type", "model", "harness", "canary", "source")


def build_episodes(skills, size, offered_rate, withheld_rate=None, p=0.5, **labels):
    """Return episodes with exactly these success rates. `withheld_rate=None` always offers."""
    rates = {True: offered_rate, False: withheld_rate}
    p = None if withheld_rate is None else p
    return [
        {
            "offers": dict.fromkeys(skills.split(), (offered, p)),
            "reward": int((index + 1) * rate + 1e-9) - int(index * rate + 1e-9),
            "source": "verified",
            "task_id": f"t{index}" if "canary" in labels else None,
            **labels,
        }
        for index in range(size)
        for offered, rate in rates.items()
        if rate is not None
    ]


def assess_episodes(episodes):
    labels, groups, versions = {}, {}, {}
    for label in LABELS:
        names = list(dict.fromkeys([None, *(episode.get(label) for episode in episodes)]))
        labels[label] = CategoricalColumn(
            np.array([names.index(episode.get(label)) for episode in episodes]), names
        )
    for index, episode in enumerate(episodes):
        for name, offer in episode["offers"].items():
            groups.setdefault((name, *offer), []).append(index)
    for (name, offered, p), indices in groups.items():
        version = versions.setdefault((name, None), VersionEpisodes(name))
        version.offer_groups.append(OfferGroup(np.array(indices), offered, p))
        version.reads += [np.array(indices)] * offered
    rewards = np.array([episode["reward"] for episode in episodes], float)
    missing = np.full(len(rewards), np.nan)
    log = EpisodeLog(np.arange(1.0, len(rewards) + 1), rewards, missing, missing, labels, versions)
    histories = [SkillHistory(name, [version], []) for (name, _), version in versions.items()]
    assessments = SkillAssessor(log).assess_skills(histories)
    return {history.name: each for history, each in zip(histories, assessments, strict=True)}


def build_library(baselines, **labels):
    return [
        episode
        for index, rate in enumerate(baselines)
        for episode in build_episodes(f"other{index}", 200, rate + index % 2 / 10, rate, **labels)
    ]


def compute_next_p(assessment):
    return update_live_test(AssessedSkill(SkillStatus("s", p=0.5), assessment), 0).p


def test_success_rate_steers_only_where_tasks_are_equally_hard():
    episodes = build_episodes("s", 100, 0.35)
    equal = assess_episodes(build_library([0.6] * 12) + episodes)["s"]
    unequal = assess_episodes(build_library(np.linspace(0.1, 0.9, 12)) + episodes)["s"]
    assert equal.posterior.mean < -0.15
    assert compute_next_p(equal) < 0.05
    assert abs(unequal.posterior.mean) < 0.05
    assert compute_next_p(unequal) >= 0.1
    assert equal.verdict == unequal.verdict == "undecided"


def test_hard_task_type_is_not_attributed_to_its_skill():
    library = build_library([0.7] * 8, task_type="easy")
    library += build_episodes("", 400, 0.25, task_type="hard")
    on_hard, on_easy = (
        assess_episodes(library + build_episodes("s", 100, 0.4, task_type=name))["s"].posterior
        for name in ("hard", "easy")
    )
    assert on_hard.mean > 0.05
    assert on_easy.mean < -0.15


def test_success_rate_of_shared_episodes_is_not_evidence():
    skill = assess_episodes(build_library([0.6] * 12) + build_episodes("s t", 100, 0.2))["s"]
    assert skill.posterior.mean > 0
    assert skill.posterior.baseline_stddev > 0.18


def test_randomised_episodes_outweigh_confounded_ones():
    confounded = build_episodes("s", 2000, 0.9, 0.3, p=None)
    skill = assess_episodes(confounded + build_episodes("s", 200, 0.4, 0.6))["s"]
    assert skill.posterior.mean < -0.05


@pytest.mark.parametrize(("recent_rates", "sign"), [((0.3, 0.5), -1), ((0.35, 0.15), 1)])
def test_posterior_distinguishes_a_reversal_from_harder_tasks(recent_rates, sign):
    episodes = build_episodes("s", 1000, 0.7, 0.5) + build_episodes("s", 100, *recent_rates)
    assert sign * assess_episodes(episodes)["s"].posterior.mean > 0.1


def test_undecided_canary_orders_the_tests():
    episodes = build_episodes("a", 20, 0.5) + build_episodes("b", 20, 0.5)
    episodes += build_episodes("a", 10, 0.6, 0.4, canary="c")
    episodes += build_episodes("b", 10, 0.4, 0.6, canary="d")
    skills = [AssessedSkill(SkillStatus(n), a) for n, a in assess_episodes(episodes).items()]
    (transition,) = plan_transitions(skills, LifecycleSettings(tests_per_cycle=1))
    assert (transition.status.name, transition.action) == ("b", "test")


@pytest.mark.parametrize(
    ("live_rates", "canary_rates", "verdict"),
    [
        ((0.6, 0.4), (0.6, 0.4), "helps"),
        ((0.4, 0.6), (0.4, 0.6), "hurts"),
        ((0.6, 0.4), (0.4, 0.6), "undecided"),
    ],
)
def test_undecided_sources_are_pooled_if_they_agree(live_rates, canary_rates, verdict):
    live = build_episodes("s", 110, *live_rates)
    canary = build_episodes("s", 50, *canary_rates, canary="c")
    assert {assess_episodes(each)["s"].verdict for each in (live, canary)} == {"undecided"}
    skill = assess_episodes(canary + live)["s"]
    assert skill.verdict == verdict
    assert ("pooled with 100 canary runs" in str(skill.lift)) == (verdict != "undecided")


def test_independent_offers_with_high_p_are_separable():
    shared = build_episodes("s t", 30, 0.5, 0.5, p=0.95)[::2]
    assert assess_episodes(build_episodes("s", 20, 0.5, 0.5) + shared)["s"].inseparable_from == []


@pytest.mark.parametrize("baseline_stddev", [0, 0.12])
def test_posterior_is_calibrated(baseline_stddev):
    rng, size = np.random.default_rng(0), 60
    lifts, library = rng.normal(0.02, 0.12, 400), []
    for lift in lifts:
        offered = rng.random(size) < 0.8
        rewards = 1.0 * (rng.random(size) < rng.normal(0.5, baseline_stddev) + lift * offered)
        ones = np.ones(size)
        library.append(
            summarize_outcomes(LiveOutcomes(offered, 0.8 * ones, rewards, ones, ones < 0))
        )
    means, stddevs, baseline_stddevs = np.array(estimate_posteriors(library)).T
    assert np.mean(abs(means - lifts) < 1.96 * stddevs) >= 0.92
    assert np.std(means - lifts) < 0.85 * np.std(lifts)
    assert baseline_stddevs[0] == pytest.approx(baseline_stddev, abs=0.055)
