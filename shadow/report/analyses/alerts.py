"""Detect a library that grows while the success rate does not."""

import math

import numpy as np

from skillcull.core.operations.workspace import Workspace
from skillcull.shadow.report.analyses.library_size import count_released_skills, find_skills_in_use
from skillcull.shadow.report.model import GrowthAlert
from skillcull.shadow.statistics.episode_log import EpisodeLog
from skillcull.shadow.statistics.lift import IntArray
from skillcull.shadow.statistics.verdict import EffectEstimate

_MIN_PERIOD_OUTCOMES = 50
_RECENT_DIVISOR = 10
"""The current model is the most common one in the latest tenth of the outcomes."""
_MAX_PLAUSIBLE_GAIN = 0.1
_MIN_GROWTH_RATIO = 1.25
_MIN_ADDED_SKILLS = 5
_MIN_VARIANCE = 0.05
"""Gives identical outcomes a non-zero standard error."""
_GROWTH_Z = 2.5
_Z_95 = 1.96


def find_alerts(workspace: Workspace, log: EpisodeLog) -> list[GrowthAlert]:
    """Compare the first third of the current model's verified outcomes with the last third.

    With a single model, a change of model can neither cause the alert nor mask it.
    """
    model, episodes = _select_current_model(log)
    if (period_size := len(episodes) // 3) < _MIN_PERIOD_OUTCOMES:
        return []
    early, late = periods = episodes[:period_size], episodes[-period_size:]
    (before, early_error), (after, late_error) = (_estimate_success(log, p) for p in periods)
    change, radius = after - before, _Z_95 * math.hypot(early_error, late_error)
    estimate, low, high = (round(change + sign * radius, 4) for sign in (0, -1, 1))
    if low > 0 or high >= _MAX_PLAUSIBLE_GAIN:
        return []
    sizes = _find_release_growth(workspace, log, early, late) or _find_use_growth(log, early, late)
    if not sizes:
        return []
    message = (
        f"The library grew from {sizes[0]:,} to {sizes[1]:,} skills, and success did not follow: "
        f"{before:.0%} then and {after:.0%} now, over {period_size:,} verified episodes each"
        f"{f' with {model}' if model else ''}. This is only observed: the tasks may have changed "
        "too. Test the newer skills before adding more."
    )
    alert = GrowthAlert(
        message=message,
        model=model,
        skills_before=sizes[0],
        skills_after=sizes[1],
        success_change=EffectEstimate(estimate=estimate, low=low, high=high),
    )
    return [alert]


def _select_current_model(log: EpisodeLog) -> tuple[str | None, IntArray]:
    """Return the current model's name and its verified live episodes."""
    episodes, models = log.select_verified(), log.labels["model"]
    recent = episodes[-len(episodes) // _RECENT_DIVISOR :]
    code = np.bincount(models.codes[recent], minlength=1).argmax()
    return models.names[code], episodes[models.codes[episodes] == code]


def _estimate_success(log: EpisodeLog, episodes: IntArray) -> tuple[float, float]:
    """Return the success rate and its standard error, clustered by conversation."""
    rewards, conversations = log.reward[episodes], log.labels["conversation"].codes[episodes]
    residuals = rewards - rewards.mean()
    clusters = np.bincount(conversations, residuals)[1:]
    variance = np.square(clusters).sum() + np.square(residuals[conversations == 0]).sum()
    unclustered_variance = max(float(rewards.var()), _MIN_VARIANCE) * len(episodes)
    return float(rewards.mean()), math.sqrt(max(variance, unclustered_variance)) / len(episodes)


def _find_release_growth(
    workspace: Workspace, log: EpisodeLog, early: IntArray, late: IntArray
) -> tuple[int, int] | None:
    with workspace.ledger.begin_read() as db:
        before, after = (
            count_released_skills(db, workspace.library.store, log.time[period[-1]])
            for period in (early, late)
        )
    return (before, after) if before and after and _has_grown(before, after) else None


def _find_use_growth(log: EpisodeLog, early: IntArray, late: IntArray) -> tuple[int, int] | None:
    used_early, used_late = find_skills_in_use(log, (early, late)).T
    before, after = int(used_early.sum()), int(used_late.sum())
    # McNemar's test: without growth, as many skills disappear from the log as appear in it.
    is_significant = after - before >= _GROWTH_Z * math.sqrt((used_early != used_late).sum())
    return (before, after) if is_significant and _has_grown(before, after) else None


def _has_grown(before: int, after: int) -> bool:
    return after >= max(before * _MIN_GROWTH_RATIO, before + _MIN_ADDED_SKILLS)
