"""Parse the supported subset of Harbor's `task.toml`, and reject unsupported features."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from skillcull.core.errors import InvalidInputError, format_validation_error
from skillcull.core.utils.text import decode_text, normalize_pasted_text

TimeoutSeconds = Annotated[float, Field(gt=0, le=7 * 24 * 3600)]
SizeString = Annotated[str, Field(pattern=r"^\d+(\.\d+)?[KMGkmg]$")]
"""Harbor's legacy size format, such as `2G`."""

_UNSUPPORTED_KEYS = {
    "steps": "multi-step tasks",
    "agents": "several agents",
    "environment.gpus": "GPUs",
    "environment.tpu": "TPUs",
    "environment.mcp_servers": "MCP servers",
    "environment.healthcheck": "health checks",
    "environment.skills_dir": "skills of its own",
    "verifier.environment": "a separate verifier environment",
    "verifier.collect": "collect hooks",
}
_UNSUPPORTED_VALUES = {
    ("environment.os", "windows"): "Windows containers",
    ("verifier.environment_mode", "separate"): "a separate verifier environment",
    ("environment.network_mode", "allowlist"): "a network allowlist",
    ("agent.network_mode", "allowlist"): "a network allowlist",
    ("verifier.network_mode", "allowlist"): "a network allowlist",
}
_HOST_VARIABLE = re.compile(r"\$\{(\w+)(?::-(.*))?\}")


class TaskSection(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    env: dict[str, str] = {}

    @property
    def variables(self) -> dict[str, str]:
        """`env` with each `${NAME:-default}` set to its default: host variables are never read."""
        return {name: _HOST_VARIABLE.sub(r"\2", value) for name, value in self.env.items()}


class PhaseConfig(TaskSection):
    timeout_sec: TimeoutSeconds = 600
    user: str | None = None


class EnvironmentConfig(TaskSection):
    docker_image: str | None = None
    build_timeout_sec: TimeoutSeconds = 600
    workdir: str | None = Field(default=None, pattern="^/")
    cpus: float = Field(default=2, ge=0.01, le=1024)
    memory_mb: int = Field(default=2048, ge=16)
    memory: SizeString | None = None
    storage_mb: int = Field(default=10240, ge=1, le=2**30)
    storage: SizeString | None = None

    @property
    def memory_bytes(self) -> int:
        return _parse_size(self.memory) if self.memory else self.memory_mb * 2**20

    @property
    def storage_bytes(self) -> int:
        return _parse_size(self.storage) if self.storage else self.storage_mb * 2**20


def _parse_size(size: str) -> int:
    return int(float(size[:-1]) * {"K": 2**10, "M": 2**20, "G": 2**30}[size[-1].upper()])


class TaskMetadata(BaseModel):
    source_project: Any = None
    """The project that `canary new` copied. Harbor allows any value under `[metadata]`."""
    prompt_source: Any = None
    """How `canary new` got the instruction: `logged`, `commit-message` or `model-written`."""
    keep_servers: Any = None
    """Whether the agent's processes run during grading. Inferred unless it is a boolean."""


class TaskConfig(BaseModel):
    metadata: TaskMetadata = TaskMetadata()
    agent: PhaseConfig = PhaseConfig()
    verifier: PhaseConfig = PhaseConfig()
    solution: TaskSection = TaskSection()
    environment: EnvironmentConfig = EnvironmentConfig()


def read_task_config(directory: Path) -> TaskConfig:
    """Parse `task.toml`. Raises `InvalidInputError` if it is invalid or unsupported."""
    path = directory / "task.toml"
    try:
        fields = tomllib.loads(normalize_pasted_text(decode_text(path.read_bytes())))
        config = TaskConfig.model_validate(fields)
    except ValidationError as error:
        raise InvalidInputError(f"{path}: {format_validation_error(error)}") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidInputError(f"{path}: {error}") from None
    if features := ", ".join(dict.fromkeys(_find_unsupported_features(directory, fields, config))):
        raise InvalidInputError(f"{directory} requires unsupported features: {features}.")
    return config


def _find_unsupported_features(
    directory: Path, fields: dict[str, Any], config: TaskConfig
) -> Iterator[str]:
    if any(directory.glob("environment/*compose.y*ml")):
        yield "Docker Compose"
    for key, feature in _UNSUPPORTED_KEYS.items():
        if _get_field(fields, key):
            yield feature
    for (key, value), feature in _UNSUPPORTED_VALUES.items():
        if str(_get_field(fields, key)).lower() == value:
            yield feature
    for section in (config.environment, config.verifier, config.solution):
        for value in section.env.values():
            if (reference := _HOST_VARIABLE.search(value)) and reference[2] is None:
                yield f"the host's variable {reference[1]}"


def _get_field(fields: dict[str, Any], key: str) -> Any:
    section, _, name = key.rpartition(".")
    return (fields.get(section, {}) if section else fields).get(name)
