"""Claude Code's transcripts, and the import rules that all formats share."""

import json
import tempfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from testutils import write_file, write_skill
from transcript_builders import ClaudeTranscriptBuilder, get_timestamp

from skillcull.core.config.home import Home
from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.episodes import storage
from skillcull.core.ledger.episodes.lookup import load_all_episodes
from skillcull.core.models.episode import Episode, Outcome, Read
from skillcull.plugin.common import ids
from skillcull.plugin.importer.pipeline import import_conversation, import_transcripts
from skillcull.plugin.transcripts import files

READ_SKILL_TOOL = "mcp__plugin_skillcull_skillcull__read_skill"


def create_chat():
    return ClaudeTranscriptBuilder().add_user_message("Fix it", "p1")


def list_reads(episode):
    return [(read.skill, read.via) for read in episode.reads]


def store_episodes(ledger, *episodes):
    with ledger.begin_write() as db:
        storage.record_episodes(db, episodes)


def create_hook_episode(*hook_reads):
    id_ = ids.derive_episode_id("s1", "p1")
    return Episode(
        id=id_, conversation="s1", task="Fix it", time=get_timestamp(0.5), reads=hook_reads
    )


def test_episode_has_metadata_and_usage_counts(import_files, project):
    (project / ".git").mkdir()
    status = {"gitStatus": "Recent commits:\nabc1234 two\n9999999 one"}
    chat = ClaudeTranscriptBuilder(cwd=str(project / "src")).add_user_message(
        "Log in with password=hunter2", "p1"
    )
    chat.add_skill_listing("alpha", "beta")
    chat.add_row("attachment", attachment={"type": "session_context", "context": status})
    chat.add_reply(id_="twice").add_reply(id_="twice").add_bash_call(
        "false", failed=True
    ).add_edit_call()
    [episode] = import_files(chat.save())
    assert episode.model_dump(exclude_defaults=True) == {
        "id": ids.derive_episode_id("s1", "p1"),
        "time": get_timestamp(1),
        "conversation": "s1",
        "task": "Log in with password=[redacted]",
        "harness": "claude-code",
        "model": "m",
        "project": str(project),
        "commit": "abc1234",
        "branch": "main",
        "changed_files": True,
        "turns": 3,
        "tokens": 300,
        "tool_errors": 1,
        "offers": [{"skill": "alpha", "offered": True}, {"skill": "beta", "offered": True}],
    }


def test_only_a_user_prompt_starts_an_episode(import_files):
    chat = create_chat().add_reply().add_user_message("A reminder", "p2", isMeta=True)
    chat.add_user_message([{"type": "text", "text": "[Request interrupted by user]"}], "p3")
    chat.add_user_message("<command-name>/compact</command-name>", "p4")
    chat.add_user_message("<local-command-stdout>Compacted</local-command-stdout>", "p4")
    chat.add_user_message("What came before", "p5", isCompactSummary=True).add_reply()
    chat.add_user_message("<task-notification>Done</task-notification>", "p6").add_row(
        "new-kind-of-row"
    )
    chat.add_user_message("Next", "p7")
    assert [(e.task, e.turns) for e in import_files(chat.save())] == [("Fix it", 2), ("Next", 0)]


def test_every_read_type_is_recorded_and_carried_forward(import_files, skills):
    directory = write_skill(skills, "beta", directory_name="beta-directory")
    chat = (
        create_chat()
        .add_tool_call("Skill", skill="alpha")
        .add_tool_call("Read", file_path=f"{directory}/SKILL.md")
    )
    chat.add_bash_call("cd /s && cat gamma/SKILL.md").add_tool_call(READ_SKILL_TOOL, name="delta")
    chat.add_user_message(
        "<command-name>/mine</command-name>\n<command-args>now</command-args>", "p2"
    )
    chat.add_user_message("Base directory for this skill: /s/mine\n\nSteps", "p2", isMeta=True)
    first, second = import_files(chat.save())
    native = [("alpha", "native"), ("beta", "native"), ("gamma", "native")]
    assert list_reads(first) == [*native, ("delta", "served")]
    assert [read.version is not None for read in first.reads] == [False, True, False, False]
    assert second.task == "/mine now"
    assert list_reads(second) == [
        *((name, "carried") for name, _ in list_reads(first)),
        ("mine", "user"),
    ]


def test_failed_calls_and_skill_edits_are_not_reads(import_files):
    chat = (
        create_chat()
        .add_tool_call("Skill", skill="gone", failed=True)
        .add_tool_call(READ_SKILL_TOOL, name="gone", failed=True)
    )
    chat.add_bash_call(
        "cat /s/gone/SKILL.md | head", "cat: /s/gone/SKILL.md: No such file or directory"
    )
    chat.add_tool_call("Read", file_path="/s/draft/SKILL.md").add_edit_call("/s/draft/SKILL.md")
    chat.add_bash_call("cat /s/other/SKILL.md").add_bash_call("sed -i s/a/b/ /s/other/SKILL.md")
    [episode] = import_files(chat.save())
    assert (episode.reads, episode.tool_errors) == ([], 2)


def test_subagent_belongs_to_the_prompt_that_started_it(import_files):
    main = create_chat().add_reply().add_user_message("Next", "p2").add_reply().save()
    subagent = (
        ClaudeTranscriptBuilder(second=1.5, isSidechain=True)
        .add_user_message("Help", "p1")
        .add_reply()
        .add_reply()
    )
    subagent_path = subagent.add_tool_call("Skill", skill="alpha").save(
        "s1/subagents/agent-1.jsonl"
    )
    first, second = import_files(subagent_path, main)
    assert (first.turns, list_reads(first)) == (4, [("alpha", "native")])
    assert (second.turns, list_reads(second)) == (1, [("alpha", "carried")])


def test_reads_logged_by_hooks_and_the_server_are_not_duplicated(ledger, load_episodes):
    chat = (
        create_chat()
        .add_tool_call("Skill", skill="alpha", call="t")
        .add_tool_call(READ_SKILL_TOOL, name="beta")
    )
    path = chat.add_tool_call(READ_SKILL_TOOL, name="gamma").save()
    hook_read = Read(
        skill="alpha", via="native", id=ids.derive_read_id("t", "alpha"), time=get_timestamp(3)
    )
    during, later = (
        Read(skill="beta", time=get_timestamp(4.5)),
        Read(skill="gamma", time=get_timestamp(60)),
    )
    during.via = later.via = "served"
    store_episodes(
        ledger,
        create_hook_episode(hook_read),
        Episode(id="the server's own", reads=[during, later]),
    )
    import_conversation(ledger, "claude-code", "s1", path)
    episode, _ = load_episodes()
    assert (episode.turns, list_reads(episode)) == (3, [("alpha", "native"), ("gamma", "served")])


def test_concurrent_conversations_each_keep_their_served_read(import_files):
    for name in ("s1", "s2"):
        episodes = import_files(
            ClaudeTranscriptBuilder(name)
            .add_user_message(f"Go {name}", "p")
            .add_tool_call(READ_SKILL_TOOL, name="beta")
            .save(f"{name}.jsonl")
        )
    assert [list_reads(episode) for episode in episodes] == [[("beta", "served")]] * 2


def test_stream_is_one_episode(import_files):
    chat = (
        create_chat()
        .add_tool_call("Skill", skill="alpha")
        .add_user_message("Its body", isSynthetic=True)
    )
    [episode] = import_files(
        chat.add_user_message("Help", parent_tool_use_id="t").add_reply().save_as_stream()
    )
    assert (episode.task, episode.turns, episode.tokens) == (None, 2, 187)
    assert (list_reads(episode), episode.offers[0].skill) == ([("alpha", "native")], "alpha")


@pytest.mark.parametrize("order", [1, -1])
def test_stream_and_its_stored_transcript_are_the_same_episode(import_files, order):
    chat = create_chat().add_tool_call("Skill", skill="alpha")
    [episode] = import_files(*[chat.save(), chat.save_as_stream()][::order])
    assert (episode.task, list_reads(episode)) == ("Fix it", [("alpha", "native")])


def test_stream_merges_into_the_episode_recorded_by_a_hook(import_files, ledger):
    store_episodes(ledger, create_hook_episode())
    [episode] = import_files(create_chat().add_tool_call("Skill", skill="alpha").save_as_stream())
    assert (episode.id, list_reads(episode)) == (create_hook_episode().id, [("alpha", "native")])


def add_test_run(chat, summary="1 failed, 2 passed in 0.1s"):
    return chat.add_bash_call("pytest | tail", summary)


@pytest.mark.parametrize(
    ("chat", "reward"),
    [
        (add_test_run(create_chat().add_edit_call()), 0),
        (add_test_run(add_test_run(create_chat()).add_edit_call(), "3 passed in 0.1s"), 1),
        (add_test_run(create_chat()).add_edit_call(), None),
        (add_test_run(create_chat()).add_bash_call("cat > a.py <<'END'\ngit commit\nEND"), None),
        (add_test_run(create_chat()).add_bash_call("make lint > lint.log 2>&1"), 0),
        (create_chat().add_bash_call("cat old.log", "3 passed in 0.1s"), None),
        (
            add_test_run(create_chat().add_edit_call(), "3 passed in 1s").add_bash_call(
                "git checkout -- a.py"
            ),
            0,
        ),
        (
            create_chat()
            .add_edit_call()
            .add_edit_call("/app/b.py")
            .add_bash_call("git restore a.py"),
            None,
        ),
        (create_chat().add_edit_call().add_bash_call("git restore --staged a.py"), None),
        (create_chat().add_edit_call().add_bash_call("git checkout -b topic"), None),
        (create_chat().add_edit_call().add_bash_call("git reset --hard", failed=True), None),
        (create_chat().add_edit_call().add_bash_call("git reset --hard").add_edit_call(), None),
        (create_chat().add_edit_call().add_bash_call("git commit -am x && git reset --hard"), None),
        (
            create_chat()
            .add_edit_call()
            .add_bash_call("git commit -am x")
            .add_user_message("Undo", "p2")
            .add_bash_call("git revert HEAD"),
            0,
        ),
        (
            create_chat()
            .add_edit_call()
            .add_user_message("<bash-input>git restore .</bash-input>"),
            0,
        ),
        (
            create_chat()
            .add_edit_call()
            .add_user_message("More", "p2")
            .add_edit_call()
            .add_bash_call("git restore ."),
            None,
        ),
        (create_chat().add_bash_call("git reset --hard"), None),
    ],
)
def test_inferred_outcomes(import_files, chat, reward):
    outcomes = [
        (outcome.source, outcome.reward) for outcome in import_files(chat.save())[0].outcomes
    ]
    assert outcomes == ([] if reward is None else [("inferred", reward)])


def test_deleting_a_stale_inferred_outcome_restores_the_claimed_outcome(import_files, ledger):
    chat = add_test_run(create_chat())
    claim = Outcome(reward=1, source="claimed")
    store_episodes(ledger, Episode(id=create_hook_episode().id, outcomes=[claim]))
    inferred = import_files(chat.save())[0].outcomes[-1]
    assert (inferred.time, inferred.note) == (get_timestamp(3), "Tests: 1 failed, 2 passed in 0.1s")
    assert import_files(chat.add_edit_call().save())[0].outcomes == [claim]
    with ledger.begin_read() as db:
        assert db.exec_driver_sql("SELECT reward, source FROM episode").all() == [(1, "claimed")]


def test_import_resumes_and_reports_progress(ledger):
    paths = [
        create_chat().save(),
        ClaudeTranscriptBuilder("s2")
        .add_user_message("x" * 2**21, "p1")
        .add_reply()
        .save("s2.jsonl"),
    ]
    byte_counts = []
    assert import_transcripts(ledger, paths, byte_counts.append).episode_count == 2
    assert (len(byte_counts), sum(byte_counts)) == (3, sum(path.stat().st_size for path in paths))
    ClaudeTranscriptBuilder(second=2, isSidechain=True).add_tool_call("Skill", skill="a").save(
        "s1/subagents/agent-1.jsonl"
    )
    result = import_transcripts(ledger, paths)
    assert (result.episode_count, result.read_count, result.unchanged_count) == (0, 1, 1)


def test_invalid_lines_and_files_are_skipped_with_warnings(
    ledger, load_episodes, project, monkeypatch
):
    monkeypatch.setattr(files, "MAX_LINE_BYTES", 5000)
    chat = ClaudeTranscriptBuilder().add_user_message(
        "Half a pair: \ud83d", "p1", gitBranch="b" * 4500
    )
    first, *rest = map(json.dumps, chat.add_tool_call("Skill", skill="\udc00" + "n" * 600).rows)
    too_long = json.dumps(ClaudeTranscriptBuilder().add_user_message("x" * 20_000, "p2").rows[0])
    corrupt_path = write_file(
        project / "s1.jsonl", "\n".join([first, "{", "[" * 3000, too_long, *rest, '{"'])
    )
    notes = write_file(project / "notes.txt", "Hello\n")
    result = import_transcripts(ledger, [project / "gone.jsonl", notes, corrupt_path])
    assert [warning.removeprefix(f"{project}/") for warning in result.warnings] == [
        "gone.jsonl: No such file or directory",
        "notes.txt: not a transcript",
        "s1.jsonl: skipped 3 unreadable lines",
    ]
    assert [(e.task, len(e.reads)) for e in load_episodes()] == [("Half a pair: \ufffd", 1)]


def create_mixed_chat():
    chat = (
        create_chat()
        .add_skill_listing("alpha")
        .add_tool_call("Skill", skill="alpha")
        .add_tool_call(READ_SKILL_TOOL, name="beta")
    )
    add_test_run(chat.add_tool_call("Read", file_path="/app/draft/SKILL.md")).add_edit_call(
        "/app/draft/SKILL.md"
    )
    add_test_run(chat.add_tool_call(READ_SKILL_TOOL, name="beta"), "3 passed in 0.1s")
    add_test_run(
        chat.add_user_message("Undo that ✗", "p2").add_bash_call("git restore .")
    ).add_edit_call()
    return chat.add_user_message("<command-name>/beta</command-name>", "p3").add_reply()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.lists(st.integers(0, 1000), min_size=1, max_size=3), st.booleans())
def test_incremental_import_of_prefixes_equals_a_single_import(
    skills, monkeypatch, permilles_before, is_streamed
):
    path = create_mixed_chat().save_as_stream() if is_streamed else create_mixed_chat().save()
    content = path.read_bytes()

    def import_prefixes(permilles):
        with tempfile.TemporaryDirectory() as directory:
            monkeypatch.setenv("SKILLCULL_HOME", directory)
            with Ledger(Home.locate()) as ledger:
                for permille in permilles:
                    path.write_bytes(content[: len(content) * permille // 1000])
                    assert import_transcripts(ledger, [path]).warnings == []
                with ledger.begin_read() as db:
                    effective_outcomes = db.exec_driver_sql(
                        "SELECT reward, source FROM episode"
                    ).all()
                    return list(load_all_episodes(db)), effective_outcomes

    expected = import_prefixes([1000])
    assert expected[0]
    assert import_prefixes([*sorted(permilles_before), 1000]) == expected
