"""`skillcull canary validate`."""

from pathlib import Path
from typing import Annotated

import typer

from skillcull.cli import options
from skillcull.cli.rendering.console import print_stdout
from skillcull.core.utils.text import to_single_line


def validate_tasks(
    tasks: Annotated[Path, typer.Argument(help="Harbor task directories, or a file of cases.")],
    network: options.NetworkFlag = False,
    jobs: options.JobsOption = 2,
    verifier_network: options.VerifierNetworkFlag = False,
) -> None:
    """Check that each task fails with no changes, and passes with its solution."""
    from skillcull.cli.workflows.canary.case_sources import load_explicit_source
    from skillcull.cli.workflows.canary.session import map_concurrently
    from skillcull.sandboxes.runners.docker import DockerRunner
    from skillcull.sandboxes.runners.harbor import describe_validity
    from skillcull.sandboxes.tasks.loader import SandboxTask

    source = load_explicit_source(tasks)
    statuses = {task.name: "loaded" for task in source.tasks} | dict(source.skipped)
    errors = []
    if harbor_tasks := [task for task in source.tasks if isinstance(task, SandboxTask)]:
        with DockerRunner(network, None, verifier_network=verifier_network) as runner:
            errors = map_concurrently(runner.find_task_error, harbor_tasks, jobs)
        for task, error in zip(harbor_tasks, errors, strict=True):
            statuses[task.name] = describe_validity(task, error)
    for name, status in statuses.items():
        print_stdout(to_single_line(f"{name}: {status}"))
    raise typer.Exit(1 if any(errors) or source.skipped else 0)
