"""Real MCP clients for the server."""

import os
import re
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters

from skillcull.core.config.home import Home
from skillcull.plugin.server.app import build_server
from skillcull.plugin.server.initializer import BackgroundInitializer

SERVE_COMMAND = [sys.executable, "-m", "skillcull.cli", "serve"]


class McpTestClient:
    def __init__(self, client):
        self.client = client

    async def call_tool(self, tool, *, fails=False, meta=None, **arguments):
        result = await self.client.call_tool(tool, arguments, meta=meta)
        text = "".join(part.text for part in result.content)
        assert result.is_error == fails, text
        return text

    async def find_skills(self, task, **options):
        slate = await self.call_tool("find_skills", task=task, **options)
        return re.findall(r"^- (.+?): ", slate, re.MULTILINE)

    async def read_skill(self, name, **options):
        return await self.call_tool("read_skill", name=name, **options)

    async def wait_until_found(self, task, expected):
        with anyio.fail_after(20):
            while await self.find_skills(task) != expected:
                await anyio.sleep(0.05)


@asynccontextmanager
async def connect_client(*, stdio=False, **options):
    if stdio:
        server = StdioServerParameters(
            command=SERVE_COMMAND[0], args=SERVE_COMMAND[1:], env=dict(os.environ)
        )
    else:
        server = build_server(BackgroundInitializer(Home.locate(), Path.cwd()))
    async with Client(server, **options) as client:
        yield McpTestClient(client)
