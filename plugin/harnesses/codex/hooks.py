"""Parse Codex's hook events. Codex has no skill tool: its model prints the file in a shell."""

import os

from skillcull.plugin.common.hook_event import HookEvent, HookPayload, parse_common_fields
from skillcull.plugin.common.skill_files import find_skills_read_by_command


def parse_event(payload: HookPayload) -> HookEvent | None:
    event = parse_common_fields(payload, payload.get("turn_id"))
    match payload["hook_event_name"], event.tool:
        case "UserPromptSubmit", _ if not payload.get("agent_id"):  # else a subagent's prompt
            return event
        case "PreToolUse", _:
            return event.to_call_event()
        case "PostToolUse", "Bash":
            # The payload has no exit code, so treat a missing skill file as a failed read.
            directories = find_skills_read_by_command(event.arguments["command"], event.cwd)
            return event.to_read_event(*filter(_has_skill_file, directories))
        case "Stop", _:
            return event._replace(kind="stop")
    return None


def _has_skill_file(directory: str) -> bool:
    return any(os.path.isfile(os.path.join(directory, name)) for name in ("SKILL.md", "skill.md"))
