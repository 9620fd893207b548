"""Record an agent's turns, and convert them to a redacted ATIF trajectory."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from skillcull.core.redaction.redactor import MASK, redact, redact_structure
from skillcull.core.utils.text import replace_surrogates

ATIF_SCHEMA_VERSION = "ATIF-v1.6"
MAX_TEXT_LENGTH = 16_000
MAX_OUTPUT_LENGTH = 4_000

# A shorter value is a flag such as `1`, and masking it would corrupt unrelated text.
_MIN_SECRET_LENGTH = 4


@dataclass
class AgentAction:
    id: str
    tool: str
    arguments: dict[str, Any]
    result: str = ""
    is_command: bool = False


@dataclass
class AgentTurn:
    text: str = ""
    actions: list[AgentAction] = field(default_factory=list)


@dataclass
class RunTranscript:
    """Updated during the run, so that an aborted run has a partial transcript."""

    turns: list[AgentTurn] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    model_call_count: int | None = None
    token_count: int | None = None
    cost_usd: float | None = None
    stop_detail: str = ""
    """A description of an abnormal stop, or an empty string."""

    def add_tokens(self, token_count: int | None) -> None:
        if token_count is not None:
            self.token_count = (self.token_count or 0) + token_count


class TranscriptRedactor:
    """Mask granted variable values and secret patterns, and truncate long strings."""

    def __init__(self, secrets: Iterable[str]) -> None:
        encodings = {form for secret in secrets for form in (secret, json.dumps(secret)[1:-1])}
        maskable = (secret for secret in encodings if len(secret) >= _MIN_SECRET_LENGTH)
        self._secrets = sorted(maskable, key=len, reverse=True)

    def redact_text(self, text: str) -> str:
        return truncate_middle(redact(self.mask_granted_values(text)), MAX_TEXT_LENGTH)

    def redact_value(self, value: Any) -> Any:
        redacted = redact_structure(_map_strings(value, self.mask_granted_values))
        return _map_strings(redacted, lambda text: truncate_middle(text, MAX_TEXT_LENGTH))

    def mask_granted_values(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return replace_surrogates(text)


def _map_strings(value: Any, transform: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {transform(key): _map_strings(item, transform) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_strings(item, transform) for item in value]
    return transform(value) if isinstance(value, str) else value


def truncate_middle(text: str, max_length: int) -> str:
    if len(text) <= max_length:
        return text
    head, tail = text[: max_length // 2], text[-max_length // 2 :]
    return f"{head}\n[{len(text) - max_length:,} characters cut]\n{tail}"


def get_output_tail(transcript: RunTranscript, redactor: TranscriptRedactor) -> str:
    actions = (action for turn in transcript.turns for action in turn.actions)
    outputs = [action.result for action in actions if action.is_command and action.result]
    return "\n".join(map(redactor.redact_text, outputs[-20:]))[-MAX_OUTPUT_LENGTH:]


def build_atif_steps(
    instruction: str, transcript: RunTranscript, redactor: TranscriptRedactor
) -> list[Any]:
    steps = [
        {"source": "user", "message": redactor.redact_text(instruction)},
        *(_build_atif_step(turn, redactor) for turn in transcript.turns),
    ]
    return [{"step_id": number, **step} for number, step in enumerate(steps, start=1)]


def _build_atif_step(turn: AgentTurn, redactor: TranscriptRedactor) -> dict[str, Any]:
    step: dict[str, Any] = {"source": "agent", "message": redactor.redact_text(turn.text)}
    if not turn.actions:
        return step
    calls = [
        {
            "tool_call_id": redactor.redact_text(action.id),
            "function_name": redactor.redact_text(action.tool),
            "arguments": redactor.redact_value(action.arguments),
        }
        for action in turn.actions
    ]
    results = [
        {
            "source_call_id": redactor.redact_text(action.id),
            "content": redactor.redact_text(action.result),
        }
        for action in turn.actions
    ]
    return step | {"tool_calls": calls, "observation": {"results": results}}
