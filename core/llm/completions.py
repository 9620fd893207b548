"""Parse a chat completion, and retain the fields that the next request must include."""

import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from skillcull.core.utils.text import replace_surrogates

ChatMessage = Mapping[str, Any]

# An allowlist, since servers add their own reasons for stopping early. Some servers send none.
_COMPLETE_REASONS = {
    *("", "stop", "tool_calls", "function_call"),
    *("eos", "eos_token", "end_turn", "stop_sequence", "tool_use"),
}
_TRUNCATED_REASONS = {"length", "max_tokens", "model_length"}

# All other fields are returned unchanged: `reasoning_content` (DeepSeek), `reasoning` (vLLM,
# Ollama), `reasoning_details` (OpenRouter), `extra_content` with `thought_signature` (Gemini).
_RESPONSE_ONLY_FIELDS = {"annotations", "refusal", "tool_calls", "index"}


class ChatToolCall(NamedTuple):
    id: str
    name: str
    arguments: dict[str, Any]
    """Empty if the model's arguments are not a JSON object."""


class ChatReply(NamedTuple):
    text: str
    tool_calls: list[ChatToolCall]
    token_count: int | None
    """Prompt and completion tokens combined."""
    message: ChatMessage
    """The assistant message to include in the next request."""
    finish_reason: str

    @property
    def is_complete(self) -> bool:
        return self.finish_reason in _COMPLETE_REASONS

    @property
    def is_truncated(self) -> bool:
        """Whether the reply stopped at the output token limit."""
        return self.finish_reason in _TRUNCATED_REASONS


def parse_completion(completion: Any) -> ChatReply:
    """Parse the first choice of a decoded response body.

    Raises `ValueError`, `LookupError`, `TypeError` or `AttributeError` if it is malformed.
    """
    choice = completion["choices"][0]
    finish_reason = str(choice.get("finish_reason") or "").lower()
    # A filtered reply may have no message.
    fields = (
        choice["message"] if finish_reason in _COMPLETE_REASONS else choice.get("message") or {}
    )
    content = fields.get("content") or ""
    parsed_calls = [_parse_tool_call(call) for call in fields.get("tool_calls") or []]
    message = _get_request_fields(fields) | {"role": "assistant", "content": content}
    if parsed_calls:
        message["tool_calls"] = [call_fields for _, call_fields in parsed_calls]
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content)
    elif isinstance(content, str):
        message["content"] = replace_surrogates(content)
    return ChatReply(
        text=replace_surrogates(content),
        tool_calls=[call for call, _ in parsed_calls],
        token_count=_count_tokens(completion.get("usage") or {}),
        message=message,
        finish_reason="refusal" if fields.get("refusal") else finish_reason,
    )


def _parse_tool_call(fields: Any) -> tuple[ChatToolCall, ChatMessage]:
    """Return the call, and its fields for the next request. Servers reject invalid JSON there."""
    function = fields["function"]
    arguments = serialized = function.get("arguments")
    if isinstance(serialized, str):
        try:
            arguments = json.loads(serialized)
        except ValueError:
            arguments = None
    if not isinstance(arguments, dict):
        arguments = serialized = {}
    if not isinstance(serialized, str):
        serialized = json.dumps(arguments)
    call_id = str(fields.get("id") or f"call_{os.urandom(6).hex()}")
    return ChatToolCall(call_id, str(function["name"]), arguments), _get_request_fields(fields) | {
        "id": call_id,
        "type": "function",
        "function": _get_request_fields(function) | {"arguments": serialized},
    }


def _get_request_fields(fields: ChatMessage) -> dict[str, Any]:
    return {
        name: value
        for name, value in fields.items()
        if value is not None and name not in _RESPONSE_ONLY_FIELDS
    }


def _count_tokens(usage: ChatMessage) -> int | None:
    parts = (usage.get("prompt_tokens") or 0) + (usage.get("completion_tokens") or 0)
    return int(usage.get("total_tokens") or parts) or None
