"""Run OpenCode, and parse its JSON events."""

import json
import shlex
from importlib.resources import files
from typing import Any

from skillcull.core.config.harness_paths import get_table
from skillcull.sandboxes.agents.accounts.opencode import read_model_catalog
from skillcull.sandboxes.agents.cli_agent import CliAgent, CliEvent
from skillcull.sandboxes.agents.logins import require_login
from skillcull.sandboxes.agents.skill_files import find_referenced_skills
from skillcull.sandboxes.agents.transcript import AgentAction, AgentTurn, RunTranscript
from skillcull.sandboxes.agents.usage_limits import describe_reset_time
from skillcull.sandboxes.arm import SkillFileMap
from skillcull.sandboxes.backends.local.launch import ClientLaunch, ScratchLayout

_CONFIG_DIRECTORY = ".config/opencode"
_PLUGIN_PATH = f"{_CONFIG_DIRECTORY}/skillcull-run.js"
_PLUGIN_SOURCE = (files(__package__) / "opencode_plugin.js").read_text("utf-8")
# OpenCode downloads its plugin SDK into each new home, unless a lock file lists it.
_LOCK_FILE = json.dumps({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}})
_BUILTIN_SKILL = "customize-opencode"
_NETWORK_TOOLS = ("webfetch", "websearch", "codesearch")
# A title saves the model call that generates one.
_ARGUMENTS = ("run", "--format=json", "--title=skillcull")
_VARIABLES = {"OPENCODE_DISABLE_AUTOUPDATE": "1", "OPENCODE_DISABLE_LSP_DOWNLOAD": "1"}
_CONTAINER_PERMISSIONS = {"*": "allow", "skill": {"*": "allow", _BUILTIN_SKILL: "deny"}}


class OpenCodeAgent(CliAgent):
    package = "opencode-ai"
    skills_directory = "$HOME/.agents/skills"
    instruction_file_names = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md")
    launch_command = f"""
        directory="${{XDG_CONFIG_HOME:-$HOME/.config}}/opencode"
        mkdir -p "$directory/plugins" "$directory/node_modules"
        printf %s {shlex.quote(_PLUGIN_SOURCE)} > "$directory/plugins/skillcull-run.js"
        [ -e "$directory/package.json" ] || echo '{_LOCK_FILE}' > "$directory/package-lock.json"
        OPENCODE_PERMISSION='{json.dumps(_CONTAINER_PERMISSIONS)}' \\
        {" ".join(map("=".join, _VARIABLES.items()))} opencode {" ".join(_ARGUMENTS)}"""

    def build_local_launch(self, layout: ScratchLayout) -> ClientLaunch:
        # A prompt ends a headless run, so every permission that asks by default is decided here.
        permissions: dict[str, Any] = dict.fromkeys(
            ("read", "doom_loop", "external_directory"), "allow"
        )
        if not layout.network:
            permissions |= dict.fromkeys(_NETWORK_TOOLS, "deny")
        if _BUILTIN_SKILL not in layout.skill_names:
            permissions["skill"] = {_BUILTIN_SKILL: "deny"}
        return self._build_launch(layout, permissions)

    def build_text_launch(self, layout: ScratchLayout) -> ClientLaunch:
        return self._build_launch(layout, {"*": "deny"})

    def _build_launch(self, layout: ScratchLayout, permissions: dict[str, Any]) -> ClientLaunch:
        account = require_login(self.name)
        login_paths = [
            *account.login_files.values(),
            *map(layout.home.joinpath, account.login_files),
        ]
        plugin_options = {"loginPaths": list(map(str, login_paths))}
        instruction_files = (layout.workdir / name for name in self.instruction_file_names)
        config = account.settings | {
            "instructions": [str(path) for path in instruction_files if path.is_file()][:1],
            "permission": permissions,
            "plugin": [[(layout.home / _PLUGIN_PATH).as_uri(), plugin_options]],
            "share": "disabled",
            "snapshot": False,
            # The client would start these itself, outside the confined shell.
            "formatter": False,
            "lsp": False,
            **({"shell": str(layout.confined_shell)} if layout.confined_shell else {}),
        }
        return ClientLaunch(
            arguments=[*_ARGUMENTS, *([f"--model={self.model}"] if self.model else [])],
            # A provider's settings may contain its key, so they are not written to a file.
            variables={
                **account.variables,
                **_VARIABLES,
                # A case's own configuration could run plugins in the client, with the login.
                "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
                "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            },
            home_files={
                _PLUGIN_PATH: _PLUGIN_SOURCE.encode(),
                f"{_CONFIG_DIRECTORY}/package-lock.json": _LOCK_FILE.encode(),
                f"{_CONFIG_DIRECTORY}/node_modules/.keep": b"",
                **read_model_catalog(),
            },
            home_links=account.login_files,
            login_paths=list(account.login_files.values()),
        )

    def parse_events(
        self, events: list[CliEvent], skills: SkillFileMap, transcript: RunTranscript
    ) -> str | None:
        turns: dict[str, AgentTurn] = {}
        failure = None
        for event in events:
            match event:
                case {"part": {"type": "text", "messageID": str(message_id), "text": str(text)}}:
                    turns.setdefault(message_id, AgentTurn()).text += text
                    failure = None
                case {"part": {"type": "tool", "messageID": str(message_id)} as part}:
                    action = _parse_action(part)
                    turns.setdefault(message_id, AgentTurn()).actions.append(action)
                    transcript.reads += _find_skill_reads(action, skills)
                    failure = None
                case {"part": {"type": "step-finish"} as part}:
                    _add_usage(part, transcript)
                case {"type": "error", "error": {"name": "ContextOverflowError"}}:
                    transcript.stop_detail = "The agent filled its context window."
                case {"type": "error", "error": dict(error)}:
                    failure = failure or _describe_error(error)
        transcript.turns += turns.values()
        return failure


def _parse_action(part: CliEvent) -> AgentAction:
    state, tool = get_table(part, "state"), str(part.get("tool"))
    result = str(state.get("output") or state.get("error") or "")
    arguments = get_table(state, "input")
    return AgentAction(str(part.get("callID")), tool, arguments, result, is_command=tool == "bash")


def _add_usage(part: CliEvent, transcript: RunTranscript) -> None:
    tokens = get_table(part, "tokens")
    counts = [
        *map(tokens.get, ("input", "output", "reasoning")),
        *get_table(tokens, "cache").values(),
    ]
    transcript.add_tokens(sum(count for count in counts if isinstance(count, int)))
    # OpenCode reports 0 for a subscription, and for a model whose price it does not know.
    if isinstance(cost := part.get("cost"), int | float) and cost > 0:
        transcript.cost_usd = (transcript.cost_usd or 0) + cost


def _describe_error(error: CliEvent) -> str:
    data = get_table(error, "data")
    description = str(data.get("message") or error.get("name"))
    if status := data.get("statusCode"):
        description += f" (status {status})."
    if status == 429:
        headers = {name: str(value) for name, value in get_table(data, "responseHeaders").items()}
        description += f" {describe_reset_time(headers, str(data.get('responseBody')))}"
    return description.strip()


def _find_skill_reads(action: AgentAction, skills: SkillFileMap) -> list[str]:
    if action.tool == "skill":
        return [name for name in skills if name == action.arguments.get("name")]
    if action.tool in ("bash", "read"):
        return find_referenced_skills(str(action.arguments), skills)
    return []
