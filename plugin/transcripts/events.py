"""Harness-independent events of a conversation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from skillcull.core.models.enums import ReadChannel


@dataclass
class TranscriptEvent:
    time: datetime | None


@dataclass(kw_only=True)
class PromptEvent(TranscriptEvent):
    """Starts an episode, or continues the episode with the same `key`."""

    harness: str
    conversation: str
    key: str | None
    """The prompt id that hooks receive, or None if the format does not record it."""
    text: str = ""
    cwd: str = ""
    branch: str = ""
    task_id: str = ""
    fork_keys: Sequence[object] = ()
    """Values that a fork preserves when it copies this prompt. Any one of them identifies it."""
    is_copy: bool = False
    """Whether the transcript shows that the prompt was copied from another conversation."""
    origins: Sequence[tuple[str, str]] = ()
    """For a copy, each (conversation, key) that the original may have."""


@dataclass
class FollowUpEvent(TranscriptEvent):
    """Text that the user typed while the agent was working."""

    text: str


@dataclass
class StartCommitEvent(TranscriptEvent):
    """The commit that was checked out when the conversation started."""

    commit: str


@dataclass
class SkillListingEvent(TranscriptEvent):
    """The skills that the harness listed to the model."""

    skills: list[str]


@dataclass
class UsageEvent(TranscriptEvent):
    """A token count. It replaces an earlier event with the same `id`, since formats repeat rows."""

    id: str
    tokens: int


@dataclass
class TurnEvent(UsageEvent):
    """One reply of the model."""

    model: str
    fork_key: str | None = None
    """Replaces `id` in the prompt's fork keys, for formats in which a copy has a new id."""


@dataclass
class SkillReadEvent(TranscriptEvent):
    skill: str
    via: ReadChannel
    call_id: str | None = None
    file: str = ""
    is_file_read: bool = False
    """Whether `SKILL.md` was opened as an ordinary file. `skill` is then its directory."""
    directory: str = ""
    """The directory from which the harness loaded the skill, if the transcript records it."""


@dataclass
class ToolUseEvent(TranscriptEvent):
    """A successful or failed tool call."""

    tool: str
    """The tool's name, in lower case."""
    script: str = ""
    """Empty unless the tool is a shell."""
    cwd: str = ""


@dataclass
class ToolErrorEvent(TranscriptEvent):
    pass


@dataclass
class EditEvent(TranscriptEvent):
    path: str
    is_from_shell: bool = False
    """Whether `path` was inferred from a command line instead of reported by an edit tool."""


@dataclass
class TestSummaryEvent(TranscriptEvent):
    """The summary line of a test runner."""

    passed: bool
    line: str


@dataclass
class CommitEvent(TranscriptEvent):
    pass


@dataclass
class RevertEvent(TranscriptEvent):
    """A git command that discards changes."""

    command: str
    paths: list[str] = field(default_factory=list)
    """The reverted files and directories. An empty list means the whole working tree."""
    is_last_commit: bool = False


@dataclass
class RewardEvent(TranscriptEvent):
    """The reward that a verifier assigned."""

    reward: float


@dataclass
class UngradedEvent(TranscriptEvent):
    """Replaces a `RewardEvent` after an infrastructure failure."""

    reason: str


class ConversationThreads(NamedTuple):
    """The events of a main agent and of each subagent that it started."""

    main: Iterable[TranscriptEvent]
    subagents: Iterable[Iterable[TranscriptEvent]] = ()
    """Consumed after `main`."""
    inherited: Iterable[TranscriptEvent] = ()
    """History that a fork references instead of copying. Only its reads are used."""
    missing_parent: str = ""
    """The conversation that a fork references, if its transcript no longer exists."""
