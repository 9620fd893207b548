"""Keeps the ledger up to date with the agents' transcripts, if the user has consented."""

import sys

import typer

from skillcull.cli.rendering.console import print_stderr
from skillcull.core.config.home import Home
from skillcull.core.config.membership import load_membership
from skillcull.core.config.settings import load_settings, save_setting
from skillcull.core.ledger.tokens import load_token_owners
from skillcull.core.operations.workspace import Workspace
from skillcull.core.utils.text import format_count
from skillcull.plugin.importer.pipeline import count_unimported_transcripts, find_local_transcripts


def update_history(workspace: Workspace, may_prompt: bool = False, assume_yes: bool = False) -> int:
    """Import the agents' new transcripts if the user consents. Messages go to stderr.

    Args:
        may_prompt: Ask for consent, if it is unknown and the command runs at a terminal.
        assume_yes: The user has consented on the command line.

    Returns:
        The number of transcripts that remain unimported.
    """
    with workspace.ledger.begin_read() as db:
        is_team_server = bool(load_token_owners(db))
    if is_team_server or not (paths := find_local_transcripts()):
        return 0
    home = workspace.home
    consent = load_settings(home).privacy.import_transcripts
    if not (consent or assume_yes):
        if not (count := count_unimported_transcripts(workspace.ledger, paths)):
            return 0
        notice = f"Found {format_count(count, 'transcript')} of your agents on this machine."
        is_terminal = sys.stdin.isatty() and sys.stdout.isatty()
        if consent is False or not (may_prompt and is_terminal):
            print_stderr(f"{notice} `skillcull import` reads them.")
            return count
        if not typer.confirm(f"{notice} {_format_question(home)}", default=True):
            return count
    from skillcull.cli.workflows.importer import import_new_transcripts

    save_import_consent(home)
    import_new_transcripts(workspace, paths)
    return 0


def save_import_consent(home: Home) -> None:
    """Set `privacy.import_transcripts`, unless the user has set it."""
    if load_settings(home).privacy.import_transcripts is None:
        save_setting(home, "privacy", "import_transcripts", True)
        print_stderr("New transcripts will be read too (setting: privacy.import_transcripts).")


def _format_question(home: Home) -> str:
    if load_membership(home):
        return "Read them, and later ones? Episodes since you joined go to your team's server."
    return "Read them, and later ones? Nothing is uploaded."
