"""Count the tasks that the histories of git repositories give. No model is called.

python benchmarks/history_tasks.py [--sandbox local|docker] [--max-tasks N] REPOSITORY...
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from skillcull.cli.workflows.history_mining import HistoryMiner
from skillcull.core.config.home import Home
from skillcull.sandboxes.runners.docker import DockerRunner
from skillcull.sandboxes.runners.local import LocalRunner
from skillcull.sandboxes.tasks.history.candidates import list_candidates


def measure_repository(repository: Path, arguments: argparse.Namespace) -> str:
    candidates, durations = list_candidates(repository), []
    runner = LocalRunner(network=False) if arguments.sandbox == "local" else DockerRunner()
    with runner:
        for _ in ("first run", "cached"):
            miner = HistoryMiner(Home.locate(), runner, arguments.sandbox, None, None)
            start_time = time.monotonic()
            with tempfile.TemporaryDirectory() as directory:
                tasks = miner.mine_tasks(candidates, arguments.max_tasks, Path(directory))
            durations.append(f"{time.monotonic() - start_time:.1f} s")
    cells = [repository.name, str(len(candidates)), str(len(tasks)), *durations]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--sandbox", choices=("local", "docker"), default="local")
    parser.add_argument("--max-tasks", type=int, default=10)
    arguments = parser.parse_args()
    print("| Repository | Candidates | Tasks | First run | Cached |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as home:
        os.environ["SKILLCULL_HOME"] = home
        for repository in arguments.repositories:
            print(measure_repository(repository.resolve(), arguments), flush=True)


if __name__ == "__main__":
    main()
