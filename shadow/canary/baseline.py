"""Select earlier control runs that a canary can use in place of new ones."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import Connection

from skillcull.core.ledger.queries.canary_runs import load_recent_canary_episodes
from skillcull.core.models.episode import Episode, get_utc_now
from skillcull.shadow.canary.plan import CanaryPlan, PlannedRun

MAX_BASELINE_AGE = timedelta(days=7)


def assign_baseline_runs(
    db: Connection, plan: CanaryPlan, pending: Sequence[PlannedRun]
) -> dict[PlannedRun, Episode]:
    """Return an earlier episode for each control run in `pending` that can reuse one.

    Episodes are assigned in the order in which they ran, so no choice depends on their rewards.
    """
    if plan.salt:
        return {}
    since = get_utc_now() - MAX_BASELINE_AGE
    episodes = load_recent_canary_episodes(db, plan.agent.name, plan.agent.model, since)
    counted_ids = {_get_original_id(e) for e in episodes if _is_already_counted(plan, e)}
    first_rounds = _find_first_working_rounds(episodes)
    candidates: dict[str, list[Episode]] = defaultdict(list)
    for episode in episodes:
        extra = episode.extra
        is_original = "baseline_digest" in extra and "reused_from" not in extra
        is_available = is_original and episode.id not in counted_ids
        if is_available and extra["round"] >= first_rounds[episode.canary]:
            candidates[extra["baseline_digest"]].append(episode)
    queues = {task.name: candidates[plan.compute_baseline_digest(task)] for task in plan.tasks}
    return {
        run: queues[run.task.name].pop(0)
        for run in pending
        if not run.treated and queues[run.task.name]
    }


def _get_original_id(episode: Episode) -> str:
    return str(episode.extra.get("reused_from", [episode.id])[-1])


def _is_already_counted(plan: CanaryPlan, episode: Episode) -> bool:
    """Whether `episode` is in this canary, or in the report's evidence on the same version."""
    subject = plan.subject
    has_version = any(offer.version == subject.version for offer in episode.offers)
    return episode.canary == plan.id or (subject.is_lifecycle_evidence and has_version)


def _find_first_working_rounds(episodes: Sequence[Episode]) -> dict[str | None, float]:
    """Return, by canary, the first round in which its set-up is known to have worked.

    Reusing the failures of a broken set-up would make any skill appear to help after the repair.
    A control run's own reward must not decide its reuse, so it only validates later rounds.
    """
    first_rounds: dict[str | None, float] = defaultdict(lambda: math.inf)
    for episode in episodes:
        extra = episode.extra
        if "round" in extra and "reused_from" not in extra and episode.outcomes[-1].reward > 0:
            round_index = extra["round"] + (0 if extra["treated"] else 1)
            first_rounds[episode.canary] = min(first_rounds[episode.canary], round_index)
    return first_rounds
