"""Finalise an episode after the agent has stopped. Runs as a detached process."""

import json
import re
import sys
from pathlib import Path

from skillcull.core.config.home import Home
from skillcull.core.ledger.ingest.outbox import write_pending_event
from skillcull.core.utils import git
from skillcull.plugin.common.call_notes import remove_expired_call_notes
from skillcull.plugin.common.conversation_state import EpisodeStart
from skillcull.plugin.common.error_log import log_errors
from skillcull.plugin.common.live_tests import update_live_tests
from skillcull.plugin.verification.intervals import EpisodeInterval
from skillcull.plugin.verification.storage import remove_expired_files


def finalize_episode(
    home: Home, start: EpisodeStart, interval: EpisodeInterval, model: str | None
) -> None:
    """Record the end commit, import the transcript, and verify. Errors go to the hook log."""
    from skillcull.core.config.settings import load_settings
    from skillcull.core.models.commit import hash_author_email
    from skillcull.plugin.verification.episodes import EpisodeVerifier
    from skillcull.plugin.verification.lookup import find_verifier

    project = Path(start.project)
    commit, branch = git.read_head(project)
    fields = {"id": start.episode, "model": model, "end_commit": commit, "branch": branch}
    email = re.search("<(.+)>", git.run_git(project, "var", "GIT_AUTHOR_IDENT") or "")
    write_pending_event(
        home, fields | {"author": hash_author_email(email[1]) if commit and email else None}
    )
    episode_verifier = None
    with log_errors(home, "Listing changed files"):
        verifier = find_verifier(load_settings(home), project)
        # Outside a repository, `project` may be the home directory: scan it only for a verifier.
        if commit or verifier:
            episode_verifier = EpisodeVerifier(home, start, interval, verifier)
    with log_errors(home, "Importing the transcript"):
        _import_transcript(home, interval)
    with log_errors(home, "Verifying an episode"):
        if episode_verifier and episode_verifier.record_result():
            update_live_tests(home, project)


def _import_transcript(home: Home, interval: EpisodeInterval) -> None:
    from skillcull.core.ledger.episodes.conversations import carry_reads_forward
    from skillcull.core.ledger.episodes.ungraded import clear_ungraded_reason
    from skillcull.core.operations.workspace import open_workspace
    from skillcull.plugin.importer.pipeline import import_conversation
    from skillcull.plugin.install.installer import enforce_release

    with open_workspace(home, Path(interval.project)) as workspace:
        with workspace.ledger.begin_write() as db:
            clear_ungraded_reason(db, interval.episode)
            carry_reads_forward(db, interval.conversation)
        enforce_release(workspace)
        path = Path(interval.transcript) if interval.transcript else None
        import_conversation(workspace.ledger, interval.harness, interval.conversation, path)


if __name__ == "__main__":
    _home = Home.locate()
    with log_errors(_home, "Finalising an episode"):
        _start, _interval, _model = json.load(sys.stdin)
        remove_expired_call_notes(_home)
        finalize_episode(_home, EpisodeStart(*_start), EpisodeInterval(*_interval), _model)
        remove_expired_files(_home)
        if _home.membership.exists():
            from skillcull.plugin.team_client.sync import sync_with_team

            sync_with_team(_home)
