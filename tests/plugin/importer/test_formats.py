"""Format detection, and imports from Codex, Gemini CLI, OpenCode and Harbor."""

import json
import sqlite3
from contextlib import closing

import pytest
from testutils import write_file, write_jsonl

from skillcull.plugin.common import ids
from skillcull.plugin.importer.pipeline import (
    find_local_transcripts,
    import_conversation,
    import_transcripts,
    is_transcript,
)

TIME = "2027-01-02T10:00:00Z"


def list_direct_reads(episode):
    return [(read.skill, read.via) for read in episode.reads if read.is_direct]


def get_usage_counts(episode):
    return episode.turns, episode.tokens, episode.tool_errors


def list_rewards(episode):
    return [(outcome.source, outcome.reward) for outcome in episode.outcomes]


def create_codex_row(row_type, **payload):
    return {"timestamp": TIME, "type": row_type, "payload": payload}


def create_codex_item(row_type, **item):
    return create_codex_row("event_msg", type="item_completed", item={"type": row_type, **item})


def create_codex_context(text):
    return create_codex_row("response_item", type="message", role="user", content=[{"text": text}])


def create_codex_count(cumulative_tokens):
    info = {
        "total_token_usage": {"total_tokens": cumulative_tokens},
        "last_token_usage": {"total_tokens": 50},
    }
    return create_codex_row("event_msg", type="token_count", info=info)


def create_codex_command(id_, script, status="completed"):
    command = ["/bin/bash", "-lc", script]
    return create_codex_item(
        "CommandExecution", id=id_, command=command, cwd="file:///s", status=status
    )


CODEX_META = create_codex_row(
    "session_meta", id="s1", cwd="/app", git={"commit_hash": "abc", "branch": "b"}
)
CODEX_ROWS = [
    CODEX_META,
    create_codex_context("<skills_instructions>\n- alpha: (file: r0/alpha/SKILL.md)\n"),
    create_codex_row("turn_context", turn_id="t1", model="m"),
    create_codex_item("UserMessage", content=[{"text": "Fix it"}]),
    create_codex_row("token_usage_record", response_id="r1", usage={"total_tokens": 50}),
    create_codex_count(50),
    create_codex_command("exec-1", "cat alpha/SKILL.md"),
    create_codex_command("exec-2", "cat gone/SKILL.md", "failed"),
    create_codex_item("UserMessage", content=[{"text": "And be quick"}]),
    create_codex_item("FileChange", changes={"/app/a.py": {}}, status="completed"),
    create_codex_row("turn_context", turn_id="t2"),
    create_codex_item("UserMessage", content=[{"text": "$beta"}]),
    create_codex_context("<skill>\n<name>beta</name>\n</skill>"),
    create_codex_item(
        "McpToolCall",
        server="skillcull",
        tool="read_skill",
        arguments={"name": "gamma"},
        status="completed",
    ),
]


def test_codex_rollout_is_imported(import_files, project):
    first, second = import_files(write_jsonl(project / "rollout.jsonl", CODEX_ROWS))
    assert (first.id, first.task, first.model) == (
        ids.derive_episode_id("s1", "t1"),
        "Fix it\n\nAnd be quick",
        "m",
    )
    assert (first.commit, second.commit, first.changed_files) == ("abc", None, True)
    assert (get_usage_counts(first), [offer.skill for offer in first.offers]) == (
        (1, 50, 1),
        ["alpha"],
    )
    assert [read.id for read in first.reads] == [ids.derive_read_id("exec-1", "/s/alpha")]
    assert list_direct_reads(second) == [("beta", "user"), ("gamma", "served")]


def test_legacy_codex_rollout_is_imported(import_files, project):
    command = json.dumps({"command": ["bash", "-lc", "cat /s/alpha/SKILL.md; pytest"]})
    output = {"output": "---\ndescription: x\n1 failed in 0.1s", "metadata": {"exit_code": 1}}
    rows = [
        CODEX_META,
        create_codex_row("event_msg", type="user_message", message="Fix it"),
        create_codex_row(
            "response_item", type="function_call", call_id="c", name="shell", arguments=command
        ),
        create_codex_row(
            "response_item", type="function_call_output", call_id="c", output=json.dumps(output)
        ),
        *map(create_codex_count, (50, 50, 100)),
    ]
    [episode] = import_files(write_jsonl(project / "rollout.jsonl", rows))
    assert (list_direct_reads(episode), get_usage_counts(episode)) == (
        [("alpha", "native")],
        (2, 100, 1),
    )
    assert list_rewards(episode) == [("inferred", 0)]


def create_gemini_user(id_, *texts):
    return {"id": id_, "type": "user", "timestamp": TIME, "content": [{"text": t} for t in texts]}


def create_gemini_call(id_, tool, status, output="", description="", **arguments):
    result = [{"functionResponse": {"response": {"output": output}}}]
    call = {"name": tool, "args": arguments, "status": status, "description": description}
    calls = [call | {"result": result}]
    return {"id": id_, "type": "gemini", "tokens": {"total": 50}, "toolCalls": calls}


GEMINI_ROWS = [
    {"sessionId": "s1", "projectHash": "h"},
    create_gemini_user("0", "<session_context>Today</session_context>"),
    create_gemini_user("1", "Go", "<hook_context>A slate</hook_context>"),
    create_gemini_call(
        "2", "activate_skill", "scheduled", "", "(Available: 'alpha', 'beta').", name="alpha"
    ),
    create_gemini_call("2", "activate_skill", "success", name="alpha"),
    {"id": "3", "type": "user", "content": [{"functionResponse": {}}]},
    {"$set": {"lastUpdated": TIME}},
    create_gemini_call("4", "activate_skill", "error", name="gone"),
    create_gemini_user("5", "Go"),
    create_gemini_call(
        "6", "run_shell_command", "success", "Output: 1 failed\nExit Code: 1", command="t"
    ),
]


@pytest.mark.parametrize("as_one_object", [False, True])
def test_gemini_chat_is_imported(import_files, project, as_one_object):
    write_file(project / ".project_root", "/app")
    path = write_jsonl(project / "chats/session-1.jsonl", GEMINI_ROWS)
    if as_one_object:
        chat = json.dumps(GEMINI_ROWS[0] | {"messages": GEMINI_ROWS[1:]}, indent=2)
        path = write_file(path.with_suffix(".json"), chat)
    first, second = import_files(path)
    assert [first.id, second.id] == [
        ids.derive_episode_id("s1", ids.derive_prompt_key("Go", n)) for n in (0, 1)
    ]
    assert (first.project, first.task, get_usage_counts(first)) == ("/app", "Go", (2, 100, 1))
    assert [offer.skill for offer in first.offers] == ["alpha", "beta"]
    assert [read.id for read in first.reads] == [ids.derive_read_id(None, "alpha")]
    assert (second.tool_errors, list_rewards(second)) == (1, [("inferred", 0)])


def create_opencode_user(time, text, **flags):
    info = {"id": f"m{time}", "role": "user", "time": {"created": 1_800_000_000_000 + time}}
    return {"info": info, "parts": [{"type": "text", "text": text, **flags}]}


def create_opencode_call(time, tool, status="completed", code=0, **arguments):
    info = create_opencode_user(time, "")["info"] | {"role": "assistant", "tokens": {"total": 50}}
    state = {"status": status, "input": arguments, "metadata": {"exit": code}}
    part = {"type": "tool", "tool": tool, "callID": f"c{time}", "state": state}
    return {"info": info, "parts": [part]}


OPENCODE_MESSAGES = [
    create_opencode_user(1, "Fix it"),
    create_opencode_call(2, "skill", name="alpha"),
    create_opencode_call(3, "skill", "error", name="gone"),
    create_opencode_call(6, "bash", code=3, command="false"),
    create_opencode_user(7, "Continue", synthetic=True),
    create_opencode_user(
        8, "Steps\n\nBase directory for this skill: /s/beta\nRelative paths x\n\nplease"
    ),
]
OPENCODE_EXPORT = {"info": {"id": "ses_1", "directory": "/app"}, "messages": OPENCODE_MESSAGES}


@pytest.fixture
def opencode_database(user_home):
    path = write_file(user_home / ".local/share/opencode/opencode.db", b"")
    sessions = {
        ("ses_1", None): OPENCODE_MESSAGES,
        ("ses_0", "ses_1"): [
            create_opencode_user(4, "Help"),
            create_opencode_call(5, "skill", name="gamma"),
        ],
        ("ses_2", None): [create_opencode_user(9, "Another")],
    }
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE session (id, parent_id, directory, time_created)")
        db.execute("CREATE TABLE message (id, session_id, time_created, data)")
        db.execute("CREATE TABLE part (id, message_id, data)")
        for (session, parent), messages in sessions.items():
            db.execute("INSERT INTO session VALUES (?, ?, '/app', 0)", (session, parent))
            for info, [part] in (message.values() for message in messages):
                row = (info["id"], session, json.dumps(info))
                db.execute("INSERT INTO message VALUES (?, ?, 0, ?)", row)
                db.execute("INSERT INTO part VALUES (0, ?, ?)", (info["id"], json.dumps(part)))
    return path


def test_opencode_database_is_imported_read_only(import_files, opencode_database):
    before = opencode_database.read_bytes()
    first, second, other = import_files(opencode_database)
    assert (first.id, get_usage_counts(first)) == (
        ids.derive_episode_id("ses_1", "m1"),
        (4, 200, 2),
    )
    assert [r.id for r in first.reads] == [
        ids.derive_read_id("c2", "alpha"),
        ids.derive_read_id("c5", "gamma"),
    ]
    assert (second.task, list_direct_reads(second)) == ("/beta please", [("beta", "user")])
    assert other.conversation == "ses_2"
    assert opencode_database.read_bytes() == before


@pytest.mark.parametrize("session", ["ses_1", "ses_0"])
def test_import_conversation_selects_one_opencode_session_tree(
    ledger, load_episodes, opencode_database, session
):
    import_conversation(ledger, "opencode", session, None)
    assert [(e.conversation, len(list_direct_reads(e))) for e in load_episodes()] == [
        ("ses_1", 2),
        ("ses_1", 1),
    ]


def test_opencode_export_is_the_same_conversation(import_files, project, opencode_database):
    exported = import_files(write_file(project / "out.json", json.dumps(OPENCODE_EXPORT, indent=2)))
    assert [list_direct_reads(episode) for episode in exported] == [
        [("alpha", "native")],
        [("beta", "user")],
    ]
    assert [len(list_direct_reads(episode)) for episode in import_files(opencode_database)] == [
        2,
        1,
        0,
    ]


def create_atif_step(tool, output, **arguments):
    return {
        "source": "agent",
        "metrics": {"prompt_tokens": 40, "cached_tokens": 30, "completion_tokens": 10},
        "tool_calls": [{"tool_call_id": output, "function_name": tool, "arguments": arguments}],
        "observation": {"results": [{"source_call_id": output, "content": output}]},
    }


ATIF_TRAJECTORY = {
    "schema_version": "ATIF-v1.6",
    "session_id": "s1",
    "agent": {"name": "claude-code", "model_name": "m"},
    "steps": [
        {"source": "user", "message": "Fix it", "timestamp": TIME},
        create_atif_step("Skill", "Launching skill: alpha", skill="alpha"),
        {"source": "user", "message": "The skill's body"},
        create_atif_step("Skill", "<tool_use_error>Unknown skill</tool_use_error>", skill="gone"),
        create_atif_step("Bash", "1 failed in 0.1s", command="pytest"),
    ],
}


def write_trial(directory, **result):
    write_file(directory / "agent/trajectory.json", json.dumps(ATIF_TRAJECTORY, indent=2))
    write_file(
        directory / "result.json", json.dumps({"trial_name": "t__1", "task_name": "t", **result})
    )
    return directory


def test_harbor_job_yields_one_episode_per_trial(import_files, project):
    directory = write_trial(
        project / "job/t__1", verifier_result={"rewards": {"reward": 0.5, "speed": 9}}
    )
    write_file(project / "job/result.json", '{"id": "j", "n_total_trials": 1}')
    write_file(directory / "config.json", "{}")
    write_jsonl(directory / "agent/sessions/rollout.jsonl", CODEX_ROWS)
    paths = sorted(project.rglob("*.json*"))
    assert all(map(is_transcript, paths))
    [episode] = import_files(*paths)
    assert (episode.task, episode.task_id, episode.model) == ("Fix it", "t", "m")
    assert (list_direct_reads(episode), get_usage_counts(episode)) == (
        [("alpha", "native")],
        (3, 150, 1),
    )
    assert list_rewards(episode) == [("verified", 0.5)]


@pytest.mark.parametrize(
    "result",
    [
        {"verifier_result": None},
        {"verifier_result": {"rewards": {"reward": 7}}},
        {"verifier_result": {"rewards": {"a": 1, "b": 0}}},
        {"verifier_result": {"rewards": {"reward": 0}}, "exception_info": {"exception_type": "E"}},
    ],
)
def test_trial_without_a_valid_reward_has_no_outcome(import_files, project, result):
    [episode] = import_files(write_trial(project / "t__1", **result) / "result.json")
    assert episode.outcomes == []


def test_late_reward_is_added_to_its_trial(import_files, project):
    trajectory = write_file(project / "t__1/agent/trajectory.json", json.dumps(ATIF_TRAJECTORY))
    assert import_files(trajectory)[0].outcomes == []
    write_trial(project / "t__1", verifier_result={"rewards": {"passed": 0}})
    assert [list_rewards(episode) for episode in import_files(trajectory)] == [[("verified", 0)]]


def generate_mistyped_variants(value):
    """Yield each variant of the JSON `value` in which one field has another type."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from (
                value | {key: other}
                for other in (None, [{}], -1, *generate_mistyped_variants(item))
            )
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from (
                [*value[:index], other, *value[index + 1 :]]
                for other in generate_mistyped_variants(item)
            )


@pytest.mark.parametrize("content", [CODEX_ROWS, GEMINI_ROWS, [OPENCODE_EXPORT], [ATIF_TRAJECTORY]])
def test_field_of_the_wrong_type_does_not_fail_the_import(ledger, project, content):
    paths = [
        write_jsonl(project / f"{n}.jsonl", rows)
        for n, rows in enumerate(generate_mistyped_variants(content))
    ]
    result = import_transcripts(ledger, [path for path in paths if is_transcript(path)])
    assert result.episode_count
    assert result.warnings == []


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\x89PNG\0\0",
        b'{"id": "e1", "type": "user", "sessionId": "s", "schema_version": "ATIF-v1"}\n',
        b'{\n"general_skills": [], "task_specific_skills": {}\n}',
        b"SQLite format 3\0 but no more",
    ],
)
def test_other_files_are_not_transcripts(project, content):
    assert not is_transcript(write_file(project / "file.jsonl", content))


def test_find_local_transcripts_uses_harness_environment_variables(user_home, project, monkeypatch):
    locations = {
        "CLAUDE_CONFIG_DIR": (".claude", "projects/app/s1.jsonl"),
        "CODEX_HOME": (".codex", "sessions/2027/01/02/rollout-1.jsonl"),
        "GEMINI_CLI_HOME": ("", ".gemini/tmp/app/chats/session-1.jsonl"),
        "XDG_DATA_HOME": (".local/share", "opencode/opencode.db"),
    }
    assert find_local_transcripts() == []
    default_paths = [
        write_file(user_home / directory / file, "") for directory, file in locations.values()
    ]
    assert find_local_transcripts() == default_paths
    for variable in locations:
        monkeypatch.setenv(variable, str(project))
    overridden_paths = [write_file(project / file, "") for _, file in locations.values()]
    assert find_local_transcripts() == overridden_paths
