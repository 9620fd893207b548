"""Create a task's container with its resource limits and security options."""

from collections.abc import Sequence
from typing import Any

from docker.types import LogConfig, Ulimit

from skillcull.sandboxes.backends.docker.engine import DockerEngine
from skillcull.sandboxes.backends.docker.images import TaskImage
from skillcull.sandboxes.tasks.loader import SandboxTask

NETWORK_NAME = "bridge"
MAX_PROCESSES = 512
MAX_FILE_BYTES = 2**31
# A single file may exceed the storage limit by this much, so that the monitor detects the excess.
FILE_MARGIN_BYTES = 2**22

# The supervisor has the agent's user id, so it can kill the agent's processes. It has a different
# group id, so the agent cannot trace it or open its stdin.
_SUPERVISOR_GROUP = 65533
_LIFETIME_MARGIN_SECONDS = 600
_USER_SWITCHING_PROGRAMS = {"su", "runuser", "setpriv", "gosu", "su-exec"}
_CPU_PERIOD = 100_000
# As root, tar restores each file's owner, and fails without the capability. Installers use tar.
_DOWNLOAD_VARIABLES = {"TAR_OPTIONS": "--no-same-owner"}


def create_task_container(
    engine: DockerEngine,
    task: SandboxTask,
    image: TaskImage,
    user: str,
    workdir: str,
    network: bool,
    mounts: Sequence[Any] = (),
) -> str:
    """Create a container whose first process is the supervisor shell, and return its id."""
    config = task.config
    # An exec process cannot have a capability that the container's first process lacks.
    supervisor_user = "0" if verifier_switches_user(task, image) else user.partition(":")[0]
    timeout_seconds = config.agent.timeout_sec + config.verifier.timeout_sec
    return engine.create_container(
        image,
        lifetime_seconds=timeout_seconds + _LIFETIME_MARGIN_SECONDS,
        entrypoint=["/bin/sh"],
        command=["-s"],
        stdin_open=True,
        hostname="sandbox",
        # Creating even an empty network would dominate the startup time.
        network_disabled=not network,
        user=f"{supervisor_user}:{_SUPERVISOR_GROUP}",
        working_dir=workdir,
        environment=(_DOWNLOAD_VARIABLES if network else {}) | config.environment.variables,
        healthcheck={"test": ["NONE"]},
        use_config_proxy=False,
        host_config=engine.api.create_host_config(
            mounts=list(mounts), **_build_host_config(task, image, network)
        ),
    )


def is_root(user: str) -> bool:
    return user.partition(":")[0] in ("0", "root")


def verifier_switches_user(task: SandboxTask, image: TaskImage) -> bool:
    """Whether a root verifier runs code as another user. Never true for a root agent."""
    return (
        not is_root(task.config.agent.user or image.user)
        and is_root(task.config.verifier.user or image.user)
        and not _USER_SWITCHING_PROGRAMS.isdisjoint(task.verifier_words)
    )


def _build_host_config(task: SandboxTask, image: TaskImage, network: bool) -> dict[str, Any]:
    environment = task.config.environment
    max_file_bytes = min(MAX_FILE_BYTES, environment.storage_bytes + FILE_MARGIN_BYTES)
    return {
        "network_mode": NETWORK_NAME if network else "none",
        "cap_drop": ["ALL"],
        # Only processes that run as root receive these.
        "cap_add": ["SETUID", "SETGID", "KILL"] if verifier_switches_user(task, image) else [],
        "security_opt": ["no-new-privileges"],
        "mem_limit": environment.memory_bytes,
        "memswap_limit": environment.memory_bytes,
        "cpu_period": _CPU_PERIOD,
        "cpu_quota": int(environment.cpus * _CPU_PERIOD),
        "pids_limit": MAX_PROCESSES,
        "ulimits": [
            Ulimit(name="fsize", soft=max_file_bytes, hard=max_file_bytes),
            Ulimit(name="core", soft=0, hard=0),
        ],
        "log_config": LogConfig(type="none"),
        "auto_remove": True,
    }
