"""The parsed episodes that `builder` creates and `recorder` stores."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from skillcull.core.models.episode import Episode, Read
from skillcull.plugin.transcripts.events import TranscriptEvent

SERVED_ID_PREFIX = "transcript:"
"""Distinguishes the id of a served read in a transcript from the id that the server logged."""


class CopiedHistory(NamedTuple):
    """Identifies the parts of a fork's copies that version 0.1.0 added to its first own episode."""

    times: set[datetime | None]
    read_ids: set[str | None]
    listed_names: set[str]


@dataclass
class InheritedContext:
    """The reads that were in the context before the first prompt of a transcript."""

    reads: list[Read]
    read_directories: dict[str, str]
    missing_parent: str


@dataclass
class ParsedEpisode:
    """An episode parsed from a transcript, with the data that matches it to a stored episode."""

    episode: Episode
    end_time: datetime | None
    reply_id: str
    """The episode's id in a format without prompt keys, derived from the first reply's id."""
    call_read_ids: set[str]
    """The read ids that derive from a tool call id, and so are unique in the conversation."""
    edited_read_ids: set[str]
    """The ids of `SKILL.md` reads that were discarded because the episode edited the file."""
    events: list[TranscriptEvent]
    """Includes the events of subagents."""
    message_keys: list[str]
    """Digests that are equal for an episode and for a fork's copy of it."""
    is_copy: bool
    origin_ids: list[str]
    """For a copy, the episode ids that the original may have."""
    read_directories: dict[str, str]
    """By read id, the directory from which the skill was loaded."""
    listed_names: set[str]
    """The names that the harness listed, before they are resolved against the library."""
    inherited: InheritedContext
    """Shared by all episodes of a transcript."""
    read_origins: dict[str, str] = field(default_factory=dict)
    """By read id, `Skill.origin` of the installed skill in `read_directories`."""
    carried_reads: list[Read] = field(default_factory=list)
    """The reads of another conversation that are in this episode's context."""
    copied_history: CopiedHistory | None = None
    """Set on a fork's first own episode."""
