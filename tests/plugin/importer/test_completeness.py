"""Subagents, compressed files, directories and Harbor grades are imported or reported."""

import gzip
import json
from pathlib import Path

import pytest
import zstandard
from testutils import write_file, write_jsonl
from transcript_builders import (
    ClaudeTranscriptBuilder,
    CodexRolloutBuilder,
    GeminiChatBuilder,
    OpenCodeExportBuilder,
)

from skillcull.plugin.importer.pipeline import find_local_transcripts, import_transcripts
from skillcull.plugin.transcripts import files


def get_spawn_meta(parent):
    return {"source": {"subagent": {"thread_spawn": {"parent_thread_id": parent}}}}


def write_claude_sessions():
    child = (
        ClaudeTranscriptBuilder(second=2, isSidechain=True)
        .add_user_message("Help")
        .load_skill("alpha", "/s/alpha")
    )
    parent = ClaudeTranscriptBuilder().add_user_message("Fix it", "p1").add_reply()
    return parent.save(), child.save("agent-1.jsonl")


def write_codex_sessions():
    parent = CodexRolloutBuilder("a").add_turn("t1", "Fix it")
    child = parent.fork("b", **get_spawn_meta("a")).add_turn("t2", "Help", "/s/alpha")
    return parent.save(), child.save("codex/sessions/2027/01/03")


def write_gemini_sessions():
    child = GeminiChatBuilder("b", 2, kind="subagent").add_turn(None, "Help", "/s/alpha")
    return GeminiChatBuilder("a").add_turn(None, "Fix it").save(), child.save("chats/a")


def write_opencode_sessions():
    child = OpenCodeExportBuilder("b", 2, parentID="ses_a").add_turn("t2", "Help", "/s/alpha")
    return OpenCodeExportBuilder("a").add_turn("t1", "Fix it").save(), child.save()


SESSION_WRITERS = (
    write_claude_sessions,
    write_codex_sessions,
    write_gemini_sessions,
    write_opencode_sessions,
)


@pytest.mark.parametrize("write_sessions", SESSION_WRITERS)
@pytest.mark.parametrize("index", [0, 1])
def test_either_file_imports_the_parent_with_its_subagent(import_files, write_sessions, index):
    [episode] = import_files(write_sessions()[index])
    assert (episode.task, episode.tokens) == ("Fix it", 200)
    assert [read.skill for read in episode.reads] == ["alpha"]


@pytest.mark.parametrize("write_sessions", SESSION_WRITERS)
def test_subagent_without_its_parent_is_reported(ledger, write_sessions):
    parent, child = write_sessions()
    parent.unlink()
    [warning] = import_transcripts(ledger, [child]).warnings
    assert warning == f"{child}: skipped a subagent's transcript, since its parent's is missing"


def test_nested_codex_subagents_skip_their_inherited_rows(import_files):
    CodexRolloutBuilder("b", 5, **get_spawn_meta("a")).add_turn("t2", "Help").save()
    grandchild = CodexRolloutBuilder(
        "c", 9, subagent_history_start_ordinal=4, **get_spawn_meta("b")
    )
    grandchild.add_turn("t0", "Inherited", "/s/alpha").rows.pop(3)
    grandchild.rows[3]["ordinal"] = 3
    grandchild.add_turn("t3", "Help more").save()
    [episode] = import_files(CodexRolloutBuilder("a").add_turn("t1", "Fix it").save())
    assert (episode.turns, episode.tokens, episode.reads) == (3, 300, [])


def compress_file(path, suffix=".zst"):
    compress = zstandard.compress if suffix == ".zst" else gzip.compress
    content = path.read_bytes()
    path.unlink()
    return write_file(Path(f"{path}{suffix}"), compress(content[:99]) + compress(content[99:]))


def test_compressed_rollouts_are_found_and_read(import_files, project, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(project / "codex"))
    for path in write_codex_sessions():
        compress_file(path)
    assert [(e.task, e.tokens) for e in import_files(*find_local_transcripts())] == [
        ("Fix it", 200)
    ]


@pytest.mark.parametrize("suffix", [".zst", ".gz"])
@pytest.mark.parametrize("byte_count", [3, 30, -9])
def test_truncated_archive_is_reported(ledger, suffix, byte_count):
    path = compress_file(CodexRolloutBuilder("a").add_turn("t1", "Fix it").save(), suffix)
    path.write_bytes(path.read_bytes()[:byte_count])
    assert len(import_transcripts(ledger, [path]).warnings) == 1


def test_archive_over_the_size_limit_is_rejected(ledger, monkeypatch):
    monkeypatch.setattr(files, "MAX_DECOMPRESSED_BYTES", 300)
    path = compress_file(CodexRolloutBuilder("a").add_turn("t1", "Fix it").save())
    assert "decompresses to over" in import_transcripts(ledger, [path]).warnings[0]


def create_stream_rows(session, input_tokens, **result):
    reply = {"id": f"m{input_tokens}", "model": "m", "usage": {"input_tokens": input_tokens}}
    rows = [
        {"type": "system", "subtype": "init"},
        {"type": "assistant", "message": reply},
        {"type": "result", "usage": {"output_tokens": 10}, **result},
    ]
    return [row | {"session_id": session} for row in rows]


def test_cumulative_stream_usage_is_split_between_runs(import_files, project):
    def get_usage(tokens):
        return {"big": {"inputTokens": tokens - 50}, "small": {"outputTokens": 50}}

    rows = create_stream_rows("a", 100, modelUsage=get_usage(500))
    rows += create_stream_rows("a", 101, modelUsage=get_usage(800))
    rows += create_stream_rows(
        "b", 102, modelUsage=get_usage(9000), model_usage_since_last_result=get_usage(200)
    )
    assert [e.tokens for e in import_files(write_jsonl(project / "run.txt", rows))] == [
        500,
        300,
        200,
    ]


def test_directory_import_detects_formats_and_reports_skipped_files(cli, project, skills):
    for name in ("runs/a/claude-code.txt", "runs/b.log", "runs/c", "elsewhere/d.jsonl"):
        write_jsonl(project / name, create_stream_rows(name, 100)[name == "runs/c" :])
    compress_file(project / "runs/b.log", ".gz")
    (project / "runs/link").symlink_to(project / "elsewhere")
    (project / "runs/loop").symlink_to(project / "runs")
    write_file(project / "runs/notes.txt", "Hello\n")
    write_file(project / "runs/broken.zst", "Not compressed")
    result = cli("import", project / "runs")
    assert "Imported 4 episodes" in result.out
    assert (
        "Skipped 2 files that could not be read or recognised: broken.zst, notes.txt." in result.err
    )


STEPS = [{"source": "user", "message": "Fix it"}, {"source": "agent", "message": "Working"}]


def write_trajectory(directory, steps):
    trajectory = {"schema_version": "ATIF-v1.6", "session_id": "s", "steps": steps}
    write_file(directory / "agent/trajectory.json", json.dumps(trajectory))


def create_result(reward, exception_type=None):
    exception = exception_type and {"exception_type": exception_type}
    return {"verifier_result": {"rewards": {"reward": reward}}, "exception_info": exception}


def write_result(trial, result):
    return write_file(
        trial / "result.json", json.dumps({"trial_name": "t", "task_name": "x"} | result)
    )


@pytest.mark.parametrize(
    ("exception_type", "step_count", "is_graded"),
    [
        ("AgentTimeoutError", 1, True),
        ("ContextWindowExceededError", 2, True),
        ("NonZeroAgentExitCodeError", 2, True),
        ("NonZeroAgentExitCodeError", 1, False),
        ("ApiRateLimitError", 2, False),
        ("VerifierTimeoutError", 2, False),
    ],
)
def test_only_an_infrastructure_failure_discards_the_reward(
    import_files, project, exception_type, step_count, is_graded
):
    write_trajectory(project / "t", STEPS[:step_count])
    [episode] = import_files(write_result(project / "t", create_result(0, exception_type)))
    assert [outcome.reward for outcome in episode.outcomes] == ([0] if is_graded else [])
    assert (exception_type in (episode.ungraded_reason or "")) != is_graded


def test_timed_out_trial_without_a_trajectory_keeps_its_grade(ledger, load_episodes, project):
    result = write_result(project / "t", create_result(0, "AgentTimeoutError"))
    assert "only its grade was imported" in import_transcripts(ledger, [result]).warnings[0]
    write_jsonl(project / "t/agent/claude-code.txt", create_stream_rows("a", 100))
    assert import_transcripts(ledger, [result]).warnings == []
    assert [(e.tokens, e.outcomes[0].reward) for e in load_episodes()] == [(110, 0)]


def test_each_step_of_a_trial_has_its_grade_and_its_own_turns(import_files, project):
    body = {"source": "user", "message": "Base directory for this skill: /s/alpha\n\nSteps"}
    write_trajectory(project / "t/steps/one", STEPS)
    write_trajectory(
        project / "t/steps/two", [*STEPS, {"source": "user", "message": "Next"}, body, STEPS[1]]
    )
    results = [
        create_result(1) | {"step_name": "one"},
        create_result(0, "AgentTimeoutError") | {"step_name": "two"},
    ]
    write_result(project / "t", {"step_results": results})
    stored = import_files(*project.rglob("*.json"))
    assert [(e.task, e.task_id, e.turns, len(e.reads), e.outcomes[0].reward) for e in stored] == [
        ("Fix it", "x/one", 1, 0, 1),
        ("Next", "x/two", 1, 1, 0),
    ]
