"""Parse Cursor's hook events. They include the user's email address, which is never read."""

from skillcull.plugin.common.hook_event import HookEvent, HookPayload, parse_common_fields
from skillcull.plugin.common.skill_files import get_skill_directory


def parse_event(payload: HookPayload) -> HookEvent | None:
    common_fields = {"session_id": payload["conversation_id"], "cwd": payload["workspace_roots"][0]}
    event = parse_common_fields(payload | common_fields, payload.get("generation_id"))
    match payload["hook_event_name"], event.tool:
        case "beforeSubmitPrompt", _:
            return event
        case "preToolUse", _:
            return event.to_call_event()
        case "postToolUse", "Read":
            return event.to_read_event(get_skill_directory(event.arguments["file_path"], event.cwd))
        case "stop", _:
            return event._replace(kind="stop", transcript=None)
    return None
