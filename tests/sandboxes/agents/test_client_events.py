"""Parsing of the events of Codex, Gemini CLI and OpenCode, where a scripted run does not reach."""

import time

import pytest

from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.agents.transcript import RunTranscript
from skillcull.sandboxes.agents.usage_limits import USAGE_LIMIT_PATTERN, describe_reset_time

SKILLS = {"pdf": {"SKILL.md": b""}}
SAMPLE_EVENTS = {
    "codex": [
        {"item": {"id": "1", "type": "command_execution", "command": "cat /pdf/SKILL.md"}},
        {"item": {"id": "2", "type": "mcp_tool_call", "server": "a", "tool": "b", "arguments": {}}},
        {"usage": {"input_tokens": 1, "output_tokens": 1}},
    ],
    "gemini": [
        {
            "type": "tool_use",
            "tool_id": "1",
            "tool_name": "activate_skill",
            "parameters": {"name": "pdf"},
        },
        {"type": "tool_result", "tool_id": "1", "output": "a"},
        {"type": "result", "stats": {"total_tokens": 1}, "error": {"message": "a"}},
    ],
    "opencode": [
        {
            "part": {
                "type": "tool",
                "messageID": "1",
                "tool": "skill",
                "state": {"input": {"name": "pdf"}},
            }
        },
        {"part": {"type": "step-finish", "tokens": {"input": 1, "cache": {"read": 1}}, "cost": 1}},
        {"type": "error", "error": {"data": {"statusCode": 429, "responseHeaders": {"a": "b"}}}},
    ],
}


def iter_variants(table):
    for key, value in table.items():
        yield {other: item for other, item in table.items() if other != key}
        nested_variants = iter_variants(value) if isinstance(value, dict) else ()
        for replacement in (None, 1, "a", [], {}, *nested_variants):
            yield table | {key: replacement}


def parse_events(client, events):
    transcript = RunTranscript()
    return transcript, create_agent(command=client).parse_events(events, SKILLS, transcript)


@pytest.mark.parametrize("client", SAMPLE_EVENTS)
def test_event_with_a_missing_or_mistyped_field_is_tolerated(client):
    events = SAMPLE_EVENTS[client]
    assert parse_events(client, events)[0].reads == ["pdf"]
    for index, event in enumerate(events):
        for variant in iter_variants(event):
            transcript, _ = parse_events(client, [*events[:index], variant, *events[index + 1 :]])
            assert set(transcript.reads) <= {"pdf"}


def test_gemini_joins_deltas_and_starts_a_turn_after_tool_results():
    def build_call(call_id, path):
        call = {"tool_id": call_id, "tool_name": "read_file", "parameters": {"file_path": path}}
        return {"type": "tool_use", **call}

    transcript, failure = parse_events(
        "gemini",
        [
            {"type": "message", "role": "user", "content": "Prompt"},
            *({"type": "message", "role": "assistant", "content": text} for text in "AB"),
            build_call("1", "/skills/pdf/SKILL.md"),
            build_call("2", "pdf.txt"),
            *({"type": "tool_result", "tool_id": call_id, "output": "x"} for call_id in "12"),
            {"type": "message", "role": "assistant", "content": "C"},
            {"type": "result", "error": {"type": "FatalTurnLimitedError", "message": "Too many"}},
        ],
    )
    assert [(turn.text, len(turn.actions)) for turn in transcript.turns] == [("AB", 2), ("C", 0)]
    assert (transcript.reads, transcript.stop_detail, failure) == (["pdf"], "Too many", None)


def test_opencode_counts_cached_tokens_and_a_full_context_is_no_fault():
    tokens = {"input": 1, "output": 2, "reasoning": 4, "cache": {"read": 8, "write": 16}}
    transcript, failure = parse_events(
        "opencode",
        [
            *[{"part": {"type": "step-finish", "tokens": tokens, "cost": 0.25}}] * 2,
            {"type": "error", "error": {"name": "ContextOverflowError"}},
        ],
    )
    assert (transcript.token_count, transcript.cost_usd, failure) == (62, 0.5, None)


@pytest.mark.parametrize(("status", "is_limit"), [(429, True), (401, False), (500, False)])
def test_only_status_429_is_a_usage_limit(status, is_limit):
    error = {"name": "APIError", "data": {"message": "Refused", "statusCode": status}}
    _, failure = parse_events("opencode", [{"type": "error", "error": error}])
    assert bool(USAGE_LIMIT_PATTERN.search(failure)) == is_limit


def test_reset_time_is_read_from_the_body_or_the_header():
    expected = describe_reset_time({}, '{"error": {"resets_at": 1900000000}}')
    assert time.strftime("%Y-%m-%d %H:%M", time.localtime(1_900_000_000)) in expected
    for retry_after in ("Sun, 17 Mar 2030 17:46:40 GMT", str(1_900_000_000 - time.time())):
        assert describe_reset_time({"retry-after": retry_after}, "") == expected
    for retry_after in ("", "soon", "1e999", "9" * 30):
        assert describe_reset_time({"retry-after": retry_after}, "") == ""
