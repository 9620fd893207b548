"""Load and validate a directory of Harbor tasks: harbor_tasks.py DIRECTORY [options]

A task is valid if an idle agent fails it and its solution passes. Each task gets the narrowest
grant that works, up to `--max-grant`.
"""

import argparse
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from skillcull.sandboxes.backends.docker.engine import DockerEngine
from skillcull.sandboxes.graders.verifier_diagnosis import find_download_command
from skillcull.sandboxes.runners.harbor import describe_validity, validate_task
from skillcull.sandboxes.runners.harbor_reference import TaskReference
from skillcull.sandboxes.tasks.loader import SandboxTask, load_task_suite

GRANTS = ("none", "verifier-network", "network")


def measure_task(task: SandboxTask, max_grant: str) -> str:
    """Print the result under each grant that was tried, and return the final status."""
    for grant in GRANTS[: GRANTS.index(max_grant) + 1]:
        start_time, network = time.monotonic(), grant == "network"
        with DockerEngine(verifier_network=grant == "verifier-network") as engine:
            error = validate_task(engine, task, network=network)
            has_servers = not error and TaskReference(engine, task, network).needs_servers()
        result = describe_validity(task, error) + (", servers kept" if has_servers else "")
        print(f"{task.name} [{grant}, {time.monotonic() - start_time:.0f} s]: {result}", flush=True)
        if not error:
            return f"{'valid' if task.has_solution else 'unproven'} with the grant {grant}"
    return "invalid"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--max-grant", choices=GRANTS, default="none")
    parser.add_argument("--load-only", action="store_true", help="Needs no engine.")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    tasks, skipped = load_task_suite(arguments.directory)
    for name, reason in skipped.items():
        print(f"{name} is skipped: {reason}")
    download_count = sum(bool(find_download_command(task)) for task in tasks)
    print(f"{len(tasks)} of {len(tasks) + len(skipped)} load; {download_count} verifiers download")
    if not arguments.load_only:
        with ThreadPoolExecutor(arguments.jobs) as executor:
            statuses = Counter(
                executor.map(measure_task, tasks, [arguments.max_grant] * len(tasks))
            )
        for status, task_count in statuses.most_common():
            print(f"{status}: {task_count}")


if __name__ == "__main__":
    main()
