import json
import time

import pytest
from containers import build_tool_call, serve_scripted_model
from hypothesis import given, settings
from hypothesis import strategies as st

from skillcull.core.errors import ConfigurationError
from skillcull.core.llm import client
from skillcull.core.llm.client import (
    ChatClient,
    ContextFullError,
    EndpointError,
    IncompleteReplyError,
)
from skillcull.core.llm.retry_delay import parse_retry_delay

MESSAGES = [{"role": "user", "content": "Hello"}]


@pytest.fixture(autouse=True)
def disable_backoff(monkeypatch):
    monkeypatch.setattr(client, "RETRY_BACKOFF_SECONDS", (0, 0))


def request_completion(*responses, headers=None, **options):
    remaining = iter(responses)
    with serve_scripted_model(lambda _: next(remaining), headers) as url:
        return ChatClient(url, "scripted", **options).request_completion(MESSAGES)


def test_reply_has_text_tool_calls_and_token_count():
    reply = request_completion(build_tool_call("shell", command="ls") | {"content": "Looking."})
    [call] = reply.tool_calls
    assert (reply.text, reply.token_count) == ("Looking.", 110)
    assert (call.name, call.arguments) == ("shell", {"command": "ls"})


def test_malformed_tool_call_gets_an_id_and_empty_arguments():
    malformed = {"tool_calls": [{"function": {"name": "shell", "arguments": "{oops"}}]}
    [call] = request_completion(malformed).tool_calls
    assert call.id
    assert call.arguments == {}


def test_transient_failures_are_retried():
    assert request_completion((503, "Loading"), (429, "Slow down"), "Hi").text == "Hi"


@pytest.mark.parametrize(
    ("responses", "expected_message"),
    [
        ([(500, "Down")] * 3, "returned HTTP 500: Down"),
        ([(404, "No such model"), "Never asked for"], "No such model"),
        ([(200, "<html>")], "no chat completion"),
        ([(200, '{"choices": []}')], "no chat completion"),
    ],
)
def test_permanent_failures_raise(responses, expected_message):
    with pytest.raises(EndpointError, match=expected_message):
        request_completion(*responses)


def test_slow_server_times_out():
    with (
        serve_scripted_model(lambda _: time.sleep(0.5) or "Late") as url,
        pytest.raises(EndpointError, match="timed out"),
    ):
        ChatClient(url, "scripted", timeout_seconds=0.05).request_completion(MESSAGES)


def test_api_key_comes_only_from_key_variable(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-this-server")
    monkeypatch.setenv("MINE", "open-sesame")
    headers = []
    request_completion("Hi", headers=headers)
    request_completion("Hi", headers=headers, key_variable="MINE")
    assert [sent["Authorization"] for sent in headers] == [None, "Bearer open-sesame"]


def test_rejected_api_key_is_redacted(monkeypatch):
    monkeypatch.setenv("MINE", "open-sesame")
    with pytest.raises(EndpointError, match=r"401: \[redacted\] is wrong"):
        request_completion((401, "open-sesame is wrong"), key_variable="MINE")


@pytest.mark.parametrize(
    ("url", "key_variable", "expected_message"),
    [
        ("localhost:8000", None, "must be a URL"),
        ("http://me:pw@model.invalid/v1", None, "may not be in the URL"),
        ("http://model.invalid/v1", "UNSET_FOR_THIS_TEST", "contains no valid API key"),
    ],
)
def test_invalid_settings_raise_before_any_request(url, key_variable, expected_message):
    with pytest.raises(ConfigurationError, match=expected_message):
        ChatClient(url, "scripted", key_variable)


@pytest.mark.parametrize(
    "fields",
    [
        {"reasoning_content": "Think."},
        {"reasoning_content": ""},
        {
            "reasoning": "Think.",
            "reasoning_details": [{"type": "reasoning.encrypted", "data": "e"}],
        },
        {"extra_content": {"google": {"thought_signature": "c2ln"}}},
        {"content": [{"type": "thinking", "thinking": []}, {"type": "text", "text": "Hi"}]},
    ],
)
def test_provider_fields_are_kept_for_the_next_request(fields):
    message = {"role": "assistant", "content": "Hi"} | fields
    reply = request_completion(message | {"refusal": None, "annotations": [], "tool_calls": []})
    assert (reply.text, reply.message) == ("Hi", message)


@pytest.mark.parametrize(
    "fields",
    [
        {"finish_reason": "length"},
        {"finish_reason": "content_filter"},
        {"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"},
        {"finish_reason": "stop", "refusal": "I cannot."},
    ],
)
def test_an_incomplete_reply_is_an_error(fields):
    with pytest.raises(IncompleteReplyError):
        request_completion({"content": "The answer is"} | fields)


@pytest.mark.parametrize(
    "failure",
    [
        {"content": "Half", "finish_reason": "insufficient_system_resource"},
        (200, json.dumps({"error": {"code": 502, "message": "Provider failed"}})),
        (200, json.dumps({"choices": [{"message": {"content": "Half"}, "error": {"code": 429}}]})),
    ],
)
def test_a_failure_during_generation_is_retried(failure):
    assert request_completion(failure, "Whole").text == "Whole"


def test_context_error_in_a_200_response_is_recognised():
    with pytest.raises(ContextFullError):
        request_completion(
            (200, json.dumps({"error": {"code": 400, "message": "Over context length"}}))
        )


@pytest.mark.parametrize(
    ("headers", "body", "expected_seconds"),
    [
        ({"retry-after-ms": "1500", "retry-after": "9"}, "", 1.5),
        ({"retry-after-ms": "soon", "retry-after": "2.5"}, "", 2.5),
        (
            {"retry-after": "Sun, 06 Nov 1994 08:49:37 GMT", "date": "Sun Nov  6 08:49:30 1994"},
            "",
            7,
        ),
        ({"retry-after": "Sun, 06 Nov 1994 08:49:37 GMT"}, "", 0),
        ({"retry-after": "-3"}, "", 0),
        ({}, '[{"error": {"details": [{"retryDelay": "34s"}]}}]', 34),
    ],
)
def test_retry_delay_forms(headers, body, expected_seconds):
    assert parse_retry_delay(headers, body) == expected_seconds


@settings(derandomize=True)
@given(st.dictionaries(st.sampled_from(["retry-after-ms", "retry-after", "date"]), st.text()))
def test_any_headers_give_a_non_negative_delay(headers):
    assert parse_retry_delay(headers) >= 0


def test_the_servers_delay_is_honoured():
    started = time.monotonic()
    assert request_completion((429, "Slow down", {"Retry-After-Ms": "300"}), "Hi").text == "Hi"
    assert time.monotonic() - started >= 0.3


def test_on_retry_receives_each_backoff_before_the_last_attempt(monkeypatch):
    monkeypatch.setattr(client, "RETRY_BACKOFF_SECONDS", (0.01, 0.02))
    delays = []
    with (
        serve_scripted_model(lambda _: (503, "Loading")) as url,
        pytest.raises(EndpointError, match="503"),
    ):
        ChatClient(url, "scripted").request_completion(MESSAGES, on_retry=delays.append)
    assert delays == [0.01, 0.02]


def test_excessive_retry_delay_fails_immediately():
    with pytest.raises(EndpointError, match="retry in 3600 seconds"):
        request_completion((429, "Daily quota", {"Retry-After": "3600"}), "Never requested")


def test_an_azure_deployment_gets_its_api_key_header(monkeypatch):
    monkeypatch.setenv("MINE", "open-sesame")
    headers = []
    with serve_scripted_model(lambda _: "Hi", headers) as url:
        ChatClient(f"{url}?api-version=2024-10-21", "scripted", "MINE").request_completion(MESSAGES)
    assert headers[0]["api-key"] == "open-sesame"
