"""Real team servers on loopback, each with its own home."""

import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from unittest import mock

import httpx2
import testutils
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp_clients import McpTestClient

from skillcull.core.config.home import Home
from skillcull.core.ledger import tokens
from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.episodes import lookup

COMMAND = [sys.executable, "-m", "skillcull.cli"]


class TeamReplica:
    def __init__(self, home, skills, database=""):
        self.home, self.skills, self.port = Home(home), skills, 0
        self.log = home.with_name(f"{home.name}.log")
        self.env = {
            "SKILLCULL_HOME": str(home),
            "SKILLCULL_SKILLS": str(skills),
            "SKILLCULL_DATABASE_URL": database,
        }
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def start(self, *options):
        command = [*COMMAND, "serve", "--http", "--port", str(self.port), *options]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, env=os.environ | self.env, stderr=log)
        match = testutils.wait_until(lambda: re.search(r":(\d+)\n|Error.*", self.log.read_text()))
        assert match[1], match[0]
        self.port = int(match[1])
        assert self.send_request("/healthz").text == "ok"
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    @contextmanager
    def use_environment(self):
        """Run in-process commands against this replica's home, skills and database."""
        with mock.patch.dict(os.environ, self.env):
            yield

    def issue_token(self, name, role="agent"):
        with self.use_environment(), Ledger(self.home) as ledger, ledger.begin_write() as db:
            return tokens.issue_token(db, tokens.TokenOwner(name, role))

    def load_episodes(self):
        with self.use_environment(), Ledger(self.home) as ledger, ledger.begin_read() as db:
            return list(lookup.load_all_episodes(db))

    def send_request(self, path, token=None, body=None, headers=None):
        """Send a GET, or a POST if there is a `body`. Bytes are sent without JSON encoding."""
        default_headers = {
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
        }
        default_headers |= {"Authorization": f"Bearer {token}"} if token else {}
        content = {"content" if isinstance(body, bytes) else "json": body}
        method = "GET" if body is None else "POST"
        headers = default_headers | (headers or {})
        return httpx2.request(method, self.url + path, headers=headers, timeout=60, **content)

    def call_tool(self, token, tool, **arguments):
        """Send one MCP request without a session, and return the result's text."""
        response = self.send_request("/mcp", token, build_tool_call(tool, **arguments))
        return response.raise_for_status().json()["result"]["content"][0]["text"]

    @asynccontextmanager
    async def connect_agent(self, token, **options):
        async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}) as http:
            transport = streamable_http_client(f"{self.url}/mcp", http_client=http)
            async with Client(transport, **options) as client:
                yield McpTestClient(client)


def build_tool_call(tool, **arguments):
    params = {"name": tool, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
