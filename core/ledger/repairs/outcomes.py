"""Downgrade the outcomes that the verify command recorded without a baseline.

They become `claimed`, the one source that decides nothing and that no import deletes.
"""

import json
import os
import re
from contextlib import suppress

from sqlalchemy import BindParameter, Connection, bindparam, select, update

from skillcull.core.config.home import Home
from skillcull.core.config.settings import load_settings
from skillcull.core.errors import SkillcullError
from skillcull.core.ledger import tables
from skillcull.core.ledger.episodes.storage import BATCH_SIZE, update_effective_outcomes
from skillcull.core.models.ungraded import UngradedReason
from skillcull.core.utils.files import write_atomically

_OLD_NOTE_PATTERN = re.compile(r"`.*` exited with \d+", re.DOTALL)
_REASON = UngradedReason.NO_BASELINE.format_message(
    "an earlier version of skillcull ran the verify command."
)

_episode, _outcome = tables.episodes.c, tables.outcomes.c


def downgrade_outcomes(db: Connection, home: Home) -> None:
    _repair_ledger(db, _list_verified_projects(home))
    _repair_pending_events(home)


def _repair_ledger(db: Connection, verified_projects: set[str]) -> None:
    # With task text disabled or forgotten there are no notes, and only the setting remains.
    is_note_erased = _outcome.note.is_(None) & _episode.task.is_(None) & _episode.changed_files
    query = (
        select(_outcome.number, _outcome.episode, _outcome.note, _episode.project)
        .join(tables.episodes)
        .where(_outcome.source == "verified", _outcome.failure.is_(None))
        .where(_outcome.time.is_not(None), _outcome.reward.in_((0, 1)), _episode.canary.is_(None))
        .where(_outcome.note.contains("` exited with ") | is_note_erased)
    )
    rows = [
        row
        for row in db.execute(query)
        if (_OLD_NOTE_PATTERN.fullmatch(row.note) if row.note else row.project in verified_projects)
    ]
    selected: BindParameter[list[int]] = bindparam("numbers", expanding=True)
    # `key` is unchanged, so importing an old export does not restore the outcome.
    downgrade = update(tables.outcomes).where(_outcome.number.in_(selected))
    annotate = update(tables.episodes).where(_episode.number.in_(selected))
    for start in range(0, len(rows), BATCH_SIZE):
        batch = rows[start : start + BATCH_SIZE]
        episode_numbers = [row.episode for row in batch]
        db.execute(downgrade.values(source="claimed"), {"numbers": [row.number for row in batch]})
        db.execute(annotate.values(ungraded_reason=_REASON), {"numbers": episode_numbers})
        update_effective_outcomes(db, episode_numbers)


def _repair_pending_events(home: Home) -> None:
    for path in home.pending.glob("*.json"):
        # Delivery quarantines a malformed event.
        with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
            event = json.loads(path.read_bytes())
            (outcome,) = event["outcomes"]
            if outcome["source"] == "verified" and _OLD_NOTE_PATTERN.fullmatch(outcome["note"]):
                outcome["source"] = "claimed"
                write_atomically(path, json.dumps(event | {"ungraded_reason": _REASON}).encode())


def _list_verified_projects(home: Home) -> set[str]:
    try:
        directories = [os.path.expanduser(path) for path in load_settings(home).projects]
    except (SkillcullError, OSError):
        return set()
    return {*directories, *map(os.path.realpath, directories)}
