"""Move the events in `pending/` to the ledger. Hooks write them, and servers during an outage."""

import logging
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from skillcull.core.errors import UnstorableValueError
from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.episodes import storage
from skillcull.core.ledger.episodes.late_events import detach_late_events
from skillcull.core.ledger.repairs.secret_files import redact_damaged_file
from skillcull.core.library.name_resolver import NativeNameResolver
from skillcull.core.models.episode import Episode

logger = logging.getLogger(__name__)

_BATCH_SIZE = 500


def deliver_pending_events(ledger: Ledger, limit: int | None = None) -> bool:
    """Record up to `limit` events, oldest first. Return whether any remain.

    Safe to interrupt, and to run concurrently.
    """
    paths = sorted(ledger.home.pending.glob("*.json"))
    selected_paths = paths[:limit]
    with NativeNameResolver(ledger.home) as resolver:
        for start in range(0, len(selected_paths), _BATCH_SIZE):
            _deliver_batch(ledger, selected_paths[start : start + _BATCH_SIZE], resolver)
    return len(selected_paths) < len(paths)


def _deliver_batch(ledger: Ledger, paths: list[Path], resolver: NativeNameResolver) -> None:
    batch = [episode for path in paths if (episode := _read_event(path))]
    for episode in batch:
        resolver.resolve_mentions(episode)
    try:
        with ledger.begin_write() as db:
            storage.record_episodes(db, detach_late_events(db, batch))
    except UnstorableValueError:
        for path in paths:
            _deliver_batch(ledger, [path], resolver) if len(paths) > 1 else _quarantine_file(path)
    logger.debug("Processed %d pending events.", len(paths))
    for path in paths:
        path.unlink(missing_ok=True)


def _quarantine_file(path: Path) -> None:
    logger.warning("%s is not a storable event, and was renamed to *.damaged.", path)
    with suppress(FileNotFoundError):
        redact_damaged_file(path.rename(path.with_suffix(".damaged")))


def _read_event(path: Path) -> Episode | None:
    try:
        return Episode.model_validate_json(path.read_bytes())
    except FileNotFoundError:  # another process delivered it
        return None
    except ValidationError:
        _quarantine_file(path)
        return None
