"""Distinguish the prompts that a Claude Code fork copied from its own.

A fork keeps each row's `uuid` and `timestamp` and replaces its `sessionId`. `--fork-session` also
overwrites every copied `promptId` with that of the fork's first prompt.
"""

from dataclasses import dataclass
from itertools import takewhile

from skillcull.plugin.transcripts.events import PromptEvent
from skillcull.plugin.transcripts.json_values import JsonObject, get_object, get_string


@dataclass
class _PromptRecord:
    prompt: PromptEvent
    uuid: str
    original_key: str
    original_session: str
    has_reply: bool = False


class PromptKeyAssigner:
    def __init__(self) -> None:
        self._entries: list[_PromptRecord] = []

    def add_prompt(self, prompt: PromptEvent, row: JsonObject) -> None:
        uuid = get_string(row, "uuid")
        if uuid:
            prompt.fork_keys = [(uuid, str(prompt.time), prompt.text)]
        original_session = get_string(get_object(row, "forkedFrom"), "sessionId")
        self._entries.append(
            _PromptRecord(prompt, uuid, get_string(row, "turnPromptId"), original_session)
        )

    def add_reply(self, row: JsonObject) -> None:
        if self._entries and not (entry := self._entries[-1]).has_reply:
            entry.has_reply = True
            entry.original_session = get_string(row, "requestSessionId") or entry.original_session

    def assign_keys(self) -> None:
        """Mark the copies, and give a distinct key to each one whose key was overwritten."""
        overwritten_count = self._count_overwritten_keys()
        for index, entry in enumerate(self._entries):
            prompt = entry.prompt
            is_foreign = entry.original_session not in ("", prompt.conversation)
            prompt.is_copy = is_foreign or index < overwritten_count
            if is_foreign:
                prompt.origins = [(entry.original_session, entry.original_key or prompt.key or "")]
            if index < overwritten_count or (
                is_foreign and entry.original_key not in ("", prompt.key)
            ):
                prompt.key = entry.original_key or entry.uuid or f"copy:{index}"

    def _count_overwritten_keys(self) -> int:
        """Count the leading prompts that share their key with a later, separate prompt.

        Consecutive prompts with no reply between them are one queued batch, with one key.
        """
        first_key = self._entries[0].prompt.key if self._entries else None
        entries = list(takewhile(lambda entry: entry.prompt.key == first_key, self._entries))
        for index in range(len(entries) - 1, 0, -1):
            previous, current = entries[index - 1], entries[index]
            if previous.original_key and previous.original_key == current.original_key:
                continue
            is_command = previous.prompt.text.startswith("/")  # only a subagent may reply to it
            if previous.has_reply or previous.original_key or is_command:
                return index
        return 0
