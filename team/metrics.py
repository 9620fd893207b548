"""Prometheus metrics of one replica."""

import time
from collections.abc import Callable, Collection

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skillcull.core.releases.active_release import ActiveRelease
from skillcull.plugin.server.initializer import BackgroundInitializer


def create_registry(initializer: BackgroundInitializer) -> CollectorRegistry:
    registry, active_release = CollectorRegistry(), ActiveRelease(initializer.home)
    ProcessCollector(registry=registry)

    def add_gauge(name: str, description: str, get_value: Callable[[], float]) -> None:
        Gauge(f"skillcull_{name}", description, registry=registry).set_function(get_value)

    add_gauge("skills", "Skills in the library.", lambda: len(initializer.get_library()))
    add_gauge("release", "Active release number.", lambda: active_release.load_release().number)
    add_gauge(
        "ledger_up",
        "1 if the ledger is available, else 0.",
        lambda: not initializer.get_recorder().last_error,
    )
    add_gauge(
        "buffered_events",
        "Events buffered in memory while the disk is full.",
        lambda: len(initializer.get_recorder().buffer),
    )
    add_gauge(
        "pending_events",
        "Events queued on disk for the ledger.",
        lambda: len(list(initializer.home.pending.glob("*.json"))),
    )
    return registry


class RequestTimingMiddleware:
    """Records the time to each response's headers. A path not in `paths` is labelled `other`."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry, paths: Collection[str]) -> None:
        self._app = app
        self._paths = paths
        self._latency = Histogram(
            "skillcull_request_seconds", "Request latency.", ["path", "status"], registry=registry
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start_time = time.perf_counter()

        async def send_and_record(message: Message) -> None:
            if message["type"] == "http.response.start":
                path = scope["path"] if scope["path"] in self._paths else "other"
                elapsed_seconds = time.perf_counter() - start_time
                self._latency.labels(path, message["status"]).observe(elapsed_seconds)
            await send(message)

        await self._app(scope, receive, send_and_record)
