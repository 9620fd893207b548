"""A fork's copied history is counted once."""

from itertools import permutations

import pytest
from transcript_builders import (
    BUILDERS,
    ClaudeTranscriptBuilder,
    CodexRolloutBuilder,
    get_timestamp,
)

from skillcull.core.ledger.episodes import storage
from skillcull.core.ledger.episodes.erasure import ErasureScope, forget_episodes
from skillcull.core.models.episode import Episode, Outcome
from skillcull.plugin.common import ids


@pytest.fixture(params=BUILDERS)
def fork_paths(request):
    """The files of a parent, its fork and the fork's fork."""
    parent = request.param("a").add_turn("a1", "First", "/s/alpha").add_turn("a2", "Second")
    child = parent.fork("b").add_turn("b1", "Third")
    grandchild = child.fork("c").add_turn("c1", "Fourth")
    parent.add_turn("a3", "Later", "/s/beta")
    return [builder.save() for builder in (parent, child, grandchild)]


def summarize_episodes(stored):
    return sorted(
        (e.task, e.conversation[-1], e.tokens, sorted((r.skill, r.is_direct) for r in e.reads))
        for e in stored
    )


EXPECTED = [
    ("First", "a", 100, [("alpha", True)]),
    ("Fourth", "c", 100, [("alpha", False)]),
    ("Later", "a", 100, [("alpha", False), ("beta", True)]),
    ("Second", "a", 100, [("alpha", False)]),
    ("Third", "b", 100, [("alpha", False)]),
]


@pytest.mark.parametrize("order", list(permutations(range(3))), ids=str)
def test_any_order_of_separate_imports_gives_the_same_episodes(import_files, fork_paths, order):
    for index in order:
        stored = import_files(fork_paths[index])
        fork_paths[index].rename(fork_paths[index].with_suffix(".deleted"))
    assert summarize_episodes(stored) == EXPECTED


def test_one_import_and_a_repeated_import_give_the_same_episodes(import_files, fork_paths):
    assert summarize_episodes(import_files(*reversed(fork_paths))) == EXPECTED
    for path in fork_paths:
        path.write_text(path.read_text() + "\n")
    assert summarize_episodes(import_files(*fork_paths)) == EXPECTED


def test_forks_of_a_deleted_parent_keep_its_history_once(import_files, fork_paths):
    stored = import_files(*fork_paths[1:])
    assert sorted(episode.task for episode in stored) == ["First", "Fourth", "Second", "Third"]


def test_verified_outcome_of_a_copy_moves_to_the_original(import_files, ledger, fork_paths):
    copy = next(episode for episode in import_files(fork_paths[1]) if episode.task == "First")
    outcome = Outcome(reward=1, source="verified")
    with ledger.begin_write() as db:
        storage.record_episodes(db, [Episode(id=copy.id, outcomes=[outcome])])
    graded = [
        (e.task, e.conversation[-1]) for e in import_files(fork_paths[0]) if outcome in e.outcomes
    ]
    assert graded == [("First", "a")]


def test_fork_does_not_restore_a_forgotten_parent(import_files, ledger, fork_paths):
    forget_episodes(
        ledger, ErasureScope("conversation", import_files(fork_paths[0])[0].conversation)
    )
    assert [episode.task for episode in import_files(fork_paths[1])] == ["Third"]


def test_forgetting_a_fork_keeps_its_parent(import_files, ledger, fork_paths):
    forget_episodes(
        ledger, ErasureScope("conversation", import_files(fork_paths[1])[0].conversation)
    )
    assert sorted(episode.task for episode in import_files(*fork_paths[:2])) == [
        "First",
        "Later",
        "Second",
    ]


@pytest.mark.parametrize("names_its_origin", [False, True])
def test_copy_merges_into_the_episode_recorded_by_a_hook(import_files, ledger, names_its_origin):
    origin = {"turnPromptId": "p1", "requestSessionId": "a"} if names_its_origin else {}
    parent = (
        ClaudeTranscriptBuilder("a", **origin)
        .add_user_message("First", "p1")
        .load_skill("alpha", "/s/alpha")
    )
    fork = parent.fork("b", "p2")
    fork.common = ClaudeTranscriptBuilder("b").common
    hook_episodes = [
        Episode(
            id=ids.derive_episode_id(session, key),
            conversation=session,
            task=task,
            time=get_timestamp(second),
            harness="claude-code",
            project="/app",
        )
        for session, key, task, second in [("a", "p1", "First", 0.8), ("b", "p2", "Second", 104.8)]
    ]
    with ledger.begin_write() as db:
        storage.record_episodes(db, hook_episodes)
    stored = import_files(fork.add_user_message("Second", "p2").add_reply().save())
    assert [episode.id for episode in stored] == [episode.id for episode in hook_episodes]
    assert summarize_episodes(stored) == [
        ("First", "a", 100, [("alpha", True)]),
        ("Second", "b", 100, [("alpha", False)]),
    ]


def test_copy_merges_into_the_episode_created_from_a_stream(import_files):
    parent = (
        ClaudeTranscriptBuilder().add_user_message("First", "p1").load_skill("alpha", "/s/alpha")
    )
    fork = parent.fork("b", "p2").add_user_message("Second", "p2").add_reply()
    assert summarize_episodes(
        import_files(parent.save_as_stream(), parent.save(), fork.save("b.jsonl"))
    ) == [("First", "1", 100, [("alpha", True)]), ("Second", "b", 100, [("alpha", False)])]


def test_fork_of_a_compacted_session_carries_its_skills_but_not_its_replies(import_files):
    fork = (
        ClaudeTranscriptBuilder("b")
        .add_user_message("This session is being continued", "p2", isCompactSummary=True)
        .add_reply()
    )
    fork.add_row("attachment", attachment={"type": "invoked_skills", "skills": [{"name": "alpha"}]})
    stored = import_files(fork.add_user_message("Second", "p2").add_reply().save())
    assert summarize_episodes(stored) == [("Second", "b", 100, [("alpha", False)])]


def test_fork_imported_before_its_first_prompt_is_updated_later(import_files):
    fork = ClaudeTranscriptBuilder("a").add_user_message("First", "p1").add_reply().fork("b", "p2")
    import_files(fork.save())
    stored = import_files(fork.add_user_message("Second", "p2").add_reply().save())
    assert summarize_episodes(stored) == [("First", "b", 100, []), ("Second", "b", 100, [])]


def test_resume_with_repeated_rows_is_counted_once(import_files):
    parent = ClaudeTranscriptBuilder("a").add_user_message("First", "p1").add_reply()
    resumed = parent.fork("b").add_user_message("Second", "p2").add_bash_call("false", failed=True)
    resumed.rows += resumed.rows
    stored = import_files(parent.save("a.jsonl"), resumed.save("b.jsonl"))
    assert [(e.task, e.tokens, e.tool_errors) for e in stored] == [
        ("First", 100, 0),
        ("Second", 100, 1),
    ]


@pytest.mark.parametrize("turn_ids", [(None, None, None), ("0", "1", "0")])
def test_codex_forks_without_unique_turn_ids(import_files, turn_ids):
    parent = CodexRolloutBuilder("a").add_turn(turn_ids[0], "Go").add_turn(turn_ids[1], "Go")
    fork = parent.fork("b").add_turn(turn_ids[2] and "2", "Go")
    unrelated = CodexRolloutBuilder("c").add_turn(turn_ids[2], "Go")
    stored = import_files(fork.save(), parent.save(), unrelated.save())
    assert sorted((e.conversation, e.tokens) for e in stored) == [(name, 100) for name in "aabc"]


@pytest.mark.parametrize("is_parent_deleted", [False, True])
def test_codex_fork_that_references_its_parent_inherits_its_reads(import_files, is_parent_deleted):
    parent = CodexRolloutBuilder("a").add_turn("t1", "First", "/s/alpha")
    base = {"thread_id": "a", "end_ordinal_exclusive": len(parent.rows)}
    fork = CodexRolloutBuilder("b", 50, forked_from_id="a", history_base=base).add_turn(
        "t2", "Second"
    )
    parent.second = 90
    parent_path = parent.add_turn("t3", "Later", "/s/beta").save()
    if is_parent_deleted:
        import_files(parent_path)
        parent_path.unlink()
    assert summarize_episodes(import_files(fork.save()))[-1] == (
        "Second",
        "b",
        100,
        [("alpha", False)],
    )


def test_same_prompt_with_another_reply_is_another_episode(import_files):
    paths = [
        ClaudeTranscriptBuilder(name)
        .add_user_message("Go", "p")
        .add_reply(id_=name)
        .save(f"{name}.jsonl")
        for name in "ab"
    ]
    assert len(import_files(*paths)) == 2
