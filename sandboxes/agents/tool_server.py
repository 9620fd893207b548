"""Serve functions as MCP tools on loopback, for the duration of one run."""

import hmac
import logging
import secrets
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import uvicorn
from mcp.server.mcpserver import MCPServer
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

SERVER_NAME = "container"

# Without a handler, a model's invalid tool call would be printed to the user's terminal.
for _logger_name in ("mcp", "uvicorn"):
    logging.getLogger(_logger_name).addHandler(logging.NullHandler())


@dataclass(frozen=True)
class ToolEndpoint:
    url: str
    token: str = field(repr=False)
    """A bearer token, since other users of the machine can connect to the port."""
    has_connected: threading.Event


@contextmanager
def serve_tools(functions: Mapping[str, Callable[..., str]]) -> Iterator[ToolEndpoint]:
    mcp_server = MCPServer(SERVER_NAME, log_level=None)
    for name, function in functions.items():
        mcp_server.add_tool(function, name=name, structured_output=False)
    app = mcp_server.streamable_http_app(stateless_http=True, json_response=True)
    token, has_connected = secrets.token_urlsafe(), threading.Event()

    async def authenticate_request(scope: Scope, receive: Receive, send: Send) -> None:
        header = dict(scope.get("headers", ())).get(b"authorization", b"")
        if is_allowed := hmac.compare_digest(header, f"Bearer {token}".encode()):
            has_connected.set()
        is_allowed = is_allowed or scope["type"] == "lifespan"
        await (app if is_allowed else Response(status_code=401))(scope, receive, send)

    server = uvicorn.Server(
        uvicorn.Config(
            authenticate_request, log_config=None, access_log=False, timeout_graceful_shutdown=1
        )
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield ToolEndpoint(
                f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", token, has_connected
            )
        finally:
            server.should_exit = True
            thread.join(5)
