"""Claude Code."""

import re
from typing import Any

from skillcull.sandboxes.agents.cli_agent import CliAgent, CliEvent
from skillcull.sandboxes.agents.skill_files import SkillFileMap, find_referenced_skills
from skillcull.sandboxes.agents.transcript import AgentAction, AgentTurn, RunTranscript

_CONTEXT_FULL = re.compile("prompt is too long", re.IGNORECASE)
_TOKEN_COUNT_KEYS = (
    *("input_tokens", "output_tokens"),
    *("cache_creation_input_tokens", "cache_read_input_tokens"),
)


class ClaudeCodeAgent(CliAgent):
    package = "@anthropic-ai/claude-code"
    skills_directory = "${CLAUDE_CONFIG_DIR:-$HOME/.claude}/skills"
    # IS_SANDBOX lets root skip the permission prompts, which nobody is there to answer.
    launch_command = (
        "IS_SANDBOX=1 CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 "
        'CLAUDE_CODE_MAX_RETRIES="${CLAUDE_CODE_MAX_RETRIES:-4}" '
        "claude -p --output-format stream-json --verbose --dangerously-skip-permissions"
    )

    def parse_events(
        self, events: list[CliEvent], skills: SkillFileMap, transcript: RunTranscript
    ) -> str | None:
        turns: dict[str, AgentTurn] = {}  # One reply comes as several events.
        actions: dict[str, AgentAction] = {}
        failure = None
        for event in events:
            match event:
                case {"type": "assistant", "message": {"model": "<synthetic>"}}:
                    pass  # The client's own words about an error.
                case {"type": "assistant", "message": {"id": str(id), "content": list(blocks)}}:
                    turn = turns.setdefault(id, AgentTurn())
                    _add_blocks(turn, blocks)
                    actions |= {action.id: action for action in turn.actions}
                    failure = None
                case {"type": "user", "message": {"content": list(blocks)}}:
                    _add_results(actions, blocks)
                case {"subtype": "api_retry"}:
                    failure = f"{event.get('error')} (status {event.get('error_status')})."
                case {"type": "result", "usage": dict(usage)}:
                    transcript.token_count = sum(usage.get(name) or 0 for name in _TOKEN_COUNT_KEYS)
                    result_text = str(event.get("result") or "")
                    is_fault = event.get("is_error") and not _CONTEXT_FULL.search(result_text)
                    failure = result_text if is_fault else None
        transcript.turns += turns.values()
        transcript.reads += [
            name for it in actions.values() for name in _find_skill_reads(it, skills)
        ]
        return failure


def _add_blocks(turn: AgentTurn, blocks: list[Any]) -> None:
    turn.text += _join_text_blocks(blocks)
    for block in blocks:
        match block:
            case {"type": "tool_use", "id": str(id), "name": str(tool), "input": dict(arguments)}:
                turn.actions.append(AgentAction(id, tool, arguments, is_command=tool == "Bash"))


def _add_results(actions: dict[str, AgentAction], blocks: list[Any]) -> None:
    for block in blocks:
        match block:
            case {"tool_use_id": str(id), "content": content} if id in actions:
                actions[id].result = (
                    _join_text_blocks(content) if isinstance(content, list) else str(content)
                )


def _join_text_blocks(blocks: list[Any]) -> str:
    return "".join(str(block.get("text", "")) for block in blocks if isinstance(block, dict))


def _find_skill_reads(action: AgentAction, skills: SkillFileMap) -> list[str]:
    if action.tool == "Skill":
        return [name for name in skills if name == action.arguments.get("skill")]
    return (
        find_referenced_skills(str(action.arguments), skills)
        if action.tool in ("Bash", "Read")
        else []
    )
