"""Parsing in worker processes, on synthetic transcripts."""

import concurrent.futures
from pathlib import Path

import pytest
from transcript_builders import ClaudeTranscriptBuilder

from skillcull.core.config.home import Home
from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.episodes.lookup import load_all_episodes
from skillcull.plugin.importer import parsing, pipeline


@pytest.fixture
def paths():
    original = ClaudeTranscriptBuilder().add_user_message("Fix it", "p1").load_skill("alpha", "/a")
    fork = original.add_user_message("Go on", "p2").add_reply().fork("s2")
    paths = [original.save(), fork.add_user_message("More", "p3").add_reply().save("s2.jsonl")]
    with paths[0].open("a") as file:
        file.write("not JSON\n")
    return paths


def test_workers_record_the_same_episodes_and_warnings(paths, tmp_path, monkeypatch):
    def import_into(directory, max_workers):
        with Ledger(Home(tmp_path / directory)) as ledger:
            result = pipeline.import_transcripts(ledger, paths, max_workers=max_workers)
            with ledger.begin_read() as db:
                return result, list(load_all_episodes(db))

    expected = import_into("serial", 0)
    assert (expected[0].episode_count, len(expected[0].warnings)) == (3, 1)
    monkeypatch.setattr(pipeline, "_MIN_BYTES_PER_WORKER", 1)
    monkeypatch.delattr(pipeline, "parse_conversations")  # so only a worker can parse
    Path("multiprocessing.py").write_text("raise SystemExit")  # a worker must not import this
    assert import_into("parallel", 2) == expected


def test_parent_parses_if_workers_cannot_start(monkeypatch):
    def raise_error(*_):
        raise PermissionError("sem_open")

    monkeypatch.setattr(concurrent.futures, "ProcessPoolExecutor", raise_error)
    assert next(parsing.parse_in_workers([Path("s1.jsonl")], 2)) is None
