"""Build one episode for each prompt from a conversation's events."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, lru_cache
from itertools import chain, takewhile
from pathlib import Path
from typing import TypeVar, cast

from skillcull.core.config.harness_paths import find_project_root
from skillcull.core.models.episode import Episode, Offer, Outcome, Read
from skillcull.core.utils.hashing import compute_digest
from skillcull.core.utils.text import replace_unprintable
from skillcull.plugin.common import ids
from skillcull.plugin.common.skill_files import get_skill_directory
from skillcull.plugin.importer.inference import infer_outcome
from skillcull.plugin.importer.models import (
    SERVED_ID_PREFIX,
    CopiedHistory,
    InheritedContext,
    ParsedEpisode,
)
from skillcull.plugin.transcripts.events import (
    ConversationThreads,
    EditEvent,
    FollowUpEvent,
    PromptEvent,
    RewardEvent,
    SkillListingEvent,
    SkillReadEvent,
    StartCommitEvent,
    ToolErrorEvent,
    TranscriptEvent,
    TurnEvent,
    UngradedEvent,
    UsageEvent,
)

E = TypeVar("E", bound=TranscriptEvent)

_MAX_CACHED_OFFERS = 8_192
_MAX_TASK_LENGTH = 200_000
_MAX_LABEL_LENGTH = 500


@dataclass
class _PromptSegment:
    """A prompt and the events before the next prompt."""

    prompt: PromptEvent | None
    events: list[TranscriptEvent] = field(default_factory=list)
    first_turn: TurnEvent | None = None
    """The main thread's first turn, since a fork does not copy subagents' files."""

    def list_times(self) -> list[datetime]:
        return [event.time for event in (self.prompt, *self.events) if event and event.time]


class _EventsByType:
    """Groups events by their exact type, in one pass."""

    def __init__(self, events: Iterable[TranscriptEvent]) -> None:
        self._groups: dict[type, list[TranscriptEvent]] = defaultdict(list)
        for event in events:
            self._groups[type(event)].append(event)

    def __getitem__(self, event_type: type[E]) -> list[E]:
        return cast("list[E]", self._groups[event_type])


def build_episodes(threads: ConversationThreads) -> list[ParsedEpisode]:
    """Return one episode for each prompt of the main thread, with its subagents' events."""
    preamble, *segments = _split_at_prompts(threads.main)
    if not segments:
        return []
    segments[0].events[:0] = _EventsByType(preamble.events)[SkillListingEvent]
    for subagent in threads.subagents:
        for subagent_segment in _split_at_prompts(subagent):
            _merge_subagent_segment(subagent_segment, segments)
    inherited = _get_inherited_context(threads, preamble)
    find_project = cache(_find_project)  # the prompts of a conversation usually share a `cwd`
    next_event_lists = [*(segment.events for segment in segments[1:]), []]
    parsed_episodes = [
        _build_episode(prompt, segment, next_events, inherited, find_project(prompt.cwd))
        for segment, next_events in zip(segments, next_event_lists, strict=True)
        if (prompt := segment.prompt)
    ]
    copies = list(takewhile(lambda parsed: parsed.is_copy, parsed_episodes))
    if 0 < len(copies) < len(parsed_episodes):
        parsed_episodes[len(copies)].copied_history = CopiedHistory(
            {copy.episode.time for copy in copies},
            {read.id for copy in copies for read in copy.episode.reads},
            {name for copy in copies for name in copy.listed_names},
        )
    return parsed_episodes


def _split_at_prompts(events: Iterable[TranscriptEvent]) -> list[_PromptSegment]:
    current = preamble = _PromptSegment(None)
    segments: dict[object, _PromptSegment] = {}
    for event in events:
        if isinstance(event, PromptEvent):
            key = (event.conversation, event.key or len(segments))
            current = segments.setdefault(key, _PromptSegment(event))
            if current.prompt is not event:
                current.events.append(FollowUpEvent(event.time, event.text))
        else:
            current.events.append(event)
            if current.first_turn is None and isinstance(event, TurnEvent):
                current.first_turn = event
    return [preamble, *segments.values()]


def _merge_subagent_segment(segment: _PromptSegment, segments: list[_PromptSegment]) -> None:
    """Add `segment` to the prompt under which the subagent started, whatever its end time."""
    start_time = min(map(datetime.timestamp, segment.list_times()), default=0)
    key = segment.prompt.key if segment.prompt else None
    same_key = (s for s in segments if key and s.prompt and s.prompt.key == key)
    earlier = (s for s in reversed(segments) if s.prompt and _get_timestamp(s.prompt) <= start_time)
    parent = next(chain(same_key, earlier), segments[0])
    events = (event for event in segment.events if not isinstance(event, FollowUpEvent))
    parent.events = list(heapq.merge(parent.events, events, key=_get_timestamp))


def _get_inherited_context(
    threads: ConversationThreads, preamble: _PromptSegment
) -> InheritedContext:
    reads, _ = _partition_reads([*threads.inherited, *preamble.events])
    return InheritedContext(
        [_create_read(read, id_) for id_, read in reads.items()],
        _get_read_directories(reads),
        threads.missing_parent,
    )


def _build_episode(
    prompt: PromptEvent,
    segment: _PromptSegment,
    next_events: list[TranscriptEvent],
    inherited: InheritedContext,
    project: str | None,
) -> ParsedEpisode:
    events = _EventsByType(segment.events)
    turns, times = events[TurnEvent], segment.list_times()
    reply_id = ids.derive_episode_id(prompt.conversation, turns[0].id if turns else "")
    names = (name for listing in events[SkillListingEvent] for name in listing.skills)
    listed_names = dict.fromkeys(filter(None, map(_sanitize_label, names)))
    reads, edited_read_ids = _partition_reads(segment.events)
    model = next((turn.model for turn in (segment.first_turn, *turns) if turn and turn.model), "")
    tokens = {event.id: event.tokens for event in segment.events if isinstance(event, UsageEvent)}
    inferred_outcome = infer_outcome(segment.events, next_events)
    verified_outcomes = [
        Outcome(reward=event.reward, source="verified", time=event.time)
        for event in events[RewardEvent]
    ]
    episode = Episode(
        id=ids.derive_episode_id(prompt.conversation, prompt.key) if prompt.key else reply_id,
        time=prompt.time or (times[0] if times else None),
        conversation=_sanitize_label(prompt.conversation),
        harness=_sanitize_label(prompt.harness),
        task=_join_task_text(prompt, events[FollowUpEvent]),
        task_id=_sanitize_label(prompt.task_id),
        model=_sanitize_label(model),
        project=project,
        commit=next((_sanitize_label(event.commit) for event in events[StartCommitEvent]), None),
        branch=_sanitize_label(prompt.branch),
        changed_files=any(not edit.is_from_shell for edit in events[EditEvent]) or None,
        ungraded_reason=next((_sanitize_label(e.reason) for e in events[UngradedEvent]), None),
        turns=len({turn.id for turn in turns}),
        tokens=sum(tokens.values()) or None,
        tool_errors=len(events[ToolErrorEvent]),
        offers=[*map(get_listed_offer, listed_names)],
        reads=[_create_read(read, id_) for id_, read in reads.items()],
        outcomes=[*filter(None, [inferred_outcome]), *verified_outcomes],
    )
    return ParsedEpisode(
        episode=episode,
        end_time=max(times, default=None),
        reply_id=reply_id,
        call_read_ids={id_ for id_, read in reads.items() if read.call_id},
        edited_read_ids=edited_read_ids,
        events=segment.events,
        message_keys=_get_message_keys(prompt, segment.first_turn),
        is_copy=prompt.is_copy,
        origin_ids=[ids.derive_episode_id(*origin) for origin in prompt.origins],
        read_directories=_get_read_directories(reads),
        listed_names=set(listed_names),
        inherited=inherited,
    )


@lru_cache(_MAX_CACHED_OFFERS)
def get_listed_offer(name: str, version: str | None = None) -> Offer:
    """Return a shared instance, since every conversation lists the same skills. Never modify it."""
    return Offer.model_construct(skill=name, offered=True, version=version)


def _find_project(cwd: str) -> str | None:
    return _sanitize_label(str(find_project_root(Path(cwd)))) if cwd else None


def _join_task_text(prompt: PromptEvent, follow_ups: list[FollowUpEvent]) -> str | None:
    parts = dict.fromkeys(filter(None, [prompt.text, *(event.text for event in follow_ups)]))
    return replace_unprintable("\n\n".join(parts).replace("\r\n", "\n")[:_MAX_TASK_LENGTH]) or None


def _get_message_keys(prompt: PromptEvent, first_turn: TurnEvent | None) -> list[str]:
    """Include the first reply in the keys, so that a resent prompt is a separate episode."""
    reply_key = None
    if first_turn:
        reply_key = first_turn.id if first_turn.fork_key is None else first_turn.fork_key
    return [
        compute_digest(prompt.harness, key, reply_key or "", length=32) for key in prompt.fork_keys
    ]


def _get_read_directories(reads: dict[str, SkillReadEvent]) -> dict[str, str]:
    directories = {id_: r.skill if r.is_file_read else r.directory for id_, r in reads.items()}
    return {id_: directory for id_, directory in directories.items() if directory}


def _partition_reads(events: list[TranscriptEvent]) -> tuple[dict[str, SkillReadEvent], set[str]]:
    """Return the reads by id, and the ids of `SKILL.md` reads that an edit of the file followed."""
    reads: dict[str, SkillReadEvent] = {}
    edited_read_ids: set[str] = set()
    for event in events:
        if isinstance(event, SkillReadEvent) and event.skill:
            prefix = SERVED_ID_PREFIX if event.via == "served" else ""
            reads.setdefault(prefix + ids.derive_read_id(event.call_id, event.skill), event)
        elif (
            isinstance(event, EditEvent)
            and reads
            and (directory := get_skill_directory(event.path, ""))
        ):
            edited_read_ids |= {
                id_ for id_, r in reads.items() if r.is_file_read and r.skill == directory
            }
    return {id_: read for id_, read in reads.items() if id_ not in edited_read_ids}, edited_read_ids


def _create_read(event: SkillReadEvent, id_: str) -> Read:
    # Truncate from the left, since `skill` may be a path that ends with the skill's name.
    skill = replace_unprintable(event.skill[-_MAX_LABEL_LENGTH:])
    return Read(
        id=id_, skill=skill, via=event.via, file=_sanitize_label(event.file), time=event.time
    )


def _sanitize_label(value: str) -> str | None:
    return replace_unprintable(value[:_MAX_LABEL_LENGTH]) or None


def _get_timestamp(event: TranscriptEvent) -> float:
    return event.time.timestamp() if event.time else 0
