"""Parse Claude Code's hook events. A subagent's events carry its parent's ids."""

from collections.abc import Iterator

from skillcull.plugin.common.hook_event import HookEvent, HookPayload, parse_common_fields


def parse_event(payload: HookPayload) -> HookEvent | None:
    if "cursor_version" in payload:  # Cursor runs Claude Code's hooks as well as its own
        return None
    event = parse_common_fields(payload, payload.get("prompt_id"))
    match payload["hook_event_name"], event.tool:
        case "UserPromptSubmit", _:
            return event
        case "PreToolUse", _:
            return event.to_call_event()
        case "PostToolUse", "Skill" if payload["tool_response"].get("success", True):
            return event.to_read_event(event.arguments["skill"])
        case "PostToolBatch", _ if denied := tuple(_find_denied_commands(payload["tool_calls"])):
            return event._replace(kind="denial", denied_commands=denied)
        case "Stop", _:
            return event._replace(kind="stop")
    return None


def _find_denied_commands(calls: list[HookPayload]) -> Iterator[str]:
    """Only this response text reveals a deny rule. A command awaiting approval has another."""
    for call in calls:
        command = call["tool_input"].get("command") if call["tool_name"] == "Bash" else None
        denial_message = f"Permission to use Bash with command {command} has been denied."
        if command and call.get("tool_response") == denial_message:
            yield command
