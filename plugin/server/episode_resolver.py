"""Resolve the episode that a tool call belongs to."""

import os
from typing import TYPE_CHECKING

from skillcull.core.config.harness_paths import find_project_root
from skillcull.core.models.episode import Episode, get_utc_now
from skillcull.core.utils.text import replace_unprintable
from skillcull.plugin.common.caller import ToolCaller
from skillcull.plugin.server.handles import generate_handle, is_valid_handle
from skillcull.plugin.server.initializer import BackgroundInitializer

if TYPE_CHECKING:
    from skillcull.core.ledger.database import Ledger


class EpisodeResolver:
    def __init__(self, initializer: BackgroundInitializer) -> None:
        self._initializer = initializer
        self._latest_episode_ids: dict[str, str] = {}
        """The latest episode id of each stdio conversation."""

    def open_episode(self, caller: ToolCaller, task: str | None) -> Episode:
        """Return the episode that a hook opened, or a new one for `task`."""
        episode = (
            Episode(id=caller.episode) if caller.episode else self._create_episode(caller, task)
        )
        if not caller.member:
            self._latest_episode_ids[caller.conversation] = episode.id
        return episode

    def resolve_or_open_episode(self, caller: ToolCaller, handle: str | None) -> Episode:
        # Prefer the hook's episode: the model may reuse a handle from an earlier prompt.
        episode_id = (
            caller.episode or self._resolve_handle(caller, handle) or self._find_latest_id(caller)
        )
        return (
            Episode(id=episode_id, member=caller.member)
            if episode_id
            else self.open_episode(caller, None)
        )

    def find_episode_id(self, caller: ToolCaller, handle: str | None) -> str | None:
        """Never opens an episode. An invalid `handle` gives None, not the latest episode."""
        return caller.episode or (
            self._resolve_handle(caller, handle) if handle else self._find_latest_id(caller)
        )

    def _create_episode(self, caller: ToolCaller, task: str | None) -> Episode:
        local_fields = {} if caller.member else self._get_local_fields()
        return Episode.model_validate(
            {
                "id": generate_handle(caller.member),
                "time": get_utc_now(),
                "conversation": caller.conversation,
                "task": task,
                "harness": caller.harness,
                "member": caller.member,
                **local_fields,
            }
        )

    def _get_local_fields(self) -> dict[str, str | None]:
        project = replace_unprintable(str(find_project_root(self._initializer.project)))
        return {"project": project, "task_type": os.environ.get("SKILLCULL_TASK_TYPE")}

    def _find_latest_id(self, caller: ToolCaller) -> str | None:
        if caller.member:
            return self._query_episode_id(caller, "conversation", caller.conversation)
        return self._latest_episode_ids.get(caller.conversation)

    def _resolve_handle(self, caller: ToolCaller, handle: str | None) -> str | None:
        if not handle or is_valid_handle(caller.member, handle):
            return handle
        if not caller.member and handle == self._find_latest_id(caller):
            return handle
        return self._query_episode_id(caller, "id", handle)

    def _query_episode_id(self, caller: ToolCaller, field: str, value: str) -> str | None:
        from skillcull.core.ledger.episodes.storage import find_latest_episode_id

        def run_query(ledger: "Ledger") -> str | None:
            with ledger.connect_autocommit() as db:
                return find_latest_episode_id(db, field, value, caller.member)

        return self._initializer.get_recorder().try_with_ledger(run_query)
