"""Time each hook process after `install --take-over` of the published skills: hooks.py DATA"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import compute_percentile, load_records, write_skills


def main(data_directory: Path, temp_directory: Path) -> None:
    write_skills(data_directory, temp_directory / ".claude/skills")
    env = {"HOME": str(temp_directory), "PATH": os.environ["PATH"]}
    install = [sys.executable, "-m", "skillcull.cli", "install", "claude", "--take-over", "--yes"]
    subprocess.run(install, env=env, cwd=temp_directory, check=True, capture_output=True)
    hooks = json.loads((temp_directory / ".claude/settings.json").read_text())["hooks"]
    tasks = [query["text"] for query in load_records(data_directory / "queries.jsonl.gz")][::10]
    events = {
        "UserPromptSubmit": lambda task: {"prompt": task},
        "PreToolUse": lambda _: {"tool_name": "mcp__skillcull__read_skill"},
        "PostToolUse": lambda _: {
            "tool_name": "Skill",
            "tool_input": {"skill": "pdf"},
            "tool_response": {},
        },
    }
    for event, build_fields in events.items():
        latencies_ms = []
        for index, task in enumerate(tasks):
            payload = {"hook_event_name": event, "session_id": f"s{index}", "cwd": str(Path.cwd())}
            command, stdin = hooks[event][0]["hooks"][0]["command"], payload | build_fields(task)
            start = time.perf_counter()
            subprocess.run(
                command, shell=True, env=env, input=json.dumps(stdin).encode(), capture_output=True
            )
            latencies_ms.append(1000 * (time.perf_counter() - start))
        percentiles = ", ".join(
            f"p{s:.0%} {compute_percentile(latencies_ms, s):.0f}" for s in (0.5, 0.95, 0.99)
        )
        print(f"{event}: {percentiles.replace('%', '')} ms over {len(latencies_ms)} events")
    assert not list(temp_directory.rglob("hooks.log")), "A hook failed."


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(sys.argv[1]), Path(directory))
