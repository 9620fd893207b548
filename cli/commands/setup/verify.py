"""`skillcull verify`."""

from pathlib import Path
from typing import Annotated

import typer

from skillcull.cli.options import YesFlag
from skillcull.cli.rendering.console import print_stdout, require_confirmation
from skillcull.core.config.home import Home
from skillcull.core.errors import NotFoundError

_MAX_UNGRADED_EPISODES = 10


def configure_verifier(
    command: Annotated[str | None, typer.Argument(help="Exit code 0 means passed.")] = None,
    trust: Annotated[
        bool, typer.Option("--trust", help="Use the command in the repository's .skillcull.toml.")
    ] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the verify command.")] = False,
    assume_yes: YesFlag = False,
) -> None:
    """Set the command that grades this project's episodes, or show it and the ungraded episodes."""
    from skillcull.core.config import settings
    from skillcull.core.config.harness_paths import find_project_root
    from skillcull.plugin.verification.lookup import find_verifier

    home, project = Home.locate(), find_project_root(Path.cwd())
    if trust:
        if not (suggested := settings.load_suggested_verifier(project)):
            raise NotFoundError(f"{project} has no {settings.PROJECT_SETTINGS_FILENAME}.")
        print_stdout(
            f"After each episode that changes files, this will run as you: {suggested.verify!r}"
        )
        require_confirmation("Trust it?", assume_yes)
        settings.save_verifier(home, project, suggested)
    elif command and command.strip():
        settings.save_verifier(home, project, settings.VerifierSettings(verify=command))
    elif remove:
        settings.save_verifier(home, project, None)
    verifier = find_verifier(settings.load_settings(home), project)
    print_stdout(f"{project}: {verifier.verify if verifier else 'no verify command'}")
    if not (trust or command or remove):
        _print_ungraded_episodes(project)


def _print_ungraded_episodes(project: Path) -> None:
    from skillcull.core.ledger.episodes.ungraded import describe_ungraded
    from skillcull.core.operations.workspace import open_workspace

    with open_workspace() as workspace, workspace.ledger.begin_read() as db:
        for line in describe_ungraded(db, project, _MAX_UNGRADED_EPISODES):
            print_stdout(line)
