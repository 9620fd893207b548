"""Run Codex, and parse its JSON events."""

import sys
from pathlib import Path
from typing import Any

import tomlkit

from skillcull.core.config.harness_paths import get_codex_directory
from skillcull.sandboxes.agents.accounts.account import ClientAccount
from skillcull.sandboxes.agents.accounts.codex import AUTH_PATH
from skillcull.sandboxes.agents.cli_agent import CliAgent, CliEvent
from skillcull.sandboxes.agents.logins import require_login
from skillcull.sandboxes.agents.skill_files import find_referenced_skills
from skillcull.sandboxes.agents.transcript import AgentAction, AgentTurn, RunTranscript
from skillcull.sandboxes.arm import SkillFileMap
from skillcull.sandboxes.backends.local.launch import ClientLaunch, ScratchLayout

_EXEC_ARGUMENTS = ("exec", "--json", "--skip-git-repo-check", "--ephemeral", "--ignore-rules")
_DISABLED_FEATURES = (
    # These come with the account, so a private home alone does not remove them.
    *("apps", "plugins", "remote_plugin", "tool_suggest", "memories"),
    # These act outside the sandbox.
    *("hooks", "skill_mcp_dependency_install", "browser_use", "computer_use", "daemon_auto_start"),
    "shell_snapshot",  # It writes the client's environment to a file.
    "unbounded_connection_retries",
)
_TOOL_FEATURES = (
    *("shell_tool", "unified_exec", "view_image", "image_generation", "sleep_tool"),
    *("multi_agent_v2", "goals"),
)


class CodexAgent(CliAgent):
    package = "@openai/codex"
    skills_directory = "$HOME/.agents/skills"
    instruction_file_names = ("AGENTS.md", "AGENTS.override.md")
    # Codex's sandbox needs privileges that the container lacks. `exec` reads only CODEX_API_KEY.
    launch_command = (
        'CODEX_API_KEY="${CODEX_API_KEY:-$OPENAI_API_KEY}" '
        "codex exec --json --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox "
        "-c skills.bundled.enabled=false -c features.unbounded_connection_retries=false"
    )

    def build_local_launch(self, layout: ScratchLayout) -> ClientLaunch:
        account = require_login(self.name)
        config = _build_config(account, layout) | {
            "default_permissions": "skillcull",
            "permissions": {
                "skillcull": _build_permissions(account, layout, self.find_executable())
            },
            "shell_environment_policy": {
                "ignore_default_excludes": True,
                "exclude": sorted(account.variables.keys() - self.grants.variables.keys()),
            },
        }
        return self._build_launch(account, config)

    def build_text_launch(self, layout: ScratchLayout) -> ClientLaunch:
        account = require_login(self.name)
        config: dict[str, Any] = _build_config(account, layout) | {
            "sandbox_mode": "read-only",
            "web_search": "disabled",
            "project_doc_max_bytes": 0,
            "agents": {"enabled": False},
        }
        config["features"] |= dict.fromkeys(_TOOL_FEATURES, False)
        config["skills"]["include_instructions"] = False
        return self._build_launch(account, config)

    def _build_launch(self, account: ClientAccount, config: dict[str, Any]) -> ClientLaunch:
        return ClientLaunch(
            arguments=[*_EXEC_ARGUMENTS, *([f"--model={self.model}"] if self.model else [])],
            variables=account.variables,
            home_files={".codex/config.toml": tomlkit.dumps(config).encode()},
            home_links=account.login_files,
            login_paths=_list_login_paths(account),
            has_own_sandbox=True,
        )

    def parse_events(
        self, events: list[CliEvent], skills: SkillFileMap, transcript: RunTranscript
    ) -> str | None:
        turns: dict[str, AgentTurn] = {}  # An item is reported at its start and at its end.
        failure = None
        for event in events:
            match event:
                case {"item": {"id": str(item_id)} as item} if turn := _parse_item(item_id, item):
                    turns[item_id], failure = turn, None
                case {"type": "error", "message": message} | {"error": {"message": message}}:
                    failure = None if "context window" in str(message) else str(message)
                case {
                    "usage": {"input_tokens": int(input_count), "output_tokens": int(output_count)}
                }:
                    transcript.add_tokens(input_count + output_count)
                    failure = None
        transcript.turns += turns.values()
        for action in (action for turn in turns.values() for action in turn.actions):
            if action.is_command:
                transcript.reads += find_referenced_skills(action.arguments["command"], skills)
        return failure


def _build_config(account: ClientAccount, layout: ScratchLayout) -> dict[str, Any]:
    return account.settings | {
        "approval_policy": "never",
        "cli_auth_credentials_store": "file",
        "check_for_update_on_startup": False,
        "analytics": {"enabled": False},
        "features": account.settings["features"] | dict.fromkeys(_DISABLED_FEATURES, False),
        "skills": {"bundled": {"enabled": False}},
        **({} if layout.network else {"web_search": "disabled"}),
    }


def _list_login_paths(account: ClientAccount) -> list[Path]:
    """Codex saves a refreshed token by a rename beside the link's target, in its directory."""
    return [
        path.parent if name == AUTH_PATH else path for name, path in account.login_files.items()
    ]


def _build_permissions(
    account: ClientAccount, layout: ScratchLayout, executable: Path
) -> dict[str, Any]:
    writable_paths = [layout.workdir, layout.home, layout.temporary_directory]
    readable_paths = [layout.home / ".codex"]
    denied_paths = _list_login_paths(account)
    if sys.platform == "darwin":  # There is no outer sandbox.
        denied_paths += layout.hidden_paths
    else:  # Codex protects `.git` from commands, which the outer sandbox makes needless.
        writable_paths.append(layout.workdir / ".git")
    packages = get_codex_directory().resolve() / "packages"
    if executable.resolve().is_relative_to(packages):  # The standalone installer's location.
        readable_paths.append(packages)
    filesystem = {
        ":root": "read",
        **dict.fromkeys(map(str, writable_paths), "write"),
        **dict.fromkeys(map(str, readable_paths), "read"),
        **dict.fromkeys(map(str, denied_paths), "deny"),
    }
    return {"filesystem": filesystem, "network": {"enabled": layout.network}}


def _parse_item(item_id: str, item: CliEvent) -> AgentTurn | None:
    match item:
        case {"type": "agent_message", "text": str(text)}:
            return AgentTurn(text)
        case {"type": "command_execution", "command": str(command)}:
            output = str(item.get("aggregated_output") or "")
            action = AgentAction(item_id, "shell", {"command": command}, output, is_command=True)
        case {"type": "file_change", "changes": changes}:
            action = AgentAction(item_id, "apply_patch", {"changes": changes})
        case {"type": "web_search", "query": query}:
            action = AgentAction(item_id, "web_search", {"query": query})
        case {"type": "collab_tool_call", "tool": str(tool)}:
            action = AgentAction(item_id, tool, {"prompt": item.get("prompt")})
        case {"type": "mcp_tool_call", "server": str(server), "tool": str(tool)}:
            arguments = item["arguments"] if isinstance(item.get("arguments"), dict) else {}
            result = str(item.get("result") or item.get("error") or "")
            action = AgentAction(item_id, f"mcp__{server}__{tool}", arguments, result)
        case _:
            return None
    return AgentTurn(actions=[action])
