"""The commands and environment with which a harness starts the server and the hooks."""

import os
import shlex
import sys
from typing import Any, NamedTuple

from skillcull.core.config.home import Home
from skillcull.core.library.discovery.roots import get_configured_directories

HOOK_TIMEOUT_SECONDS = 5
PLUGIN_ID = "skillcull@skillcull"

# Codex passes almost no environment to a server, so these are stored in the settings.
_FORWARDED_VARIABLES = (
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "XDG_CONFIG_HOME",
    "HF_HOME",
)


class LaunchConfig(NamedTuple):
    server_command: list[str]
    hook_command: list[str]
    env: dict[str, str]

    @classmethod
    def from_environment(cls, home: Home, harness: str) -> "LaunchConfig":
        env = {name: os.environ[name] for name in _FORWARDED_VARIABLES if os.environ.get(name)}
        env["SKILLCULL_HOME"] = str(home.path)
        if directories := get_configured_directories():
            env["SKILLCULL_SKILLS"] = os.pathsep.join(map(str, directories))
        # -P keeps the project's own files off the import path.
        python = [sys.executable, "-P", "-m"]
        variables = [f"{name}={value}" for name, value in env.items()]
        hook = [*python, "skillcull.plugin.hooks", harness, *variables]
        return cls([*python, "skillcull.cli", "serve"], hook, env)

    @property
    def server_entry(self) -> dict[str, Any]:
        """The server entry in the format that most MCP clients accept."""
        return {"command": self.server_command[0], "args": self.server_command[1:], "env": self.env}

    def build_hook_groups(self, matchers: dict[str, str | None], timeout: int) -> dict[str, Any]:
        """Return a hook group per event, in the format of Claude Code, Codex and Gemini CLI."""
        hook = {"type": "command", "command": shlex.join(self.hook_command), "timeout": timeout}
        return {
            event: {"matcher": matcher, "hooks": [hook]} if matcher else {"hooks": [hook]}
            for event, matcher in matchers.items()
        }
