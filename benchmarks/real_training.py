"""Train SmolLM2 on real tasks that were logged through the server: real_training.py DATA HOME

The agent is scripted: for each task it searches, reads the data set's gold skill, and is recorded
as having passed. Training is `skillcull train --recipe cpu`.
"""

import os
import subprocess
import sys
from pathlib import Path

import anyio
from common import load_records, write_skills
from mcp import Client, StdioServerParameters

from skillcull.core.operations.outcomes import record_verified_outcome
from skillcull.core.operations.workspace import open_workspace

COMMAND = [sys.executable, "-m", "skillcull.cli"]


async def log_episodes(queries: list[dict]) -> list[str]:
    server = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "serve"], env=os.environ)
    episodes = []
    async with Client(server) as client:
        for query in queries:
            slate = await client.call_tool("find_skills", {"task": query["text"], "limit": 16})
            episodes.append(slate.content[0].text.split()[1])
            await client.call_tool("read_skill", {"name": query["gold"][0]})
    return episodes


def main(data_directory: Path, home: Path) -> None:
    os.environ.update(SKILLCULL_HOME=str(home), SKILLCULL_SKILLS=str(home / "published"))
    if not (home / "ledger.db").exists():
        write_skills(data_directory, home / "published")
        queries = [
            q for q in load_records(data_directory / "queries.jsonl.gz") if len(q["gold"]) == 1
        ]
        episodes = anyio.run(log_episodes, queries)
        with open_workspace() as workspace:
            record_verified_outcome(workspace.ledger, episodes, 1, "scripted")
    subprocess.run([*COMMAND, "train", "--recipe", "cpu", "--force"], check=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
