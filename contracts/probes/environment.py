"""A snapshot of the agent's environment. Only `SKILLCULL_*` variables have their values stored."""

import os
import sys
from typing import NamedTuple

from skillcull.contracts.requirement import SYSTEM_ALIASES

_RESOURCE_PREFIX = "SKILLCULL_RESOURCE_"
_PERMISSION_PREFIX = "SKILLCULL_PERMISSION_"


class AgentEnvironment(NamedTuple):
    """Hooks store it as a JSON array, so the field order is a storage format."""

    system: str
    cwd: str
    path: str
    variables: list[str] | None
    """The names of the non-empty variables. None if only the server's environment is known."""
    permissions: dict[str, bool]
    resources: dict[str, str]
    task_type: str | None

    @classmethod
    def from_current_process(cls, cwd: str, *, is_agent_process: bool) -> "AgentEnvironment":
        """Capture this process's environment. `is_agent_process` means it inherits the agent's."""
        permissions = _read_prefixed_variables(_PERMISSION_PREFIX)
        variables = sorted(name for name, value in os.environ.items() if value)
        return cls(
            system=SYSTEM_ALIASES.get(sys.platform, sys.platform),
            cwd=cwd,
            path=os.environ.get("PATH", os.defpath),
            variables=variables if is_agent_process else None,
            permissions={
                name: value.lower() in ("1", "yes", "true") for name, value in permissions.items()
            },
            resources=_read_prefixed_variables(_RESOURCE_PREFIX),
            task_type=os.environ.get("SKILLCULL_TASK_TYPE") or None,
        )


REMOTE_ENVIRONMENT = AgentEnvironment("", "", "", None, {}, {}, None)
"""The environment of an agent that calls a team server directly, whose machine is unknown."""


def _read_prefixed_variables(prefix: str) -> dict[str, str]:
    values = {
        name: value for name, value in os.environ.items() if name.startswith(prefix) and value
    }
    return {name.removeprefix(prefix).lower(): value for name, value in values.items()}
