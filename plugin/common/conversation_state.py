"""Persist the episodes of one conversation between hook events."""

import json
from itertools import count
from typing import NamedTuple

from skillcull.core.config.home import Home
from skillcull.core.utils.files import write_atomically
from skillcull.core.utils.hashing import compute_digest
from skillcull.plugin.common import ids
from skillcull.plugin.common.hook_event import HookEvent


class EpisodeStart(NamedTuple):
    """Stored as a JSON array, so the field order is fixed."""

    episode: str
    time_ns: int
    project: str
    commit: str | None
    is_read_only: bool = False
    """Whether the prompt was a question, or sent in plan mode."""
    is_repair: bool = False
    """Whether the prompt asked for passing tests."""


class ConversationState:
    def __init__(self, home: Home, harness: str, conversation: str) -> None:
        self._conversation = conversation
        self._path = home.conversations / f"{harness}.{compute_digest(conversation)}.json"
        try:
            starts = [EpisodeStart(*start) for start in json.loads(self._path.read_bytes())]
        except (OSError, ValueError):
            starts = []
        self._starts = {start.episode: start for start in starts}

    def derive_next_episode_id(self, event: HookEvent) -> str:
        if event.prompt_key:
            return ids.derive_episode_id(self._conversation, event.prompt_key)
        episode_ids = (
            ids.derive_episode_id(self._conversation, ids.derive_prompt_key(event.prompt, n))
            for n in count()
        )
        return next(episode for episode in episode_ids if episode not in self._starts)

    def has_episode(self, episode: str) -> bool:
        return episode in self._starts

    def add_episode(self, start: EpisodeStart) -> None:
        self._starts.setdefault(start.episode, start)
        write_atomically(self._path, json.dumps(list(self._starts.values())).encode())

    def find_episode_start(self, event: HookEvent, time_ns: int) -> EpisodeStart | None:
        """Return the episode of `event.prompt_key`, or else the latest one before `time_ns`."""
        keyed = self._starts.get(ids.derive_episode_id(self._conversation, event.prompt_key or ""))
        earlier = [start for start in self._starts.values() if start.time_ns <= time_ns]
        return keyed or max(earlier or self._starts.values(), key=_get_time, default=None)


def _get_time(start: EpisodeStart) -> int:
    return start.time_ns
