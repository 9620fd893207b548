"""Pool live and canary evidence, where neither gives a verdict alone."""

from dataclasses import replace

from skillcull.shadow.statistics.lift import ERROR_RATE, ErrorEstimate
from skillcull.shadow.statistics.verdict import LiftEstimate, VerdictResult

_POOLED_ERROR_SHARE = 0.5


def pool_results(live: VerdictResult, canary: VerdictResult) -> VerdictResult | None:
    """Return `live` with the inverse-variance mean of both lifts, if that helps or hurts.

    The two true lifts may differ. Their mean has the sign of at least one, which is also what a
    verdict from either source alone states.
    """
    if not (live.comparison and canary.comparison and canary.lift):
        return None
    if live.recent_lift or canary.recent_lift:  # a window is selected from the data
        return None
    comparisons = (live.comparison, canary.comparison)
    if live.comparison.estimate * canary.comparison.estimate <= 0:
        return None
    if any(margin for each in comparisons for margin in each.missing_outcome_margins):
        return None
    degrees = [min(e.degrees_of_freedom for e in each.error_estimates) for each in comparisons]
    if min(degrees) < 1:
        return None
    variance = 1 / sum(each.error**-2 for each in comparisons)
    weights = [variance / each.error**2 for each in comparisons]
    welch_degrees = 1 / sum(w**2 / d for w, d in zip(weights, degrees, strict=True))
    pooled = replace(
        live.comparison,
        estimate=sum(w * each.estimate for w, each in zip(weights, comparisons, strict=True)),
        error_estimates=(ErrorEstimate(variance**0.5, welch_degrees),),
    )
    lift = LiftEstimate.from_comparison(pooled, "randomised", ERROR_RATE * _POOLED_ERROR_SHARE)
    if lift.verdict not in ("helps", "hurts"):
        return None
    lift.pooled_canary_runs = canary.lift.episodes
    lift.judged, lift.model_written = canary.lift.judged, canary.lift.model_written
    return replace(live, lift=lift, harm_e_value=pooled.harm_e_value * _POOLED_ERROR_SHARE)
