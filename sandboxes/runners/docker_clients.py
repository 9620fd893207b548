"""Decide whether an agent's client runs on the host or in the container, and provide it there."""

import re
import shutil
from typing import NamedTuple

from skillcull.core.errors import ConfigurationError
from skillcull.core.utils.text import to_single_line
from skillcull.sandboxes.agents.cli_agent import CliAgent
from skillcull.sandboxes.agents.logins import CLIENT_LOGINS, require_login
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.backends.docker.client_volume import ClientVolume, get_client_volume
from skillcull.sandboxes.backends.docker.engine import DockerEngine
from skillcull.sandboxes.backends.docker.sandbox import SandboxSetup, open_sandbox
from skillcull.sandboxes.tasks.loader import SandboxTask

_PROVIDER_VARIABLE = re.compile(
    "(ANTHROPIC|CLAUDE|OPENAI|CODEX|GEMINI|GOOGLE|OPENCODE|OPENROUTER)_"
)
_START_TIMEOUT_SECONDS = 120


class ClientPlacement(NamedTuple):
    is_on_host: bool
    volume: ClientVolume | None = None
    """None if the client runs on the host, or if the image has it."""


def get_client_placement(
    engine: DockerEngine, task: SandboxTask, agent: CliAgent, arm: Arm
) -> ClientPlacement:
    """Return where `agent` runs for `task`.

    Raises:
        ConfigurationError: It can reach its model from neither, or does not start in the image.
    """
    grants = agent.grants
    provider_variables = list(filter(_PROVIDER_VARIABLE.match, grants.variables))
    # A server that a base URL names can be in the container, which then needs no network.
    has_route = grants.network or any(name.endswith("_BASE_URL") for name in provider_variables)
    # An image's own client may be configured to read its key from any variable.
    is_configured = has_route and bool(
        provider_variables or (grants.variables and _has_client(engine, task, agent.name))
    )
    # Only a client on the host can be stopped at its first read.
    if arm.stop_at_first_read or not is_configured:
        login_error = engine.compute_once(f"login {agent.name}", lambda: _find_login_error(agent))
        if login_error is None:
            return ClientPlacement(is_on_host=True)
        if not has_route:
            raise ConfigurationError(login_error)
    key = f"client {agent.name} {engine.get_image(task).id} {task.config.agent.user}"
    return engine.compute_once(key, lambda: _provide_in_container(engine, task, agent))


def _has_client(engine: DockerEngine, task: SandboxTask, name: str) -> bool:
    def find_client() -> bool:
        with open_sandbox(engine, task) as sandbox:
            return bool(sandbox.run_in_supervisor(f"command -v {name}"))

    return engine.compute_once(f"has {name} {engine.get_image(task).id}", find_client)


def _find_login_error(agent: CliAgent) -> str | None:
    if not shutil.which(agent.name):
        login = CLIENT_LOGINS[agent.name]
        return (
            f"{agent.name} is not installed. Run `npm install -g {agent.package}` and "
            f"`{login.command}`, or pass --network and --env with {login.key_variable}."
        )
    try:
        require_login(agent.name)
    except ConfigurationError as error:
        return str(error)
    return None


def _provide_in_container(
    engine: DockerEngine, task: SandboxTask, agent: CliAgent
) -> ClientPlacement:
    if _has_client(engine, task, agent.name):
        return ClientPlacement(is_on_host=False)
    with open_sandbox(engine, task) as sandbox:
        volume = get_client_volume(sandbox, engine.get_image(task), agent.name)
    with open_sandbox(engine, task, setup=SandboxSetup(mounts=[volume.mount])) as sandbox:
        sandbox.upload_archive(volume.launcher)
        result = sandbox.run_command(f"{agent.name} --version", _START_TIMEOUT_SECONDS)
    if result.exit_code != 0:
        raise ConfigurationError(
            f"{agent.name} does not start in the image of {task.name}: it "
            f"{result.exit_description}. {to_single_line(result.output[-300:])} "
            "Use an image with glibc (Debian, Ubuntu) or with musl and libstdc++ (Alpine). Or log "
            f"in to {agent.name} on this machine and omit its --env variables, which runs it here."
        )
    return ClientPlacement(is_on_host=False, volume=volume)
