"""Create an agent from command-line options."""

import os
from collections.abc import Sequence

from skillcull.core.errors import ConfigurationError, InvalidInputError
from skillcull.core.llm.client import ChatClient
from skillcull.sandboxes.agents.base import ContainerGrants, SandboxAgent
from skillcull.sandboxes.agents.builtin import BuiltinAgent
from skillcull.sandboxes.agents.claude import ClaudeCodeAgent
from skillcull.sandboxes.agents.cli_agent import CliAgent
from skillcull.sandboxes.agents.codex import CodexAgent
from skillcull.sandboxes.agents.command import CommandAgent
from skillcull.sandboxes.agents.gemini_cli import GeminiCliAgent
from skillcull.sandboxes.agents.logins import find_login_errors
from skillcull.sandboxes.agents.opencode import OpenCodeAgent

AGENT_PRESETS: dict[str, type[CliAgent]] = {
    "claude": ClaudeCodeAgent,
    "codex": CodexAgent,
    "gemini": GeminiCliAgent,
    "opencode": OpenCodeAgent,
}


def find_logged_in_clients() -> list[str]:
    """Return the presets that are installed and logged in, the default first."""
    return [name for name, error in find_login_errors().items() if error is None]


def create_agent(
    *,
    command: str | None = None,
    endpoint: str | None = None,
    model: str | None = None,
    key_variable: str | None = None,
    variables: Sequence[str] = (),
    network: bool = False,
) -> SandboxAgent:
    """Create the agent that `command` or `endpoint` specifies, or else a logged-in client.

    Args:
        command: A key of `AGENT_PRESETS`, or a shell command to run in the container.
        endpoint: The base URL of an OpenAI-compatible API, for the built-in agent.
        model: The model name. Required with `endpoint`.
        key_variable: The environment variable that contains the API key of `endpoint`.
        variables: The names of host environment variables to copy into the container.
        network: Whether the container has network access.

    Raises:
        InvalidInputError: The options are incomplete or contradictory.
        ConfigurationError: A variable is unset, `endpoint` is invalid, or no client is logged in.
    """
    grants = ContainerGrants({name: _get_host_variable(name) for name in variables}, network)
    if command and endpoint:
        raise InvalidInputError("Choose one agent: a command or an endpoint, not both.")
    if endpoint:
        if not model:
            raise InvalidInputError("An endpoint requires a model name.")
        client = ChatClient(endpoint, model, key_variable)
        return BuiltinAgent(name="builtin", model=model, grants=grants, client=client)
    if key_variable:
        raise InvalidInputError(
            "A key variable applies only to an endpoint. For a command, grant the variable instead."
        )
    command = command or _choose_default_client()
    if command in AGENT_PRESETS:
        return AGENT_PRESETS[command](name=command, model=model, grants=grants)
    return CommandAgent(name="command", model=model, grants=grants, command=command)


def _choose_default_client() -> str:
    if clients := find_logged_in_clients():
        return clients[0]
    problems = " ".join(filter(None, find_login_errors().values())) or (
        f"None of {', '.join(AGENT_PRESETS)} is on PATH. Install one and log in, for example "
        f"with `npm install -g {ClaudeCodeAgent.package}`."
    )
    raise ConfigurationError(
        f"No agent is available. {problems} "
        "Alternatively, name a shell command, or an OpenAI-compatible endpoint and its model."
    )


def _get_host_variable(name: str) -> str:
    if "=" in name:
        raise InvalidInputError(
            f"Pass only the name {name.partition('=')[0]}, and export its value."
        )
    if name not in os.environ:
        raise ConfigurationError(f"The environment variable {name} is not set.")
    return os.environ[name]
