"""Infer an episode's outcome from the reverts and test summaries in its transcript."""

import os
from collections.abc import Sequence
from itertools import takewhile

from skillcull.core.models.episode import Outcome
from skillcull.core.utils.text import to_single_line
from skillcull.plugin.transcripts.events import (
    CommitEvent,
    EditEvent,
    RevertEvent,
    TestSummaryEvent,
    TranscriptEvent,
)

_MAX_NOTE_LENGTH = 200


def infer_outcome(
    events: Sequence[TranscriptEvent], next_events: Sequence[TranscriptEvent]
) -> Outcome | None:
    """Return the inferred outcome of `events`, or None.

    `next_events` belong to the next episode, where the user may revert this episode's edits.
    """
    before_next_edit = takewhile(lambda event: not isinstance(event, EditEvent), next_events)
    if revert := _find_full_revert([*events, *before_next_edit]):
        return _create_outcome(0, revert, f"Reverted: {revert.command}")
    for event in reversed(events):
        if isinstance(event, TestSummaryEvent):
            return _create_outcome(event.passed, event, f"Tests: {event.line}")
        if isinstance(event, EditEvent):
            break
    return None


def _find_full_revert(events: Sequence[TranscriptEvent]) -> RevertEvent | None:
    """Return the revert after which none of the edits in `events` remains, or None."""
    uncommitted: set[str] = set()
    commits: list[set[str]] = []
    revert = None
    for event in events:
        if isinstance(event, EditEvent):
            uncommitted.add(event.path)
            revert = None
        elif isinstance(event, CommitEvent):
            commits.append(uncommitted)
            uncommitted = set()
        elif isinstance(event, RevertEvent) and (uncommitted or any(commits)):
            if event.is_last_commit and commits:
                commits.pop()
            elif not event.is_last_commit or "--hard" in event.command:
                uncommitted = {path for path in uncommitted if not _is_reverted(event, path)}
            if not uncommitted and not any(commits):
                revert = event
    return revert


def _is_reverted(revert: RevertEvent, path: str) -> bool:
    prefixes = (os.path.join(reverted, "") for reverted in revert.paths)
    return not revert.paths or path in revert.paths or path.startswith(tuple(prefixes))


def _create_outcome(reward: float, event: TranscriptEvent, note: str) -> Outcome:
    return Outcome(
        reward=reward,
        source="inferred",
        time=event.time,
        note=to_single_line(note)[:_MAX_NOTE_LENGTH],
    )
