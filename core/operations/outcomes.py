"""Select episodes, and record verified outcomes from a user, a verifier or CI."""

import logging
from pathlib import Path

from sqlalchemy import Connection

from skillcull.core.errors import ConflictError, NotFoundError
from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.episodes import attribution, lookup, storage
from skillcull.core.models.enums import FailureCategory
from skillcull.core.models.episode import Episode, Outcome, get_utc_now
from skillcull.core.utils.text import format_count, to_single_line

logger = logging.getLogger(__name__)


def record_verified_outcome(
    ledger: Ledger,
    episode_ids: list[str],
    reward: float,
    note: str | None = None,
    failure: FailureCategory | None = None,
    commit: str | None = None,
) -> None:
    """Record one verified outcome for each of `episode_ids`, in a single transaction.

    `commit` becomes their `end_commit`, so that no other commit's result is attributed to them.

    Raises:
        NotFoundError: One of `episode_ids` is not in the ledger.
    """
    outcome = Outcome(
        reward=reward, source="verified", time=get_utc_now(), note=note, failure=failure
    )
    with ledger.begin_write() as db:
        for episode_id in episode_ids:
            if not storage.find_latest_episode_id(db, "id", episode_id):
                raise NotFoundError(f"There is no episode {episode_id}. See `skillcull episodes`.")
        events = [Episode(id=id_, end_commit=commit, outcomes=[outcome]) for id_ in episode_ids]
        storage.record_episodes(db, events)
    logger.debug("Recorded the verified reward %g for %d episodes.", reward, len(episode_ids))


def describe_episodes(episode_ids: list[str]) -> str:
    """Return the id of a single episode, or else the episode count."""
    if len(episode_ids) == 1:
        return to_single_line(episode_ids[0])
    return format_count(len(episode_ids), "episode")


def format_outcome_confirmation(episode_ids: list[str], reward: float) -> str:
    return f"Recorded a verified reward of {reward:g} for {describe_episodes(episode_ids)}."


def list_read_skills(db: Connection, episode_ids: list[str]) -> list[str]:
    """Return the sorted names of the skills that were in the context of these episodes."""
    episodes = lookup.load_episodes_by_ids(db, episode_ids).values()
    reads = (read for episode in episodes for read in episode.reads)
    return sorted({read.skill for read in reads if read.via != "fetched"})


def find_latest_episode(db: Connection, project: Path) -> list[str]:
    """Return a list of the latest episode's id. Raises `NotFoundError` if `project` has none."""
    if episode_id := attribution.find_latest_project_episode(db, project):
        return [episode_id]
    raise NotFoundError(f"No episode is logged for {project}.")


def find_last_tested_episode(db: Connection, project: Path) -> list[str]:
    """Like `find_latest_episode`, but prefer the latest unverified episode that changed files.

    Raises:
        NotFoundError: `project` has no episode.
        ConflictError: No test result can be attributed to the episode.
    """
    latest_ids = find_latest_episode(db, project)
    if attribution.is_episode_gradable(db, latest_ids[0]):
        return latest_ids
    state = attribution.find_latest_changing_episode(db, project)
    if state and not state.is_gradable:
        raise ConflictError(
            f"The report cannot be attributed to episode {to_single_line(state.episode_id)}. "
            f"{to_single_line(state.ungraded_reason or '')} "
            "Give the episode's id to record it anyway."
        )
    return [state.episode_id] if state and state.source != "verified" else latest_ids


def find_branch_episodes(db: Connection, project: Path, branch: str) -> list[str]:
    """Return the ids of the unverified episodes on `branch`. Raises `NotFoundError` for none.

    A verified episode is skipped, since a later run on the branch is no evidence about it.
    """
    if episode_ids := attribution.find_unverified_branch_episodes(db, project, branch):
        return episode_ids
    raise NotFoundError(f"No episode on {branch} changed files and awaits an outcome.")
