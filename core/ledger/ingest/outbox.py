"""Write a partial episode to `pending/`. Hooks import this, so keep its imports minimal."""

import json
import os
import time
from collections.abc import Mapping

from skillcull.core.config.home import Home
from skillcull.core.redaction.episode_fields import redact_fields
from skillcull.core.utils.files import write_atomically


def write_pending_event(home: Home, episode: Mapping[str, object]) -> None:
    """Redact and write `episode`, which has the fields of an `Episode`."""
    if os.path.exists(home.settings) and episode.get("task") and not _stores_task_text(home):
        episode = {**episode, "task": None}
    path = home.pending / f"{time.time_ns()}-{os.urandom(4).hex()}.json"
    write_atomically(path, json.dumps(redact_fields(episode)).encode())


def _stores_task_text(home: Home) -> bool:
    from skillcull.core.config.cached_settings import load_cached_settings

    return bool(load_cached_settings(home, "privacy")["task_text"])
