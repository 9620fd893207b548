"""Find the MCP servers in the harnesses' settings, and fetch their tool schemas."""

import logging
import os
from collections.abc import Iterator
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, NamedTuple

import anyio
import httpx2
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from skillcull.core.errors import ExternalServiceError
from skillcull.plugin.agent_config.settings_file import SettingsFile
from skillcull.plugin.harnesses import registry

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 30
_MAX_PAGES = 100


class McpServerConfig(NamedTuple):
    name: str
    file: Path
    settings: dict[str, Any]

    @property
    def command(self) -> list[str]:
        command = self.settings.get("command") or []
        words = [command] if isinstance(command, str) else command
        return [str(word) for word in (*words, *self.settings.get("args", []))]

    @property
    def url(self) -> str | None:
        return self.settings.get("url") or self.settings.get("httpUrl")


def find_configured_servers(project: Path) -> dict[str, McpServerConfig]:
    """Return the servers by name, without starting them. Those in `project` take precedence."""
    servers = [
        server
        for harness in registry.HARNESS_TITLES
        for server in _iter_harness_servers(harness, project)
    ]
    servers.sort(key=lambda server: server.file.is_relative_to(project))
    return {server.name: server for server in servers if server.name != "skillcull"}


def fetch_tool_schemas(server: McpServerConfig) -> dict[str, Any]:
    """Connect to `server`, and return its input schemas by tool name.

    Raises:
        ExternalServiceError: The server failed to start, timed out or returned an error.
    """
    logger.debug("Listing the tools of %r, configured in %s", server.name, server.file)
    try:
        return anyio.run(_list_tools, server)
    except Exception as error:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        cause = error.strerror if isinstance(error, OSError) else None
        message = f"{server.name} did not list its tools ({cause or type(error).__name__})."
        raise ExternalServiceError(message) from None


def _iter_harness_servers(harness: str, project: Path) -> Iterator[McpServerConfig]:
    for file, *keys in registry.load_settings_adapter(harness).list_server_tables(project):
        table = SettingsFile(file).get_value(*keys)
        for name, settings in table.items() if isinstance(table, dict) else ():
            if isinstance(settings, dict) and settings.get("enabled") is not False:
                yield McpServerConfig(name, Path(file), settings)


async def _list_tools(server: McpServerConfig) -> dict[str, Any]:
    def expand_tables(*keys: str) -> dict[str, str]:
        tables = (server.settings.get(key, {}) for key in keys)
        return {k: os.path.expandvars(str(v)) for table in tables for k, v in table.items()}

    with anyio.fail_after(_TIMEOUT_SECONDS), open(os.devnull, "w") as devnull:
        async with AsyncExitStack() as stack:
            transport: Any
            if server.url:
                http = httpx2.AsyncClient(headers=expand_tables("headers", "http_headers"))
                await stack.enter_async_context(http)
                transport = streamable_http_client(server.url, http_client=http)
            else:
                program, *arguments = map(os.path.expandvars, server.command)
                env = expand_tables("env", "environment")
                parameters = StdioServerParameters(command=program, args=arguments, env=env)
                transport = stdio_client(parameters, errlog=devnull)
            client = await stack.enter_async_context(Client(transport))
            schemas: dict[str, Any] = {}
            cursor = None
            for _ in range(_MAX_PAGES):
                page = await client.list_tools(cursor=cursor)
                schemas |= {tool.name: tool.input_schema for tool in page.tools}
                if not (cursor := page.next_cursor):
                    break
    return schemas
