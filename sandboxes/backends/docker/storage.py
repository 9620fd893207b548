"""Limit a container's disk use by polling, since ordinary storage drivers have no quota."""

import tarfile
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from skillcull.core.errors import LimitExceededError, SkillcullError
from skillcull.sandboxes.backends.docker.connection import SDK_ERRORS
from skillcull.sandboxes.backends.docker.sandbox import DockerSandbox
from skillcull.sandboxes.errors import EngineError, FaultError
from skillcull.sandboxes.tasks.loader import SandboxTask

ENTRY_BYTES = 4096
"""Charged for each file or directory on top of its size, for its inode and its last block."""

_MIN_INTERVAL_SECONDS = 0.1
_PROBE_TIMEOUT_SECONDS = 5
_SIZE_ATTEMPTS = 3
# Far from the limit, a meter sleeps for this multiple of its last reading's duration.
_PAUSE_FACTOR = 10
# Upper estimates, in bytes a second, of how fast files can be written and entries created.
_WRITE_RATE = 2**32
_ENTRY_RATE = 2**29
# Directories and mount points that the engine and the sandbox add to every container.
_SETUP_BYTES = 32 * ENTRY_BYTES

# The engine's layer size omits open deleted files and the files that the engine mounts. Each output
# line has a link count, an inode and a count of 512-byte blocks.
_LIST_HIDDEN_FILES = """
exec 2>/dev/null
stat -L -c '%h %d:%i %b' /proc/[0-9]*/fd/*
stat -c '0 %d:%i %b' /etc/hosts /etc/hostname /etc/resolv.conf
"""


class StorageLimitError(LimitExceededError):
    """The container used more disk than its task allows, and was killed."""


@dataclass
class _UsageMeter:
    """One component of the disk use."""

    measure: Callable[[], int]
    max_rate: int
    interval_seconds: float
    byte_count: int = 0
    measured_at: float = field(default_factory=time.monotonic)

    def update_reading(self) -> None:
        """Keep the last value on failure: the container may be removed or at its process limit."""
        start_time = time.monotonic()
        with suppress(*SDK_ERRORS, tarfile.TarError):
            self.byte_count, self.measured_at = self.measure(), start_time


class StorageMonitor:
    """Poll each meter as often as the free space could fill, so that a large limit is cheap."""

    def __init__(self, sandbox: DockerSandbox, task: SandboxTask) -> None:
        self._sandbox, self._api = sandbox, sandbox.engine.api
        self._limit_bytes = task.config.environment.storage_bytes
        self._volumes = sandbox.engine.get_image(task).volumes
        self._allowed_bytes = _SETUP_BYTES + self._measure_volumes(max_bytes=2**63)
        self._users: Collection[str] = ()
        self._error: SkillcullError | None = None
        """Why the container was killed."""
        self._layer_meter = _UsageMeter(self._measure_layer, _WRITE_RATE, 0.5)
        self._meters = [
            self._layer_meter,
            _UsageMeter(self._measure_entries, _ENTRY_RATE, 60),
            _UsageMeter(self._measure_hidden_files, _WRITE_RATE, 5),
        ]
        if self._volumes:
            self._meters.append(_UsageMeter(self._measure_volumes, _WRITE_RATE, 5))

    def allow_bytes(self, byte_count: int) -> None:
        self._allowed_bytes += byte_count

    @contextmanager
    def enforce_limit(
        self, users: Collection[str], *, keep_processes: bool = False
    ) -> Iterator[None]:
        """Monitor a phase whose processes run as `users`, and kill them all at its end.

        Args:
            keep_processes: Leave them running, for a later phase to kill.

        Raises:
            StorageLimitError: The limit was exceeded. It replaces any fault that the kill caused.
        """
        self._users, finished = users, threading.Event()
        threads = [
            threading.Thread(target=self._poll_meter, args=(meter, finished), daemon=True)
            for meter in self._meters
        ]
        for thread in threads:
            thread.start()
        try:
            try:
                yield
                if not keep_processes:
                    self._sandbox.kill_processes()
            finally:
                finished.set()
                for thread in threads:
                    thread.join()
            self._check_final_usage()
            # A probe runs the container's programs, so it may have started the agent's code.
            if not keep_processes:
                self._sandbox.kill_processes()
        except FaultError:
            if self._error is None:
                raise
        if self._error:
            raise self._error

    def _poll_meter(self, meter: _UsageMeter, finished: threading.Event) -> None:
        duration = 0.0
        while self._error is None:
            relaxed_interval = max(meter.interval_seconds, _PAUSE_FACTOR * duration)
            interval = min(self._get_free_bytes() / meter.max_rate, relaxed_interval)
            if finished.wait(max(interval, _MIN_INTERVAL_SECONDS, 2 * duration)):
                return
            start_time = time.monotonic()
            meter.update_reading()
            duration = time.monotonic() - start_time
            if self._get_free_bytes(meter.byte_count) >= 0 > self._get_free_bytes():
                # The excess depends on stale readings, whose files may have been deleted.
                for other in self._meters:
                    if other is not meter and other.byte_count:
                        other.update_reading()
            self._kill_if_exceeded()

    def _check_final_usage(self) -> None:
        """Detect usage that grew after the last reading of a phase."""
        for meter in self._meters:
            growth = (time.monotonic() - meter.measured_at) * meter.max_rate
            # `fallocate` is instantaneous, so always read the layer meter, which is the cheapest.
            if meter is self._layer_meter or growth > self._get_free_bytes():
                meter.update_reading()
        self._kill_if_exceeded()

    def _kill_if_exceeded(self) -> None:
        if (free_bytes := self._get_free_bytes()) < 0:
            used_mb, limit_mb = (self._limit_bytes - free_bytes) / 2**20, self._limit_bytes / 2**20
            usage = f"{used_mb:,.1f} MB of disk: its task's storage_mb is {limit_mb:.10g}"
            self._kill_container(StorageLimitError(f"The run was stopped for using {usage}."))

    def _kill_container(self, error: SkillcullError) -> None:
        self._error = self._error or error
        with suppress(*SDK_ERRORS):
            self._api.kill(self._sandbox.container_id)

    def _get_free_bytes(self, used_bytes: int | None = None) -> int:
        if used_bytes is None:
            used_bytes = sum(meter.byte_count for meter in self._meters)
        uploaded_sizes = self._sandbox.uploaded_sizes
        uploaded_bytes = sum(uploaded_sizes) + ENTRY_BYTES * len(uploaded_sizes)
        return self._limit_bytes + self._allowed_bytes + uploaded_bytes - used_bytes

    def _measure_layer(self) -> int:
        """Request the writable layer's size directly: the SDK's `inspect_container` cannot."""
        url = self._sandbox.get_url("json")
        for _ in range(_SIZE_ATTEMPTS):
            response = self._api.get(url, params={"size": 1}, timeout=self._api.timeout)
            response.raise_for_status()
            container = response.json()
            byte_count = int(container.get("SizeRw") or 0)
            if byte_count >= 0 or not container["State"]["Running"]:
                return max(byte_count, 0)
        # The size is -1 if, for example, a path is longer than PATH_MAX.
        self._kill_container(
            EngineError("The run was stopped: the engine cannot measure its disk use.")
        )
        return 0

    def _measure_entries(self) -> int:
        changes = self._api.diff(self._sandbox.container_id) or []
        deleted_kind = 2
        return ENTRY_BYTES * sum(change["Kind"] != deleted_kind for change in changes)

    def _measure_hidden_files(self) -> int:
        sizes: dict[str, int] = {}
        for user in self._users:
            output = self._sandbox.run_probe(_LIST_HIDDEN_FILES, user, _PROBE_TIMEOUT_SECONDS)
            for line in output.splitlines():
                match line.split():
                    case ["0", inode, blocks] if blocks.isdecimal():
                        sizes[inode] = int(blocks[:20]) * 512
        return sum(sizes.values())

    def _measure_volumes(self, max_bytes: int | None = None) -> int:
        """Read each volume as a tar stream: the engine reports volume sizes only all at once."""
        max_bytes = max_bytes or self._get_free_bytes(0)
        byte_count = 0
        for path in self._volumes:
            with self._api.get(
                self._sandbox.get_url("archive"),
                params={"path": path},
                headers={"Accept-Encoding": "identity"},
                stream=True,
                timeout=self._api.timeout,
            ) as response:
                response.raise_for_status()
                with tarfile.open(fileobj=response.raw, mode="r|", bufsize=2**16) as tar:
                    for entry in tar:
                        byte_count += entry.size + ENTRY_BYTES
                        if byte_count > max_bytes:
                            return byte_count
        return byte_count
