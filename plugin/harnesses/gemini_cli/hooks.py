"""Parse Gemini CLI's hook events, which have a conversation id but no prompt or call ids."""

from skillcull.plugin.common.hook_event import HookEvent, HookPayload, parse_common_fields


def parse_event(payload: HookPayload) -> HookEvent | None:
    event = parse_common_fields(payload, None)
    match payload["hook_event_name"], event.tool:
        case "BeforeAgent", _:
            return event
        case "BeforeTool", _:
            return event.to_call_event()
        case "AfterTool", "activate_skill" if not payload["tool_response"].get("error"):
            return event.to_read_event(event.arguments["name"])
        case "AfterAgent", _:
            return event._replace(kind="stop")
    return None
