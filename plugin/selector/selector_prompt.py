"""Build the selector's prompt, which is the same in training and in serving."""

from collections.abc import Sequence
from typing import Any

from skillcull.core.redaction.redactor import redact
from skillcull.plugin.common import responses
from skillcull.plugin.selector.tool_calls import READ_TOOL

MAX_CANDIDATES = 16

_MAX_TASK_CHARACTERS = 2_000


def build_messages(
    task: str, candidates: Sequence[responses.DescribedSkill]
) -> list[dict[str, str]]:
    """Return chat messages with the server's instructions, `task` and the prompt hook's slate."""
    slate = redact(responses.format_prompt_slate(candidates))
    return [
        {"role": "system", "content": responses.INSTRUCTIONS},
        {"role": "user", "content": f"{redact(task)[:_MAX_TASK_CHARACTERS]}\n\n{slate}"},
    ]


def get_read_tool_schema() -> dict[str, Any]:
    """Return the server's `read_skill` definition in the format of chat templates.

    Trained selectors depend on it, key order included. A test compares it with the server's.
    """
    parameters = {
        "properties": {
            "name": {"type": "string"},
            "file": {"type": "string"},
            "episode": {"type": "string"},
            "page": {"default": 1, "type": "integer"},
        },
        "required": ["name"],
        "type": "object",
    }
    description = responses.READ_SKILL_DESCRIPTION
    function = {"name": READ_TOOL, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}
