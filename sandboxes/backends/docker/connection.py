"""Locate and connect to a container engine."""

import os
import socket
from pathlib import Path
from typing import Any

from docker import APIClient
from docker.constants import DEFAULT_TIMEOUT_SECONDS
from docker.errors import DockerException
from docker.utils import kwargs_from_env

from skillcull.sandboxes.backends.docker.contexts import find_current_context
from skillcull.sandboxes.errors import EngineError

# Exceptions from the Docker SDK. Those of `requests` are subclasses of `OSError`.
SDK_ERRORS = (DockerException, OSError)

_SETUP_HINT = (
    "Install and start Docker "
    "(https://docs.docker.com/get-docker/) or Podman (`systemctl --user start podman.socket`), "
    "or set DOCKER_HOST to an engine that you may use."
)


def connect_to_engine(timeout_seconds: int = DEFAULT_TIMEOUT_SECONDS) -> APIClient:
    """Connect to an engine. `timeout_seconds` applies to the first request only."""
    api = _find_engine(timeout_seconds)
    api.timeout = DEFAULT_TIMEOUT_SECONDS
    return api


def _find_engine(timeout_seconds: int) -> APIClient:
    """Use DOCKER_HOST or else the current context, with no fallback, or a default socket."""
    host = os.environ.get("DOCKER_HOST")
    context = None if host else find_current_context()
    if host := context.host if context else host:
        try:
            if host.startswith("unix:///"):
                _probe_socket(host.removeprefix("unix://"))
            settings: dict[str, Any] = (
                {"base_url": host, "tls": context.build_tls_config()}
                if context
                else dict(kwargs_from_env())
            )
            return APIClient(version="auto", timeout=timeout_seconds, **settings)
        except SDK_ERRORS as error:
            location = f"{host} (Docker context {context.name})" if context else host
            raise EngineError(
                f"No engine responds at {location}: {_describe_root_cause(error)}. {_SETUP_HINT}"
            ) from None
    message = "No container engine was found"
    for path in filter(os.path.exists, list_default_sockets()):
        try:
            _probe_socket(str(path))
            return APIClient(f"unix://{path}", version="auto", timeout=timeout_seconds)
        except SDK_ERRORS as error:
            message = f"No engine responds at {path}: {_describe_root_cause(error)}"
    raise EngineError(f"{message}. {_SETUP_HINT}")


def list_default_sockets() -> list[Path]:
    runtime_directory = os.environ.get("XDG_RUNTIME_DIR")
    rootless_sockets = ("docker.sock", "podman/podman.sock") if runtime_directory else ()
    desktop_directories = (".docker/run", ".docker/desktop", ".colima/default", ".orbstack/run")
    return [
        Path("/var/run/docker.sock"),
        *(Path.home() / directory / "docker.sock" for directory in desktop_directories),
        *(Path(f"{runtime_directory}/{name}") for name in rootless_sockets),
        Path("/run/podman/podman.sock"),
    ]


def build_engine_error(error: Exception) -> EngineError:
    return EngineError(f"The container engine failed: {_describe_root_cause(error)}")


def _probe_socket(path: str) -> None:
    """Test the connection first, since the SDK leaks its socket when connecting fails."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(10)
        probe.connect(path)


def _describe_root_cause(error: BaseException) -> str:
    """Return the message of the innermost exception, which the SDK wraps several times."""
    if explanation := getattr(error, "explanation", None):
        return str(explanation)
    cause = error.__cause__ or error.__context__
    return _describe_root_cause(cause) if cause else getattr(error, "strerror", None) or str(error)
