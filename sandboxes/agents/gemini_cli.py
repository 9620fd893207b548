"""Run Gemini CLI, and parse its `stream-json` output."""

import json
import os
from collections.abc import Collection
from typing import Any

from skillcull.sandboxes.agents.cli_agent import CliAgent, CliEvent
from skillcull.sandboxes.agents.logins import require_login
from skillcull.sandboxes.agents.skill_files import find_referenced_skills
from skillcull.sandboxes.agents.transcript import AgentAction, AgentTurn, RunTranscript
from skillcull.sandboxes.arm import SkillFileMap
from skillcull.sandboxes.backends.local.launch import ClientLaunch, ScratchLayout

_SHELL_TOOL = "run_shell_command"
_NETWORK_TOOLS = ("web_fetch", "google_web_search")
_BUILTIN_SKILLS = ("skill-creator", "antigravity-support")
_ARGUMENTS = ("--output-format=stream-json", "--approval-mode=yolo")
_VARIABLES = {
    "GEMINI_CLI_TRUST_WORKSPACE": "true",  # An untrusted directory's GEMINI.md is ignored.
    "GEMINI_CLI_NO_RELAUNCH": "true",
    "NO_BROWSER": "true",  # An expired login then fails, and opens no window.
    "NO_COLOR": "1",
}
_COMMON_SETTINGS = {
    # The default of 10 attempts waits about four minutes for a provider that keeps failing.
    "general": {
        "maxAttempts": 4,
        "enableAutoUpdate": False,
        "enableAutoUpdateNotification": False,
    },
    "privacy": {"usageStatisticsEnabled": False},
}

# An image's own settings are kept. With a base URL, the client does not infer the key's auth type.
_CONTAINER_SETUP = f"""
    directory="${{GEMINI_CLI_HOME:-$HOME}}/.gemini"; mkdir -p "$directory"; disabled=; auth=
    for name in {" ".join(_BUILTIN_SKILLS)}; do
      [ -d "$SKILLS_DIR/$name" ] || disabled="$disabled${{disabled:+,}}\\"$name\\""
    done
    [ -z "$GEMINI_API_KEY" ] || auth='"selectedType": "gemini-api-key"'
    [ -e "$directory/settings.json" ] ||
      printf '{{"skills": {{"disabled": [%s]}}, "security": {{"auth": {{%s}}}}, %s' \\
      "$disabled" "$auth" '{json.dumps(_COMMON_SETTINGS)[1:]}' > "$directory/settings.json"
    {" ".join(map("=".join, _VARIABLES.items()))}"""


class GeminiCliAgent(CliAgent):
    package = "@google/gemini-cli"
    skills_directory = "${GEMINI_CLI_HOME:-$HOME}/.agents/skills"
    instruction_file_names = ("GEMINI.md",)
    launch_command = f"{_CONTAINER_SETUP} gemini {' '.join(_ARGUMENTS)}"

    def build_local_launch(self, layout: ScratchLayout) -> ClientLaunch:
        tools = {
            "exclude": [] if layout.network else list(_NETWORK_TOOLS),
            "shell": {"enableInteractiveShell": False},
        }
        skills = {"disabled": _list_disabled_skills(layout.skill_names)}
        # A case's `.env` or `.gemini` could start servers, or send the login to another endpoint.
        settings = {"tools": tools, "skills": skills, "advanced": {"ignoreLocalEnv": True}}
        return self._build_launch(layout, settings)

    def build_text_launch(self, layout: ScratchLayout) -> ClientLaunch:
        settings = {
            "tools": {"core": []},
            "skills": {"enabled": False},
            "experimental": {"enableAgents": False},
        }
        return self._build_launch(layout, settings)

    def _build_launch(self, layout: ScratchLayout, run_settings: dict[str, Any]) -> ClientLaunch:
        account = require_login(self.name)
        settings = account.settings | _COMMON_SETTINGS | run_settings
        variables = account.variables | _VARIABLES
        # Gemini CLI's own tool sandbox gives the network to every command that runs unprompted.
        if layout.confined_shell:
            search_path = os.environ.get("PATH", os.defpath)
            variables["PATH"] = f"{layout.confined_shell.parent}{os.pathsep}{search_path}"
        return ClientLaunch(
            arguments=[*_ARGUMENTS, *([f"--model={self.model}"] if self.model else [])],
            variables=variables,
            home_files={".gemini/settings.json": json.dumps(settings).encode()},
            home_links=account.login_files,
            login_paths=list(account.login_files.values()),
            ignored_paths=[layout.workdir / ".gemini"],
        )

    def parse_events(
        self, events: list[CliEvent], skills: SkillFileMap, transcript: RunTranscript
    ) -> str | None:
        turns: list[AgentTurn] = []
        actions: dict[str, AgentAction] = {}
        is_new_turn, failure = True, None
        for event in events:
            if is_new_turn and (
                event.get("type") == "tool_use" or event.get("role") == "assistant"
            ):
                turns.append(AgentTurn())
                is_new_turn = False
            match event:
                case {"role": "assistant", "content": str(text)}:
                    turns[-1].text += text
                case {"type": "tool_use", "tool_id": str(item_id), "tool_name": str(tool)}:
                    arguments = event.get("parameters")
                    actions[item_id] = AgentAction(
                        item_id,
                        tool,
                        arguments if isinstance(arguments, dict) else {},
                        is_command=tool == _SHELL_TOOL,
                    )
                    turns[-1].actions.append(actions[item_id])
                case {"type": "tool_result", "tool_id": str(item_id)} if item_id in actions:
                    actions[item_id].result = str(event.get("output") or event.get("error") or "")
                    is_new_turn = True
                case {"type": "error", "message": str(message)}:
                    transcript.stop_detail = message
                case {"type": "result"}:
                    failure = _parse_result(event, transcript)
        transcript.turns += turns
        for action in actions.values():
            transcript.reads += _find_skill_reads(action, skills)
        return failure


def _list_disabled_skills(installed_names: Collection[str]) -> list[str]:
    """An installed skill replaces the built-in one of its name, and must stay enabled."""
    return [name for name in _BUILTIN_SKILLS if name not in installed_names]


def _parse_result(event: CliEvent, transcript: RunTranscript) -> str | None:
    match event:
        case {"stats": {"total_tokens": int(token_count)}}:
            transcript.add_tokens(token_count)
    match event:
        case {"error": {"type": "FatalTurnLimitedError" | "FatalToolExecutionError"} as error}:
            transcript.stop_detail = str(error.get("message"))
        case {"error": {"message": message}}:
            return str(message)
    return None


def _find_skill_reads(action: AgentAction, skills: SkillFileMap) -> list[str]:
    if action.tool == "activate_skill":
        return [name for name in skills if name == action.arguments.get("name")]
    if action.tool in (_SHELL_TOOL, "read_file", "read_many_files"):
        return find_referenced_skills(str(action.arguments), skills)
    return []
