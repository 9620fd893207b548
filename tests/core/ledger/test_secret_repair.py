"""Upgrading redacts what schema 0002 stored."""

import json
import os
import sqlite3
from contextlib import closing, contextmanager
from random import Random

import pytest
import testutils
from alembic import command
from alembic.config import Config
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.sqlite import SqliteSaver
from secret_forms import generate_value
from sqlalchemy import text

from skillcull.core.config.home import Home
from skillcull.core.config.settings import Settings
from skillcull.core.ledger.compaction import get_compaction_marker, request_compaction
from skillcull.core.ledger.database import MIGRATIONS_DIRECTORY, Ledger
from skillcull.core.ledger.engines import create_database_engine, resolve_database_url
from skillcull.core.ledger.ingest.outbox import write_pending_event
from skillcull.core.ledger.releases.rewrite_attempts import load_attempts
from skillcull.core.redaction.redactor import MASK
from skillcull.core.releases.release import Release, SkillStatus
from skillcull.core.utils.files import create_private_directory
from skillcull.core.utils.hashing import compute_digest

SECRET = generate_value(Random(1), 40)
LEAK, REDACTED = f"mysql -p{SECRET} app", f"mysql -p{MASK} app"
EPISODE_COUNT = 2_100  # more than one batch


@contextmanager
def connect_at_schema_0002(home):
    create_private_directory(home.path)
    engine = create_database_engine(resolve_database_url(home, Settings()), 5)
    with engine.begin() as db:
        config = Config(attributes={"connection": db, "home": home})
        config.set_main_option("script_location", str(MIGRATIONS_DIRECTORY))
        command.upgrade(config, "0002")
        if db.dialect.name == "sqlite":
            db.exec_driver_sql("PRAGMA journal_mode=WAL")
            db.exec_driver_sql("PRAGMA secure_delete=OFF")
        db.exec_driver_sql("BEGIN")
        yield db
    engine.dispose()


def write_old_ledger(home):
    block = SkillStatus("pdf", blocked=True, reason=LEAK)
    release = Release(1, "2027-01-01T00:00:00+00:00", statuses=(block,)).to_json()
    values = {"leak": LEAK, "label": f"fix/ghp_{SECRET}", "release": release}
    values["extra"] = json.dumps({"env": [{"name": "DB_PASSWORD", "value": SECRET}]})
    with connect_at_schema_0002(home) as db:
        db.execute(
            text(
                "INSERT INTO episode (id, recorded, task, branch, extra)"
                " VALUES (:id, 1, :leak, :label, :extra)"
            ),
            [values | {"id": f"e{index}"} for index in range(EPISODE_COUNT)],
        )
        for statement in (
            "offer (episode, skill, offered, excluded) VALUES (1, 'pdf', false, :leak)",
            "read (episode, key, skill, file) VALUES (1, 'k', 'pdf', :label)",
            "outcome (episode, key, reward, source, note) VALUES (1, 'k', 1, 'verified', :leak)",
            "rewrite VALUES ('r', 1, 'pdf', 'v', 'teacher', 'rejected', :leak, NULL)",
            "release VALUES (1, :release)",
        ):
            db.execute(text(f"INSERT INTO {statement}"), values)
    testutils.write_file(home.release, release)


def write_old_files(home):
    steps = [{"message": LEAK, "tool_calls": [{"arguments": {"password": SECRET}}]}]
    data = {"cards": {"api-key": ["api-key", LEAK]}, "train": [{"task": LEAK}]}
    testutils.write_file(home.trajectories / "c/e.json", json.dumps({"steps": steps}))
    testutils.write_file(home.training / "run/job.json", json.dumps({"data": data}))
    testutils.write_file(home.training / "run/reinforce.log", b"\xff\r" + LEAK.encode())


def find_leaking_files(home):
    files = (path for path in home.path.rglob("*") if path.is_file())
    return [path.name for path in files if SECRET.encode() in path.read_bytes()]


def test_upgrade_redacts_rows_and_files(cli, home, database):
    write_old_ledger(home)
    write_old_files(home)
    testutils.write_file(home.pending / "1-a.json", json.dumps({"id": "pending", "task": LEAK}))
    testutils.write_file(home.pending / "2-a.damaged", '{"task": "' + LEAK)
    testutils.write_file(home.hook_log, f'1 failed: password="""{SECRET}\n2 failed')
    os.utime(home.trajectories / "c/e.json", (1000, 1000))

    with Ledger(home) as ledger, ledger.begin_read() as db:
        assert find_leaking_files(home) == []  # while the write-ahead log is open
        for table in ("episode", "offer", "read", "outcome", "rewrite", "release"):
            rows = db.exec_driver_sql(f"SELECT * FROM {table}").all()
            assert MASK in str(rows)
            assert SECRET not in str(rows)
        assert db.scalar(text("SELECT count(unsent) FROM episode")) == 0

    episodes = cli("export", "episodes").lines
    assert [episode["task"] for episode in episodes] == [REDACTED] * (EPISODE_COUNT + 1)
    assert episodes[0]["env"] == [{"name": "DB_PASSWORD", "value": MASK}]
    job = json.loads((home.training / "run/job.json").read_text())
    assert job["data"]["cards"] == {"api-key": ["api-key", REDACTED]}
    assert (home.training / "run/reinforce.log").read_bytes() == b"\xff\r" + REDACTED.encode()
    assert home.hook_log.read_text().endswith("\n2 failed")
    assert (home.trajectories / "c/e.json").stat().st_mtime == 1000
    assert not get_compaction_marker(home).exists()


def test_upgrade_leaves_no_old_value_in_postgresql_table_files(home, on_postgres):
    write_old_ledger(home)
    query = "SELECT position(:secret IN pg_read_binary_file(pg_relation_filepath('episode')))"
    with Ledger(home) as ledger, ledger.connect_autocommit() as db:
        db.exec_driver_sql("CHECKPOINT")
        assert db.scalar(text(query), {"secret": MASK.encode()}) > 0
        assert db.scalar(text(query), {"secret": SECRET.encode()}) == 0


def test_restoring_an_old_backup_redacts_the_copy(cli, home, tmp_path):
    backup = Home(tmp_path / "backup")
    write_old_ledger(backup)
    write_old_files(backup)
    cli("data", "restore", backup.path)
    assert (home.training / "run/job.json").exists()
    assert find_leaking_files(home) == []
    assert "job.json" in find_leaking_files(backup)


def test_an_unfinished_forging_cycle_keeps_its_state(home):
    write_old_ledger(home)
    config = {"configurable": {"thread_id": "cycle", "checkpoint_ns": ""}}
    lessons = [{"skill": "pdf", "mishaps": [{"task": LEAK}]}]
    with SqliteSaver.from_conn_string(str(home.forge)) as saver:
        checkpoint = empty_checkpoint() | {"channel_values": {"lessons": lessons, "judged": 0}}
        saver.put_writes(saver.put(config, checkpoint, {}, {}), [("lessons", lessons)], "task")
    Ledger(home).close()
    assert find_leaking_files(home) == []
    with SqliteSaver.from_conn_string(str(home.forge)) as saver:
        state = saver.get(config)["channel_values"]
    assert state == {"lessons": [{"skill": "pdf", "mishaps": [{"task": REDACTED}]}], "judged": 0}


@pytest.mark.parametrize(
    ("original", "stored"),
    [
        (LEAK, LEAK),
        (f'{{"token": "{SECRET}"}}', f'{{"token": {MASK}}}'),
        (f"DB_PASSWORD=a&{SECRET}", f"DB_PASSWORD={MASK}&{SECRET}"),
        ("token = get_token()", f"token = {MASK}"),
    ],
)
def test_an_episode_file_can_be_imported_again(cli, home, tmp_path, original, stored):
    with connect_at_schema_0002(home) as db:
        statement = "INSERT INTO episode (id, recorded, task) VALUES ('e', 1, :task)"
        db.execute(text(statement), {"task": stored})
    cli("import", testutils.write_jsonl(tmp_path / "log.jsonl", [{"id": "e", "task": original}]))
    assert len(cli("export", "episodes").lines) == 1
    assert find_leaking_files(home) == []


def test_compaction_is_retried_after_a_reader_blocked_it(home):
    Ledger(home).close()
    request_compaction(home)
    with closing(sqlite3.connect(home.ledger, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM episode").fetchall()
        Ledger(home, lock_timeout=0.05).close()
        assert get_compaction_marker(home).exists()
    Ledger(home).close()
    assert not get_compaction_marker(home).exists()


def test_pending_and_damaged_events_are_redacted(cli, home):
    reads = [{"skill": "pdf", "file": f"ghp_{SECRET}"}]
    outcomes = [{"reward": 0, "source": "verified", "note": LEAK}]
    write_pending_event(home, {"id": "e", "task": LEAK, "reads": reads, "outcomes": outcomes})
    assert find_leaking_files(home) == []
    Ledger(home).close()
    testutils.write_file(home.pending / "1-a.json", json.dumps({"task": LEAK}))
    assert [episode["task"] for episode in cli("export", "episodes").lines] == [REDACTED]
    assert json.loads((home.pending / "1-a.damaged").read_text()) == {"task": REDACTED}


def test_upgrade_derives_codes_from_redacted_reasons(home, database):
    retired = SkillStatus("pdf", state="retired", reason=f"delayed obsolescence: {LEAK}")
    blocked = SkillStatus("mail", blocked=True, reason="Unsafe.")
    snapshot = Release(1, "2027-01-01T00:00:00+00:00", statuses=(retired, blocked)).to_json()
    with connect_at_schema_0002(home) as db:
        for statement in (
            "release VALUES (1, :snapshot)",
            "release VALUES (2, :snapshot)",
            "rewrite VALUES ('a', 1, 'pdf', 'v', 'teacher', 'rejected', 'schema: a: b', NULL)",
            "rewrite VALUES ('b', 2, 'pdf', 'v', 'teacher', 'passed', 'Lift: 10', NULL)",
        ):
            db.execute(text(f"INSERT INTO {statement}"), {"snapshot": snapshot})
    with Ledger(home) as ledger, ledger.begin_read() as db:
        assert [attempt.gate for attempt in load_attempts(db)] == ["schema", None]
        codes = db.execute(text("SELECT digest, code FROM reason_code")).all()
    assert codes == [(compute_digest(f"delayed obsolescence: {REDACTED}"), "delayed-obsolescence")]
