"""Correct the episodes that version 0.1.0 imported, once, after migration 0003."""

import os
from pathlib import Path

from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.repairs.reimport import finish_transcript_repair, list_stale_paths
from skillcull.core.library.name_resolver import NativeNameResolver


def reimport_stale_transcripts(ledger: Ledger) -> None:
    """Import the transcripts that the migration marked as stale. Idempotent.

    Costs a single query unless the ledger was just upgraded.
    """
    with ledger.connect_autocommit() as db:
        stale_paths = list_stale_paths(db)
    if not stale_paths:
        return
    from skillcull.plugin.importer.pipeline import import_transcripts

    import_transcripts(ledger, [Path(path) for path in sorted(stale_paths) if os.path.isfile(path)])
    with NativeNameResolver(ledger.home) as names, ledger.begin_write() as db:
        finish_transcript_repair(db, names)
