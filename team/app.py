"""Builds the team server's ASGI application, and runs it."""

import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import uvicorn
from anyio import CapacityLimiter, to_thread
from mcp.server.transport_security import RequestBodyLimitMiddleware, TransportSecuritySettings
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from skillcull.core.config.home import Home
from skillcull.core.config.settings import ServerSettings
from skillcull.core.errors import (
    ConfigurationError,
    LedgerUnavailableError,
    SkillcullError,
    format_validation_error,
)
from skillcull.core.models.enums import TokenRole
from skillcull.core.utils.text import replace_unprintable
from skillcull.plugin.common.caller import TOKEN_OWNER_KEY
from skillcull.plugin.server.app import build_server
from skillcull.plugin.server.initializer import BackgroundInitializer
from skillcull.plugin.team_client.messages import MAX_BODY_BYTES
from skillcull.team.auth import HEALTH_PATH, AuthMiddleware
from skillcull.team.maintenance import MaintenanceLoop
from skillcull.team.metrics import RequestTimingMiddleware, create_registry
from skillcull.team.routes import ApiRequest, ApiRoute, TeamApi
from skillcull.team.session_ids import SessionIdMiddleware
from skillcull.team.token_cache import TokenCache

logger = logging.getLogger(__name__)

MAX_CONNECTIONS = 2_000

_MCP_THREAD_COUNT = 4
"""More threads only contend for the GIL, which lowers throughput by a third."""
_THREADS_PER_ROUTE = 4


def run_server(app: ASGIApp, listener: socket.socket) -> None:
    config = uvicorn.Config(
        app,
        log_level=logging.WARNING,
        ws="none",
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_keep_alive=75,  # longer than a proxy's, so that it reuses no closed connection
        timeout_graceful_shutdown=10,
    )
    uvicorn.Server(config).run([listener])


def create_listener(host: str, port: int) -> socket.socket:
    """Return a listening socket, or raise `ConfigurationError` if the address cannot be bound."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=MAX_CONNECTIONS)
    except OSError as error:
        message = f"Cannot listen on {host}, port {port}: {error.strerror}"
        raise ConfigurationError(message) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def build_app(home: Home, settings: ServerSettings, pull_seconds: float | None) -> ASGIApp:
    """Build the application. With `pull_seconds`, it pulls the skill checkout at that interval."""
    initializer = BackgroundInitializer(home, Path.cwd())
    token_cache, registry = TokenCache(initializer), create_registry(initializer)
    maintenance = MaintenanceLoop(initializer, token_cache)
    mcp_server = build_server(initializer)
    mcp_app = mcp_server.streamable_http_app(
        stateless_http=True,
        json_response=True,
        # `AuthMiddleware` validates Host and Origin for every route.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )

    @asynccontextmanager
    async def manage_lifespan(_: Starlette) -> AsyncIterator[None]:
        to_thread.current_default_thread_limiter().total_tokens = _MCP_THREAD_COUNT
        async with mcp_server.session_manager.run():
            with maintenance.run_tasks(pull_seconds):
                yield

    def get_metrics(_: ApiRequest) -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    api_routes = [
        *TeamApi(initializer, maintenance.mark_new_outcomes).list_routes(),
        ApiRoute("/metrics", "agent", None, get_metrics),
    ]
    minimum_roles: dict[str, TokenRole] = {"/mcp": "agent"}
    minimum_roles |= {route.path: route.minimum_role for route in api_routes}
    health_route = Route(HEALTH_PATH, PlainTextResponse("ok"))
    routes = [*mcp_app.routes, health_route, *map(_build_route, api_routes)]
    app: ASGIApp = Starlette(routes=routes, lifespan=manage_lifespan)
    app = RequestBodyLimitMiddleware(SessionIdMiddleware(app), MAX_BODY_BYTES)
    app = AuthMiddleware(app, token_cache, minimum_roles, settings)
    return RequestTimingMiddleware(app, registry, [*minimum_roles, HEALTH_PATH])


def build_error_response(error: ValidationError | SkillcullError | OSError) -> Response:
    """Return 422 for an invalid body, 503 for unavailable storage, and 409 for any other error."""
    if isinstance(error, ValidationError):
        return PlainTextResponse(replace_unprintable(format_validation_error(error)), 422)
    status_code = 503 if isinstance(error, LedgerUnavailableError | OSError) else 409
    return PlainTextResponse(replace_unprintable(str(error)), status_code)


def _build_route(route: ApiRoute) -> Route:
    limiter = CapacityLimiter(_THREADS_PER_ROUTE)  # so that a slow report delays no other route

    def call_handler(request: Request, raw_body: bytes) -> Response:
        try:
            body = route.body_type and route.body_type.model_validate_json(raw_body or b"{}")
            etag = request.headers.get("If-None-Match")
            result = route.handler(ApiRequest(request.scope[TOKEN_OWNER_KEY], body, etag))
        except (ValidationError, SkillcullError, OSError) as error:
            logger.debug("%s failed with %s", route.path, type(error).__name__)
            return build_error_response(error)
        if isinstance(result, Response):
            return result
        return Response(result.model_dump_json(), media_type="application/json")

    async def handle_request(request: Request) -> Response:
        raw_body = await request.body()
        return await to_thread.run_sync(call_handler, request, raw_body, limiter=limiter)

    return Route(route.path, handle_request, methods=["POST" if route.body_type else "GET"])
