"""Adapt a live test's offer probability to its evidence, and decide when the test ends."""

from dataclasses import replace
from statistics import NormalDist

from skillcull.core.releases.release import SkillStatus
from skillcull.shadow.lifecycle.transitions import INITIAL_P, AssessedSkill
from skillcull.shadow.statistics.lift_posterior import LiftPosterior
from skillcull.shadow.statistics.verdict import LiftEstimate

MIN_P = 0.1
"""High enough that a harmful skill still gets a verdict."""
MAX_P = 0.95
MAX_TEST_EPISODES = 10_000
"""About twice the sample size of a `no-effect` verdict."""
MAX_SATURATED_EPISODES = 200

_EXTREME_LEVELS = (0.002, 0.005, 0.01, 0.02)
_P_LEVELS = sorted(
    [*_EXTREME_LEVELS, *(step / 20 for step in range(1, 20)), *(1 - p for p in _EXTREME_LEVELS)]
)
"""`p` is rounded to one of these, to avoid a release for every episode."""
_INVERSE_TEMPERATURE = 3
"""Standard Thompson sampling, at 1, had more regret in simulation."""
_UNEQUAL_BASELINE_STDDEV = 0.18
"""Below this `baseline_stddev`, the range of `p` extends beyond `MIN_P` and `MAX_P`."""
_MAX_INITIAL_STDDEV = 0.12
"""A test with a wider posterior stays at `INITIAL_P` until both arms have an outcome."""


def update_live_test(skill: AssessedSkill, now: float) -> SkillStatus:
    """Return the status of `skill` with `p` updated. `p` is None once the test has ended."""
    status, assessment, lift = skill.status, skill.assessment, skill.assessment.test_lift
    if status.p is None or not status.is_available:
        return status
    posterior = assessment.posterior
    if assessment.verdict == "hurts":  # retirement requires an applied proposal
        return replace(status, p=min(_compute_offer_probability(posterior), MIN_P))
    if assessment.drop or skill.edited:
        p = INITIAL_P if skill.edited else _compute_offer_probability(posterior)
        return replace(status, p=p, tested_since=now, reason="Its test began afresh.")
    if not lift and (not posterior or posterior.stddev > _MAX_INITIAL_STDDEV):
        # A change of model invalidates the evidence that determined `p`.
        return replace(status, p=INITIAL_P) if assessment.other_models or posterior else status
    if lift and skill.is_seed and (reason := _find_stop_reason(skill, lift)):
        return replace(status, p=None, reason=f"Its test ended: {reason}.")
    return replace(status, p=_compute_offer_probability(posterior))


def _find_stop_reason(skill: AssessedSkill, lift: LiftEstimate) -> str | None:
    if skill.assessment.mixed:
        return "it helps one model and hurts another"
    if lift.verdict in ("helps", "no-effect"):
        return f"the lift is {lift}"
    if lift.saturated and lift.episodes >= MAX_SATURATED_EPISODES:
        return "the verifier cannot tell the arms apart"
    if lift.episodes >= MAX_TEST_EPISODES and lift.estimate >= 0:
        return f"{lift.episodes:,} episodes showed no harm"
    return None


def _compute_offer_probability(posterior: LiftPosterior | None) -> float:
    """Thompson sampling. The worse arm gets less where other skills' outcomes can replace it."""
    if not posterior:
        return INITIAL_P
    scale = min(posterior.baseline_stddev / _UNEQUAL_BASELINE_STDDEV, 1) ** 2
    probability = NormalDist().cdf(_INVERSE_TEMPERATURE * posterior.mean / posterior.stddev)
    probability = min(max(probability, MIN_P * scale), 1 - (1 - MAX_P) * scale)
    return min(_P_LEVELS, key=lambda level: abs(level - probability))
