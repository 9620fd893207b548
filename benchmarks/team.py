"""Load two replicas on PostgreSQL, then two bare SDK servers, with 100 clients: team.py DATA

All processes run on one machine. Requires PostgreSQL, and tests/support on PYTHONPATH.
"""

import asyncio
import json
import random
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import testutils
from common import compute_percentile, load_records, write_skills
from postgres import find_free_port, run_postgres
from replicas import TeamReplica, build_tool_call

CLIENT_COUNT = 100
READS_PER_CLIENT = 100
BARE_SERVER_SCRIPT = """
import sys
from mcp.server.mcpserver import MCPServer
server = MCPServer("bare", log_level="ERROR")
@server.tool(structured_output=False)
def read_skill(name: str, episode: str) -> str:
    return "x" * int(sys.argv[2])
server.run("streamable-http", port=int(sys.argv[1]), stateless_http=True, json_response=True)
"""


class McpHttpConnection:
    """Minimal HTTP/1.1, because a full client would use more CPU than the servers."""

    def __init__(self, streams, token: str) -> None:
        self._reader, self._writer = streams
        self._head = (
            f"POST /mcp HTTP/1.1\r\nHost: localhost:1\r\nAuthorization: Bearer {token}\r\n"
            "Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\n"
        )

    async def call_tool(self, tool: str, **arguments) -> str:
        body = json.dumps(build_tool_call(tool, **arguments))
        self._writer.write(f"{self._head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        head = await self._reader.readuntil(b"\r\n\r\n")
        reply = await self._reader.readexactly(int(re.search(rb"length: (\d+)", head)[1]))
        result = json.loads(reply)["result"]
        assert not result.get("isError"), result
        return result["content"][0]["text"]


async def run_load_test(
    ports: list[int], clients: list[tuple[str, str, list[str]]]
) -> tuple[str, int]:
    """Alternate reads between `ports`. Return the table cells and the mean response size."""
    latencies_ms, sizes = [], []

    async def run_client(token: str, episode_id: str, names: list[str]) -> None:
        connections = [
            McpHttpConnection(await asyncio.open_connection("127.0.0.1", p), token) for p in ports
        ]
        for index, name in enumerate(names):
            start = time.perf_counter()
            text = await connections[index % 2].call_tool(
                "read_skill", name=name, episode=episode_id
            )
            sizes.append(len(text))
            latencies_ms.append(1000 * (time.perf_counter() - start))

    start = time.perf_counter()
    await asyncio.gather(*(run_client(*client) for client in clients))
    rate = len(latencies_ms) / (time.perf_counter() - start)
    median, p99 = (compute_percentile(latencies_ms, quantile) for quantile in (0.5, 0.99))
    return f"{rate:.0f} | {median:.0f} ms | {p99:.0f} ms", sum(sizes) // len(sizes)


@contextmanager
def run_bare_server(reply_size: int):
    port = find_free_port()
    with subprocess.Popen(
        [sys.executable, "-c", BARE_SERVER_SCRIPT, str(port), str(reply_size)]
    ) as process:
        try:
            testutils.wait_until(lambda: is_listening(port))
            yield port
        finally:
            process.kill()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def main(data_directory: Path, temp_directory: Path) -> None:
    skills, rng = temp_directory / "skills", random.Random(0)
    names = write_skills(data_directory, skills)
    tasks = load_records(data_directory / "queries.jsonl.gz")
    print("| Servers | Reads a second | Median | 99th percentile |")
    with run_postgres(durable=True) as postgres, ExitStack() as stack:
        database = postgres.create_database()
        replicas = [
            TeamReplica(temp_directory / name, skills, database) for name in ("first", "second")
        ]
        for replica in replicas:
            with replica.use_environment():
                subprocess.run([sys.executable, "-m", "skillcull.cli", "index"], check=True)
            stack.enter_context(replica)
        clients = []
        for index in range(CLIENT_COUNT):
            token, task = replicas[0].issue_token(f"client{index}"), rng.choice(tasks)["text"]
            episode_id = replicas[index % 2].call_tool(token, "find_skills", task=task).split()[1]
            clients.append((token, episode_id, rng.choices(names, k=READS_PER_CLIENT)))
        cells, reply_size = asyncio.run(run_load_test([r.port for r in replicas], clients))
        print(f"| skillcull | {cells} |")
        pending_count = sum(len(list(replica.home.pending.glob("*"))) for replica in replicas)
        testutils.wait_until(lambda: not any([*r.home.pending.glob("*")] for r in replicas))
        logged = Counter(
            (e.id, read.skill) for e in replicas[0].load_episodes() for read in e.reads
        )
    requested = Counter(
        (episode_id, name) for _, episode_id, client_names in clients for name in client_names
    )
    with run_bare_server(reply_size) as first, run_bare_server(reply_size) as second:
        print(f"| Bare SDK | {asyncio.run(run_load_test([first, second], clients))[0]} |")
    lost, duplicated = (requested - logged).total(), (logged - requested).total()
    print(
        f"{requested.total():,} reads: {lost} lost, {duplicated} duplicated, "
        f"{pending_count} pending after the load"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(sys.argv[1]), Path(directory))
