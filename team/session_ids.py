"""Identifies a direct MCP client's connection, so that a live test assigns it to one arm."""

from mcp.server.streamable_http import MCP_SESSION_ID_HEADER
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skillcull.core.models.episode import generate_id


class SessionIdMiddleware:
    """Issues an id, which clients of the 2025 protocols repeat. No replica stores it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)[MCP_SESSION_ID_HEADER] = generate_id()
            await send(message)

        needs_id = scope.get("path") == "/mcp" and MCP_SESSION_ID_HEADER not in Headers(scope=scope)
        await self._app(scope, receive, send_with_id if needs_id else send)
