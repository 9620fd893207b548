"""Parse OpenCode's events, as forwarded by `plugin.js`."""

from skillcull.plugin.common.hook_event import HookEvent, HookPayload, parse_common_fields


def parse_event(payload: HookPayload) -> HookEvent | None:
    event = parse_common_fields(payload, payload.get("prompt_id"))
    match payload["hook_event_name"]:
        case "chat.message":
            return event
        case "tool.execute.before":
            return event.to_call_event()
        case "tool.execute.after":
            return event.to_read_event(event.arguments["name"])
        case "session.idle":
            return event._replace(kind="stop")
    return None
