"""Pass the agent's environment from its hooks to the server, which runs in a different one."""

import json
from contextlib import suppress
from pathlib import Path

from skillcull.contracts.probes.environment import AgentEnvironment
from skillcull.core.config.home import Home
from skillcull.core.utils.files import write_atomically
from skillcull.core.utils.hashing import compute_digest


def save_environment(home: Home, conversation: str, environment: AgentEnvironment) -> None:
    write_atomically(_get_path(home, conversation), json.dumps(environment).encode())


def load_environment(home: Home, conversation: str) -> AgentEnvironment | None:
    with suppress(OSError, ValueError, TypeError):
        return AgentEnvironment(*json.loads(_get_path(home, conversation).read_bytes()))
    return None


def _get_path(home: Home, conversation: str) -> Path:
    return home.conversations / f"environment.{compute_digest(conversation)}.json"
