"""Manage the engine connection, and the images and containers created through it."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, Self, TypeVar

from docker import APIClient
from docker.errors import APIError

from skillcull.core.config.home import Home
from skillcull.core.utils.daemon_thread import run_in_daemon_thread
from skillcull.sandboxes.backends.docker.cancellation import raise_if_stopped, wait_for_result
from skillcull.sandboxes.backends.docker.connection import SDK_ERRORS, connect_to_engine
from skillcull.sandboxes.backends.docker.images import TaskImage, build_image_name, ensure_image
from skillcull.sandboxes.tasks.loader import SandboxTask

logger = logging.getLogger(__name__)

ResultT = TypeVar("ResultT")

OWNER_LABEL = "skillcull.owner"
EXPIRY_LABEL = "skillcull.expires"


def remove_container(api: APIClient, container_id: str) -> None:
    with suppress(*SDK_ERRORS):  # It is already removed, or expires later.
        try:
            api.remove_container(container_id, v=True, force=True)
        except APIError as error:
            if error.status_code == 409:  # Removal is already in progress.
                api.wait(container_id, timeout=30, condition="removed")


def is_expired(container: dict[str, Any]) -> bool:
    expiry_time = container["Labels"].get(EXPIRY_LABEL, "")
    return bool(expiry_time.isdecimal() and int(expiry_time) < time.time())


class DockerEngine:
    """A thread-safe context manager. Exiting removes its containers, which aborts their runs."""

    def __init__(self, *, verifier_network: bool = False) -> None:
        self.verifier_network = verifier_network
        """Whether the user grants the network to verifiers, even if the agent has none."""
        self.api = connect_to_engine()
        self.id = os.urandom(8).hex()
        self.stopped = threading.Event()
        self._lock = threading.Condition()
        self._active_run_count = 0
        self._image_names: dict[SandboxTask, str] = {}
        self._results: dict[str, Future[Any]] = {}
        # KeyboardInterrupt cannot abort a creation in these threads, which would leak a container.
        self._creation_executor = ThreadPoolExecutor()

    def __enter__(self) -> Self:
        self._remove_expired_containers()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self.stopped.set()
        self._creation_executor.shutdown()
        with ThreadPoolExecutor() as executor:
            for container in self._list_containers(f"{OWNER_LABEL}={self.id}"):
                executor.submit(self.remove_container, container["Id"])
        with self._lock:
            self._lock.wait_for(lambda: not self._active_run_count, timeout=5)
        self.api.close()

    @contextmanager
    def track_run(self) -> Iterator[None]:
        """Keep the connection open until the enclosed run has handled the engine's shutdown."""
        with self._lock:
            raise_if_stopped(self.stopped)
            self._active_run_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._active_run_count -= 1
                self._lock.notify_all()

    def get_image(self, task: SandboxTask) -> TaskImage:
        """Pull or build the task's image once. Failures are cached too."""
        name = self._image_names[task] = self._image_names.get(task) or build_image_name(
            task, Home.locate()
        )
        return self.compute_once(name, lambda: ensure_image(self.api, task, name))

    def compute_once(self, key: str, compute: Callable[[], ResultT]) -> ResultT:
        """Return the result of the first `compute` for `key`. Shutdown aborts the wait."""
        with self._lock:
            raise_if_stopped(self.stopped)
            if key not in self._results:
                self._results[key] = run_in_daemon_thread(compute)
            future: Future[ResultT] = self._results[key]
        return wait_for_result(self.stopped, future)

    def create_container(self, image: TaskImage, lifetime_seconds: float, **settings: Any) -> str:
        """Return the id of a new container. Any engine removes it after `lifetime_seconds`."""
        labels = {OWNER_LABEL: self.id, EXPIRY_LABEL: str(int(time.time() + lifetime_seconds))}
        with self._lock:
            raise_if_stopped(self.stopped)
            future = self._creation_executor.submit(
                self.api.create_container, image.id, labels=labels, **settings
            )
        return str(future.result()["Id"])

    def remove_container(self, container_id: str) -> None:
        remove_container(self.api, container_id)

    def is_available(self) -> bool:
        try:
            return not self.stopped.is_set() and self.api.ping()
        except SDK_ERRORS:
            return False

    def _remove_expired_containers(self) -> None:
        """Remove leaked containers. After a crash, running ones exit, but unstarted ones remain."""
        for container in self._list_containers(EXPIRY_LABEL):
            if is_expired(container):
                logger.debug("Removing expired container %s", container["Id"])
                self.remove_container(container["Id"])

    def _list_containers(self, label: str) -> list[Any]:
        try:
            return list(self.api.containers(all=True, filters={"label": label}))
        except SDK_ERRORS:
            return []
