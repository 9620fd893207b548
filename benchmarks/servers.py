"""Minimal stdio MCP clients for skillcull, its peer and a bare SDK server."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import psutil

INITIALIZE_PARAMS = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "benchmark", "version": "0"},
}
COMMAND = [sys.executable, "-m", "skillcull.cli"]


class StdioClient:
    def __init__(self, command: list[str], env: dict[str, str]) -> None:
        self.start_time = time.perf_counter()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = psutil.Popen(command, env=os.environ | env, **pipes)
        self.instructions = self.send_request("initialize", INITIALIZE_PARAMS).get(
            "instructions", ""
        )
        self.handshake_seconds = time.perf_counter() - self.start_time
        self._send_message({"method": "notifications/initialized"})

    def __enter__(self):
        return self

    def __exit__(self, *_) -> None:
        self.process.stdin.close()
        self.process.wait()

    def send_request(self, method: str, params: dict) -> dict:
        self._send_message({"id": 1, "method": method, "params": params})
        return json.loads(self.process.stdout.readline())["result"]

    def call_tool(self, tool: str, **arguments) -> str:
        result = self.send_request("tools/call", {"name": tool, "arguments": arguments})
        assert not result.get("isError"), result
        return result["content"][0]["text"]

    def get_peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024

    def _send_message(self, message: dict) -> None:
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()


class SkillcullClient(StdioClient):
    def __init__(self, skills: Path, home: Path) -> None:
        super().__init__([*COMMAND, "serve"], build_environment(skills, home))

    def find_skills(self, task: str, limit: int) -> list[str]:
        return re.findall(
            r"^- (.+?): ", self.call_tool("find_skills", task=task, limit=limit), re.M
        )

    def read_skill(self, name: str) -> str:
        return self.call_tool("read_skill", name=name)

    def wait_until_idle(self) -> None:
        """Wait for background work, such as loading the embedding model, to finish."""
        while self.process.cpu_percent(1) > 5:
            pass


class PeerClient(StdioClient):
    """agent-skill-search 0.4.0. Sentences match nothing, so the query is the task's words."""

    def __init__(self, skills: Path, program: str) -> None:
        super().__init__([program], {"SKILL_CATALOG_DIRS": str(skills)})

    def find_skills(self, task: str, limit: int) -> list[str]:
        words = dict.fromkeys(re.findall(r"\w+", task.lower()))
        response = self.call_tool("skill_search", query="|".join(words), limit=limit)
        return [skill["name"] for skill in json.loads(response)] if response.startswith("[") else []

    def read_skill(self, name: str) -> str:
        return self.call_tool("skill_view", name=name)

    def wait_until_idle(self) -> None:
        pass


def start_bare_server() -> StdioClient:
    script = "from mcp.server.mcpserver import MCPServer; s = MCPServer('bare'); "
    return StdioClient(
        [sys.executable, "-c", script + "s.add_tool(lambda: '', name='t'); s.run()"], {}
    )


def build_environment(skills: Path, home: Path) -> dict[str, str]:
    return {"SKILLCULL_SKILLS": str(skills), "SKILLCULL_HOME": str(home)}


def run_skillcull(skills: Path, home: Path, *arguments: object) -> str:
    env, command = os.environ | build_environment(skills, home), [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout
