"""Redact the files in a home that quote tasks, command output or error messages."""

import json
import logging
import os
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from skillcull.core.config.home import Home
from skillcull.core.redaction.episode_fields import redact_fields
from skillcull.core.redaction.redactor import redact, redact_structure
from skillcull.core.utils.files import write_atomically

logger = logging.getLogger(__name__)

JsonObject = dict[str, Any]


def redact_files(home: Home) -> None:
    """Redact the home's files in place. Idempotent, so an interrupted run can be repeated."""
    for path in home.pending.glob("*.json"):
        _redact_json_file(path, redact_fields)
    for path in (*home.pending.glob("*.damaged"), *home.pending.glob(".*.tmp")):
        redact_damaged_file(path)
    for path in home.trajectories.glob("*/*.json"):
        _redact_json_file(path, _redact_trajectory)
    for path in home.training.glob("*/job.json"):
        _redact_json_file(path, _redact_job)
    for path in (home.release, home.files_release, home.team_release):
        _redact_json_file(path, redact_release)
    for path in home.training.glob("*/*.log"):
        _rewrite_file(path, redact)
    # Line by line, so that no mask removes a record's timestamp.
    _rewrite_file(home.hook_log, lambda text: "\n".join(map(redact, text.split("\n"))))
    if home.forge.is_file():
        try:
            _redact_checkpoints(home.forge)
        except sqlite3.DatabaseError as error:
            logger.warning("%s was not redacted (%s). Delete it.", home.forge, error)


def redact_damaged_file(path: Path) -> None:
    """Redact every field, since a quarantined event is never delivered."""
    _redact_json_file(path, redact_structure)


def redact_release(release: JsonObject) -> JsonObject:
    statuses = [entry | {"reason": redact(entry["reason"])} for entry in release["standings"]]
    return release | {"summary": redact(release["summary"]), "standings": statuses}


def _redact_trajectory(trajectory: JsonObject) -> JsonObject:
    return trajectory | {"steps": redact_structure(trajectory["steps"])}


def _redact_job(job: JsonObject) -> JsonObject:
    """The keys of `cards` are skill names such as `api-key`, which label no secret."""
    data = dict(job["data"])
    cards = {name: redact_structure(card) for name, card in data.pop("cards").items()}
    return job | {"data": {"cards": cards, **redact_structure(data)}}


def _redact_json_file(path: Path, redact_document: Callable[[Any], Any]) -> None:
    def redact_content(text: str) -> str:
        try:
            redacted = redact_document(document := json.loads(text))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return redact(text)  # a damaged file must not block the upgrade
        return text if redacted == document else json.dumps(redacted)

    _rewrite_file(path, redact_content)


def _rewrite_file(path: Path, transform: Callable[[str], str]) -> None:
    """Keeps the modification time, which the retention period is measured from."""
    with suppress(FileNotFoundError):
        file_stat, text = path.stat(), path.read_bytes().decode(errors="surrogateescape")
        if (redacted := transform(text)) != text:
            write_atomically(path, redacted.encode(errors="surrogateescape"), durable=True)
            os.utime(path, ns=(file_stat.st_atime_ns, file_stat.st_mtime_ns))


def _redact_checkpoints(path: Path) -> None:
    """An unfinished forging cycle stays resumable. A finished one left text in free pages."""
    with closing(sqlite3.connect(path)) as db:
        table_names = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
        for table, column in (("checkpoints", "checkpoint"), ("writes", "value")):
            if table not in table_names:
                continue
            rows = db.execute(f"SELECT rowid, type, {column} FROM {table}").fetchall()
            for row_id, encoding, content in rows:
                statement = f"UPDATE {table} SET type = ?, {column} = ? WHERE rowid = ?"
                db.execute(statement, (*_redact_checkpoint(encoding, content), row_id))
        db.commit()
        db.execute("VACUUM")
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _redact_checkpoint(encoding: str, content: bytes) -> tuple[str, bytes]:
    from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

    serializer = JsonPlusSerializer()
    state = serializer.loads_typed((encoding, content))
    redacted = redact_structure(state)
    return (encoding, content) if redacted == state else serializer.dumps_typed(redacted)
