"""The harness-independent model of a hook event."""

from typing import Any, Literal, NamedTuple

from skillcull.core.models.prompt_text import strip_injected_context

HookPayload = dict[str, Any]

TOOL_NAMES = ("find_skills", "read_skill", "report_outcome")


class HookEvent(NamedTuple):
    kind: Literal["prompt", "call", "read", "denial", "stop"]
    """`call` precedes a skillcull tool call, and `read` follows the loading of a native skill."""
    conversation: str
    cwd: str
    prompt_key: str | None = None
    prompt: str = ""
    model: str | None = None
    transcript: str | None = None
    call_id: str | None = None
    tool: str = ""
    arguments: HookPayload = {}  # noqa: RUF012
    skills: tuple[str, ...] = ()
    denied_commands: tuple[str, ...] = ()
    read_only: bool = False
    is_notice: bool = False
    """Whether the harness, not the user, sent the prompt. It continues the current episode."""

    def to_read_event(self, *skills: str | None) -> "HookEvent | None":
        names = tuple(filter(None, skills))
        return self._replace(kind="read", skills=names) if names else None

    def to_call_event(self) -> "HookEvent | None":
        """Return None unless `tool` is a skillcull tool, ignoring the harness's prefix."""
        tool = next((name for name in TOOL_NAMES if self.tool.endswith(name)), None)
        return self._replace(kind="call", tool=tool) if tool else None


def parse_common_fields(payload: HookPayload, prompt_key: str | None) -> HookEvent:
    """Parse the fields of Claude Code's payload format, which most harnesses share."""
    arguments = payload.get("tool_input")
    raw_prompt = payload.get("prompt") or ""
    prompt = strip_injected_context(raw_prompt)
    return HookEvent(
        kind="prompt",
        conversation=payload["session_id"],
        cwd=payload["cwd"],
        prompt_key=prompt_key,
        prompt=prompt,
        model=payload.get("model"),
        transcript=payload.get("transcript_path"),
        call_id=payload.get("tool_use_id"),
        tool=payload.get("tool_name") or "",
        arguments=arguments if isinstance(arguments, dict) else {},
        read_only=payload.get("permission_mode") == "plan",
        is_notice=bool(raw_prompt.strip()) and not prompt.strip(),
    )
