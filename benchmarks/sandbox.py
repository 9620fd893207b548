"""Compare the duration of an empty sandboxed task with a bare `docker run`: sandbox.py IMAGE"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from common import compute_percentile

from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.backends.docker.engine import DockerEngine
from skillcull.sandboxes.runners.harbor import run_task
from skillcull.sandboxes.tasks.loader import SandboxTask, load_tasks

ROUND_COUNT = 30
SKILLS = {"idle": {"SKILL.md": b"Do nothing."}}


def create_empty_task(directory: Path, image: str) -> SandboxTask:
    (directory / "tests").mkdir()
    (directory / "tests/test.sh").write_text("#!/bin/sh\necho 1 > /logs/verifier/reward.txt\n")
    (directory / "instruction.md").write_text("Do nothing.")
    (directory / "task.toml").write_text(f'[environment]\ndocker_image = "{image}"\n')
    return load_tasks(directory)[0]


def main(engine: DockerEngine, task: SandboxTask, image: str) -> None:
    def run_bare() -> None:
        subprocess.run(["docker", "run", "--rm", "--network=none", image, "true"], check=True)

    def run_sandboxed() -> None:
        run = run_task(engine, task, create_agent(command="true"), SKILLS)
        assert run.reward == 1, run.detail

    durations: dict[str, list[float]] = {"bare": [], "sandboxed": []}
    for _ in range(ROUND_COUNT):  # interleaved, so that both run under the same load
        for name, function in (("bare", run_bare), ("sandboxed", run_sandboxed)):
            start = time.perf_counter()
            function()
            durations[name].append(time.perf_counter() - start)
    for name, seconds in durations.items():
        print(
            f"{name}: median {median(seconds):.3f} s, p95 {compute_percentile(seconds, 0.95):.3f} s"
        )
    print(f"ratio: {median(durations['sandboxed']) / median(durations['bare']):.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory, DockerEngine() as engine:
        main(engine, create_empty_task(Path(temp_directory), sys.argv[1]), sys.argv[1])
