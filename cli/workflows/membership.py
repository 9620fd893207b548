"""Joins and leaves a team."""

import os
import sys

import typer

from skillcull.cli.rendering.console import print_stdout, require_confirmation
from skillcull.cli.workflows.enforcement import enforce_active_release
from skillcull.core.config.home import Home
from skillcull.core.config.membership import TeamMembership
from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.queries.uploads import count_unsent_episodes
from skillcull.core.operations.workspace import open_workspace
from skillcull.core.utils.text import format_count
from skillcull.plugin.team_client import client, sync


def confirm_and_join_team(server_url: str, assume_yes: bool) -> None:
    """Validate the token against the server before anything is stored."""
    home, server_url = Home.locate(), client.normalize_server_url(server_url)
    token = os.environ.get(client.TOKEN_VARIABLE, "")
    if not token and sys.stdin.isatty():
        token = typer.prompt("Your token", hide_input=True)
    with client.TeamClient(TeamMembership(server_url, token.strip())) as team_client:
        print_stdout(
            f"Authenticated at {server_url} as {team_client.send_command('/api/me').text}."
        )
    print_stdout(
        "Its skills will be copied here. Your new episodes, from every project, will be uploaded.\n"
        "Its maintainers can read your prompts, except after `skillcull data keep --no-task-text`."
    )
    require_confirmation("Join?", assume_yes)
    with Ledger(home) as ledger:
        sync.join_team(ledger, server_url, token.strip())
    sync.sync_with_team(home)


def confirm_and_leave_team(assume_yes: bool) -> None:
    with open_workspace() as workspace:
        with workspace.ledger.begin_read() as db:
            unsent_count = count_unsent_episodes(db)
        if unsent_count:
            episodes = format_count(unsent_count, "episode")
            print_stdout(f"{episodes} with changes will never be sent.")
        print_stdout("After this, `skillcull data forget` cannot erase uploaded episodes.")
        require_confirmation("Leave the team?", assume_yes)
        sync.leave_team(workspace.ledger)
        enforce_active_release(workspace)
    print_stdout("You have left the team.")
