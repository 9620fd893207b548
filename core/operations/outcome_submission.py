"""The `outcome` use case of the CLI and team server."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

from skillcull.core.errors import InvalidInputError, NotFoundError
from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.episodes.attribution import find_commit_episodes
from skillcull.core.ledger.releases.publication import PublishResult
from skillcull.core.models.commit import GitCommit, format_no_episodes_message
from skillcull.core.models.enums import FailureCategory
from skillcull.core.operations.governance import block_for_violation
from skillcull.core.operations.outcomes import format_outcome_confirmation, record_verified_outcome
from skillcull.core.operations.workspace import Workspace

logger = logging.getLogger(__name__)


class NoCommitEpisodesError(NotFoundError):
    """No episode can be attributed to the commit."""


class OutcomeSubmission(NamedTuple):
    episode_ids: list[str]
    commit: GitCommit | None
    """If set, the outcome applies to this commit's episodes instead of `episode_ids`."""
    reward: float
    failure: FailureCategory | None
    note: str | None


def submit_outcome(
    ledger: Ledger,
    submission: OutcomeSubmission,
    *,
    open_workspace: Callable[[], AbstractContextManager[Workspace]] | None,
    on_recorded: Callable[[str], None],
    on_blocked: Callable[[PublishResult], None],
) -> None:
    """Record a verified outcome. After a permission violation, block the skills that were read.

    Args:
        open_workspace: Called only to block skills. None if the caller may not block them.
        on_recorded: Receives the confirmation message, before any skill is blocked.
        on_blocked: Receives the release of each block.

    Raises:
        NoCommitEpisodesError: `submission.commit` matches no episode.
        InvalidInputError: `submission` has neither episode ids nor a commit.
        NotFoundError: An episode id is unknown.
    """
    episode_ids, commit, reward, failure, note = submission
    if commit:
        with ledger.begin_read() as db:
            episode_ids = find_commit_episodes(db, commit)
        if not episode_ids:
            raise NoCommitEpisodesError(format_no_episodes_message(commit))
    if not episode_ids:
        raise InvalidInputError("Specify `episodes` or `commit`.")
    commit_hash = commit.hash if commit else None
    record_verified_outcome(ledger, episode_ids, reward, note, failure, commit_hash)
    logger.debug("Recorded reward %g for %d episodes", reward, len(episode_ids))
    on_recorded(format_outcome_confirmation(episode_ids, reward))
    if failure == "permission-violation" and open_workspace:
        with open_workspace() as workspace:
            for result in block_for_violation(workspace, episode_ids):
                on_blocked(result)
