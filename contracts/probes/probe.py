"""Query the agent's environment, caching each result for a short time."""

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from skillcull.contracts.probes import programs, tools
from skillcull.contracts.probes.environment import AgentEnvironment
from skillcull.contracts.probes.project_files import has_matching_path
from skillcull.core.config.cached_settings import load_cached_settings
from skillcull.core.config.harness_paths import find_project_root
from skillcull.core.config.home import Home
from skillcull.core.utils.cache import TtlCache, get_disk_cached, get_file_stamp

if TYPE_CHECKING:
    from skillcull.contracts.probes.dependencies import DependencyInfo

Ecosystem = Literal["python", "npm"]

_SECONDS_PER_DAY = 24 * 3600
_MANIFESTS = {
    "python": ("pyproject.toml", "requirements.txt", "uv.lock", "poetry.lock"),
    "npm": ("package.json", "package-lock.json", "node_modules"),
}


class EnvironmentProbe:
    def __init__(self, home: Home, environment: AgentEnvironment) -> None:
        self.home = home
        self.environment = environment
        self._cache = TtlCache()
        self._directories = list(
            dict.fromkeys([find_project_root(Path(environment.cwd)), Path(environment.cwd)])
        )

    @classmethod
    def from_local_process(cls, home: Home, cwd: Path) -> "EnvironmentProbe":
        """Probe this process's environment. The agent's variables are then unknown."""
        return cls(home, AgentEnvironment.from_current_process(str(cwd), is_agent_process=False))

    def find_program(self, name: str) -> str | None:
        path, cwd = self.environment.path, self.environment.cwd
        return self._cache.get_or_compute(
            ("program", name), lambda: programs.find_program(name, path, cwd), ttl_seconds=1
        )

    def can_query_version(self, name: str) -> bool:
        return name in programs.VERSION_ALLOWLIST or name in self._load_settings()["programs"]

    def get_program_version(self, program: str, skill_directory: str) -> str | None:
        """Return None for a program inside the project or the skill, which is never executed."""

        def query_version() -> str | None:
            untrusted = [skill_directory, *map(str, self._directories)]
            # The version that a version manager's shim reports depends on the working directory.
            if programs.is_inside_any(program, untrusted) or "shims" in Path(program).parts:
                return None
            day = time.time() // _SECONDS_PER_DAY
            key = (program, os.path.realpath(program), get_file_stamp(program), day)
            path = self.environment.path
            version: str | None = get_disk_cached(
                self.home.cache, key, lambda: programs.query_version(program, path, untrusted)
            )
            return version

        return self._cache.get_or_compute(
            ("version", program, get_file_stamp(program), skill_directory), query_version
        )

    def has_files(self, pattern: str) -> bool | None:
        """Return whether the glob matches, or None if the project is too large to search."""

        def search_project() -> bool | None:
            paths = map(str, self._directories)
            return any_or_unknown([has_matching_path(path, pattern) for path in paths])

        key = ("files", pattern, self._get_file_stamps(""))
        return self._cache.get_or_compute(
            key, search_project, ttl_seconds=30 if "**" in pattern else 1
        )

    def find_dependency(self, ecosystem: Ecosystem, name: str) -> "DependencyInfo":
        from skillcull.contracts.probes.dependencies import FINDERS

        find = FINDERS[ecosystem]
        key = (ecosystem, name, self._get_file_stamps("", *_MANIFESTS[ecosystem]))
        return self._cache.get_or_compute(
            key, lambda: find(self._directories, name), ttl_seconds=60
        )

    def get_tool_schemas(self, server: str) -> dict[str, Any] | None:
        key = ("tools", get_file_stamp(self.home.tools))
        return self._cache.get_or_compute(key, lambda: tools.load_schemas(self.home)).get(server)

    def validate_arguments(self, schema: dict[str, Any], arguments: Any) -> list[str] | None:
        key = ascii((schema, arguments))
        errors: list[str] | None = self._cache.get_or_compute(
            key,
            lambda: get_disk_cached(
                self.home.cache, key, lambda: tools.validate_arguments(schema, arguments)
            ),
        )
        return errors

    def get_permission(self, name: str) -> bool | None:
        return self.environment.permissions.get(
            name, self._load_settings()["permissions"].get(name)
        )

    def get_resource_state(self, name: str) -> str | None:
        states = self._load_settings()["resources"] | self.environment.resources
        matches = (
            state
            for other, state in states.items()
            if _normalize_resource_name(other) == _normalize_resource_name(name)
        )
        return next(reversed(list(matches)), None)

    def _get_file_stamps(self, *names: str) -> tuple[object, ...]:
        """The name "" is the directory, whose stamp changes when a file is added or removed."""

        def read_stamps() -> tuple[object, ...]:
            return tuple(
                get_file_stamp(f"{directory}/{name}")
                for directory in self._directories
                for name in names
            )

        return self._cache.get_or_compute(names, read_stamps, ttl_seconds=0.05)

    def _load_settings(self) -> Any:
        key = ("settings", get_file_stamp(self.home.settings))
        return self._cache.get_or_compute(key, lambda: load_cached_settings(self.home, "contracts"))


def any_or_unknown(values: list[bool | None]) -> bool | None:
    """Return `any(values)`, or None if no value is true and at least one is None."""
    return any(values) or (None if None in values else False)


def _normalize_resource_name(name: str) -> str:
    return name.lower().replace("-", "_")
