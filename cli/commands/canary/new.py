"""`skillcull canary new`."""

from pathlib import Path
from typing import Annotated

import typer

from skillcull.cli import options
from skillcull.cli.commands.canary.validate import validate_tasks
from skillcull.core.errors import InvalidInputError


def create_task(
    skill_name: Annotated[
        str | None,
        typer.Argument(
            metavar="[SKILL|PATH]", help="Keep the commits relevant to this name or path."
        ),
    ] = None,
    from_history: Annotated[
        bool, typer.Option("--from-history", help="Mine this repository's commits and episodes.")
    ] = False,
    episode_id: Annotated[
        str | None, typer.Option("--from-episode", help="The id of a logged episode.")
    ] = None,
    image: Annotated[
        str | None,
        typer.Option(help="An image in which the tests run. Default: built from the project."),
    ] = None,
    output_directory: Annotated[
        Path, typer.Option("--tasks", help="The directory in which to create the tasks.")
    ] = Path("canary-tasks"),
    max_tasks: Annotated[
        int, typer.Option(min=1, max=100, help="The most tasks to take from history.")
    ] = 10,
    agent_command: Annotated[
        str | None,
        typer.Option("--agent", help="The client that writes prompts. Default: a logged-in one."),
    ] = None,
    model: options.ModelOption = None,
    write_prompts: Annotated[
        bool | None,
        typer.Option(
            "--write-prompts/--no-write-prompts",
            help="Let the agent write the prompts that were not logged, which spends usage. "
            "Default: ask on a terminal, else use commit messages.",
        ),
    ] = None,
) -> None:
    """Create tasks from this repository's history, or one from a logged episode."""
    if from_history == (episode_id is not None):
        raise InvalidInputError("Pass exactly one of --from-history and --from-episode.")
    if skill_name is not None and not from_history:
        raise InvalidInputError("SKILL needs --from-history.")
    from skillcull.cli.workflows import new_tasks

    if episode_id is not None:
        validate_tasks(new_tasks.create_episode_task(episode_id, image, output_directory))
    else:
        request = new_tasks.PromptRequest(write_prompts, agent_command, model)
        new_tasks.create_history_tasks(skill_name, image, output_directory, max_tasks, request)
