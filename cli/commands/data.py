"""`skillcull data`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skillcull.cli.options import YesFlag
from skillcull.cli.rendering.console import print_stdout, require_confirmation
from skillcull.core.config.home import Home
from skillcull.core.errors import InvalidInputError
from skillcull.core.utils.text import format_count, to_single_line

if TYPE_CHECKING:
    from skillcull.core.ledger.database import Ledger
    from skillcull.core.ledger.episodes.erasure import ErasureScope

app = typer.Typer(help="Inspect, back up, limit and erase stored data.", no_args_is_help=True)


@app.command("where")
def show_storage() -> None:
    """Show the location and size of your data, and the retention policy."""
    from skillcull.core.config.membership import load_membership
    from skillcull.core.ledger.episodes.erasure import count_episodes

    home = Home.locate()
    print_stdout(f"Home: {home.path}")
    for entry in sorted(home.path.glob("*")):
        size = sum(path.stat().st_size for path in (entry, *entry.rglob("*")) if path.is_file())
        if size:
            print_stdout(f"  {size / 2**20:9,.2f} MB  {entry.name}")
    if membership := load_membership(home):
        print_stdout(f"Episodes are also sent to {membership.server}.")
    with _open_ledger() as ledger, ledger.begin_read() as db:
        episodes = format_count(count_episodes(db), "episode")
        print_stdout(f"Ledger: {ledger.location}, with {episodes}")
        _print_retention_policy(ledger)


@app.command("backup")
def back_up_data(directory: Annotated[Path, typer.Argument(help="A new directory.")]) -> None:
    """Copy the ledger, skill versions and settings. Servers may keep running."""
    from skillcull.core.operations.backups import create_backup

    with _open_ledger() as ledger:
        create_backup(ledger, directory)
    print_stdout(f"Backed up to {directory}. `skillcull data restore` restores it.")


@app.command("restore")
def restore_data(
    directory: Annotated[Path, typer.Argument(help="A backup, or another home.")],
) -> None:
    """Restore a backup into an empty SQLite or PostgreSQL ledger."""
    from skillcull.core.ledger.releases.publication import update_release_file
    from skillcull.core.operations.backups import restore_backup

    with _open_ledger() as ledger:
        dropped_token_names = restore_backup(ledger, directory)
        update_release_file(ledger)
        print_stdout(f"Restored {directory} into {ledger.location}.")
    if dropped_token_names:
        names = ", ".join(dropped_token_names)
        print_stdout(f"Tokens may have been revoked since, so these need new ones: {names}.")


@app.command("keep")
def set_retention(
    task_text: Annotated[
        bool | None, typer.Option("--task-text/--no-task-text", help="Whether to store prompts.")
    ] = None,
    days: Annotated[
        int | None, typer.Option(min=0, max=36_500, help="Delete older episodes. 0 keeps all.")
    ] = None,
    assume_yes: YesFlag = False,
) -> None:
    """Set whether task text is stored, and the retention period of episodes."""
    from skillcull.core.config.settings import save_setting
    from skillcull.core.ledger.episodes import erasure

    with _open_ledger() as ledger:
        with ledger.begin_read() as db:
            old_count = erasure.count_expired_episodes(db, days)
        if old_count:
            episodes = format_count(old_count, "older episode")
            require_confirmation(f"Permanently delete {episodes} now?", assume_yes)
        if task_text is not None:
            save_setting(ledger.home, "privacy", "task_text", task_text)
        if days is not None:
            save_setting(ledger.home, "privacy", "retention_days", days or None)
        if erasure.delete_expired_episodes(ledger):
            ledger.compact_database()
        _print_retention_policy(ledger)
    if task_text is False:
        print_stdout("`skillcull data forget --task-text` erases the text that is already stored.")


@app.command("forget")
def erase_data(
    project: Annotated[
        Path | None, typer.Option(help="Erase this directory's existing episodes.")
    ] = None,
    conversation: Annotated[
        str | None, typer.Option(metavar="ID", help="Erase this conversation's episodes.")
    ] = None,
    task_text: Annotated[
        bool, typer.Option("--task-text", help="Erase every prompt, and keep the outcomes.")
    ] = False,
    assume_yes: YesFlag = False,
) -> None:
    """Permanently erase a project, a conversation or all task text."""
    from skillcull.cli.workflows.task_images import remove_images
    from skillcull.core.ledger.episodes.erasure import ErasureScope
    from skillcull.core.operations.episode_data import erase_episodes

    if sum(map(bool, (project, conversation, task_text))) != 1:
        raise InvalidInputError("Pass exactly one of --project, --conversation and --task-text.")
    if project:
        paths = {os.path.abspath(project.expanduser()), str(project.expanduser().resolve())}
        scopes = [ErasureScope("project", path) for path in sorted(paths)]
    else:
        scopes = [ErasureScope("conversation" if conversation else "task", conversation or "")]

    def describe_data(episode_count: int) -> str:
        return f"{'the text of ' if task_text else ''}{format_count(episode_count, 'episode')}"

    def confirm_erasure(episode_count: int) -> None:
        question = f"Erase {describe_data(episode_count)}? This cannot be undone."
        require_confirmation(question, assume_yes)

    with _open_ledger() as ledger:
        erased = describe_data(erase_episodes(ledger, scopes, confirm_erasure))
        images_removed = remove_images(ledger.home, project)
        print_stdout(f"Erased {erased}. Backups and your agents' own transcripts are unchanged.")
    _erase_on_team_server(ledger.home, scopes)
    raise typer.Exit(0 if images_removed else 1)


def _erase_on_team_server(home: Home, scopes: "list[ErasureScope]") -> None:
    from skillcull.core.config.membership import load_membership
    from skillcull.plugin.team_client.client import TeamClient, TeamServerError
    from skillcull.plugin.team_client.messages import ForgetRequest

    if not (membership := load_membership(home)):
        return
    try:
        with TeamClient(membership) as client:
            for scope in scopes:
                request = ForgetRequest.model_construct(field=scope.field, value=scope.value)
                print_stdout(to_single_line(client.send_command("/api/forget", request).text))
    except TeamServerError as error:
        raise TeamServerError(
            f"The team's copy is not erased. {error}\nRun this again, or ask a maintainer to."
        ) from None


def _open_ledger() -> "Ledger":
    """Open the ledger and deliver pending events, without `open_workspace`'s scan of the skills."""
    from skillcull.core.ledger.database import Ledger
    from skillcull.core.ledger.ingest.pending import deliver_pending_events

    ledger = Ledger(Home.locate())
    deliver_pending_events(ledger)
    return ledger


def _print_retention_policy(ledger: "Ledger") -> None:
    policy = ledger.get_retention_policy()
    days = policy.retention_days
    period = f"for {days:g} days" if days else "until you erase them"
    preposition = "with" if policy.stores_task_text else "without"
    print_stdout(f"Episodes are kept {period}, {preposition} their task text.")
