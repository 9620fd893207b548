"""Episodes that version 0.1.0 stored from transcripts are corrected on upgrade."""

import pytest
from sqlalchemy import insert
from transcript_builders import (
    ClaudeTranscriptBuilder,
    CodexRolloutBuilder,
    OpenCodeExportBuilder,
    get_timestamp,
)

from skillcull.core.ledger import tables
from skillcull.core.ledger.episodes import storage
from skillcull.core.ledger.episodes.erasure import ErasureScope, forget_episodes
from skillcull.core.ledger.repairs.transcripts import repair_imported_tasks
from skillcull.core.models.episode import Episode, Outcome, Read
from skillcull.plugin.common import ids
from skillcull.plugin.importer.upgrade import reimport_stale_transcripts

pytestmark = pytest.mark.usefixtures("database")

VERIFIED = [Outcome(reward=1, source="verified")]
READ = Read(
    skill="alpha", via="native", id=ids.derive_read_id("t1", "alpha"), time=get_timestamp(3)
)


def create_episode(session, key, task, second=1, turns=1, harness="claude-code", **fields):
    return Episode(
        id=ids.derive_episode_id(session, key),
        conversation=session,
        task=task,
        time=get_timestamp(second),
        harness=harness,
        project="/app",
        turns=turns,
        tokens=turns * 100 or None,
        **fields,
    )


@pytest.fixture
def run_upgrade(ledger, load_episodes):
    def upgrade_ledger(stored, paths=(), forgotten=None):
        with ledger.begin_write() as db:
            storage.record_episodes(db, stored)
        if forgotten:
            forget_episodes(ledger, ErasureScope("conversation", forgotten))
        with ledger.begin_write() as db:
            for path in paths:
                db.execute(insert(tables.transcripts).values(path=str(path), stamp="old"))
            repair_imported_tasks(db)
        reimport_stale_transcripts(ledger)
        return [
            (e.conversation, e.task, e.tokens, [read.via for read in e.reads], len(e.outcomes))
            for e in sorted(
                load_episodes(), key=lambda episode: (episode.conversation, episode.time)
            )
        ]

    return upgrade_ledger


@pytest.mark.parametrize("deleted", ["", "a", "b", "ab"])
def test_claude_fork_is_split_from_its_copied_history(run_upgrade, deleted):
    parent = (
        ClaudeTranscriptBuilder("a").add_user_message("First", "p1").load_skill("alpha", "/s/alpha")
    )
    chats = {"a": parent, "b": parent.fork("b", "p2").add_user_message("Second", "p2").add_reply()}
    paths = [chat.save(f"{name}.jsonl") for name, chat in chats.items() if name not in deleted]
    stored = [
        create_episode("b", "p2", "First", turns=2, reads=[READ], outcomes=VERIFIED),
        create_episode("a", "p1", "First", reads=[READ]),
    ]
    assert run_upgrade(stored, paths) == [
        ("a", "First", 100, ["native"], 0),
        ("b", None if "b" in deleted else "Second", 100, ["carried"], 1),
    ]


@pytest.mark.parametrize("is_parent_deleted", [False, True])
def test_outcome_of_a_codex_duplicate_moves_to_the_original(run_upgrade, is_parent_deleted):
    parent = CodexRolloutBuilder("a").add_turn("t1", "First")
    paths = [parent.fork("b").add_turn("t2", "Second").save()]
    stored = [
        create_episode("a", "t1", "First", 3, harness="codex"),
        create_episode("b", "t1", "First", 105, harness="codex", outcomes=VERIFIED),
        create_episode("b", "t2", "Second", 107, harness="codex"),
    ]
    assert run_upgrade(stored, paths if is_parent_deleted else [*paths, parent.save()]) == [
        ("a", "First", 100, [], 1),
        ("b", "Second", 100, [], 0),
    ]


@pytest.mark.parametrize("has_files", [False, True])
def test_opencode_duplicate_is_merged(run_upgrade, has_files):
    parent = OpenCodeExportBuilder("a").add_turn("t1", "First")
    stored = [
        create_episode("ses_a", "msg_ses_a_0", "First", harness="opencode"),
        create_episode("ses_b", "msg_ses_b_0", "First", harness="opencode", outcomes=VERIFIED),
    ]
    paths = [parent.save(), parent.fork("b").save()] if has_files else []
    assert run_upgrade(stored, paths) == [("ses_a", "First", 100, [], 1)]


def test_forgotten_parent_stays_forgotten(run_upgrade):
    parent = ClaudeTranscriptBuilder("a").add_user_message("First", "p1").add_reply()
    paths = [
        parent.fork("b", "p2").add_user_message("Second", "p2").add_reply().save("0.jsonl"),
        parent.save(),
    ]
    stored = [create_episode("a", "p1", "First"), create_episode("b", "p2", "First", turns=2)]
    assert run_upgrade(stored, paths, forgotten="a") == [("b", "Second", 100, [], 0)]


def test_injected_text_is_removed_without_the_transcript(run_upgrade):
    stored = [
        create_episode("a", "p0", "Operation stopped by hook: no", 1, turns=0),
        create_episode("a", "p1", "<ide_selection>x</ide_selection>\nFix it", 2),
        create_episode("a", "p2", "Stop hook feedback: more", 3, reads=[READ]),
        create_episode("a", "p3", "Stop hook feedback: again", 4, outcomes=VERIFIED),
    ]
    assert run_upgrade(stored) == [("a", "Fix it", 300, ["native"], 0), ("a", None, None, [], 1)]
