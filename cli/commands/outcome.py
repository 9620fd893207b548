"""`skillcull outcome`."""

import os
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skillcull.cli.rendering.console import print_stdout
from skillcull.core.errors import InvalidInputError
from skillcull.core.models.enums import FailureCategory

if TYPE_CHECKING:
    from skillcull.core.operations.outcome_submission import OutcomeSubmission
    from skillcull.core.operations.workspace import Workspace
    from skillcull.plugin.team_client.client import TeamClient


def record_outcome(
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[EPISODE]", help="The episode's id.")
    ] = None,
    last: Annotated[bool, typer.Option("--last", help="This project's latest episode.")] = False,
    revision: Annotated[
        str | None, typer.Option("--commit", help="The episodes that led to a commit.")
    ] = None,
    branch: Annotated[str | None, typer.Option(help="A branch's unverified episodes.")] = None,
    reward: Annotated[float | None, typer.Option(help="From 0 (failed) to 1 (passed).")] = None,
    junit: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH",
            help="A JUnit XML file, directory or glob. The reward is 1 if no test failed. "
            "Repeatable.",
        ),
    ] = None,
    failure: Annotated[FailureCategory | None, typer.Option(help="The failure category.")] = None,
) -> None:
    """Record a verified outcome, locally or on your team's server."""
    from skillcull.core.config.harness_paths import find_project_root
    from skillcull.core.ledger.episodes.storage import find_latest_episode_id
    from skillcull.core.models.commit import GitCommit
    from skillcull.core.operations import outcomes
    from skillcull.core.operations.outcome_submission import OutcomeSubmission
    from skillcull.core.operations.workspace import open_workspace
    from skillcull.plugin.team_client.client import create_team_client

    # A shell expands `--junit reports/*` to one option value and further arguments.
    expanded_paths = [value for value in arguments or () if junit and os.path.exists(value)]
    episode_ids = [value for value in arguments or () if value not in expanded_paths]
    if len(episode_ids) + sum(map(bool, (last, revision, branch))) != 1:
        raise InvalidInputError("Pass exactly one of an episode id, --last, --commit and --branch.")
    episode_ids = [episode_id for episode_id in episode_ids if episode_id]
    reward, note = _resolve_reward(reward, [*(junit or ()), *expanded_paths])
    project = find_project_root(Path.cwd())
    commit = GitCommit.from_revision(project, revision) if revision else None
    with (
        open_workspace() as workspace,
        create_team_client(workspace.home) or nullcontext() as client,
    ):
        with workspace.ledger.begin_read() as db:
            if not (commit or episode_ids):
                if client and not workspace.home.membership.exists():
                    raise InvalidInputError("For a team server, pass --commit or an episode id.")
                if branch:
                    episode_ids = outcomes.find_branch_episodes(db, project, branch)
                elif last and junit:
                    episode_ids = outcomes.find_last_tested_episode(db, project)
                else:
                    episode_ids = outcomes.find_latest_episode(db, project)
            is_local = bool(episode_ids and find_latest_episode_id(db, "id", episode_ids[0]))
        submission = OutcomeSubmission(episode_ids, commit, reward, failure, note)
        if client and not is_local:
            _submit_to_team(workspace, client, submission)
        else:
            _submit_locally(workspace, submission, has_team=client is not None)


def _resolve_reward(reward: float | None, junit_paths: list[str]) -> tuple[float, str | None]:
    """Return the reward from `--reward` or `--junit`, and a note on the test results."""
    from skillcull.core.operations.junit import read_junit_reward

    if junit_paths and reward is None:
        return read_junit_reward(junit_paths)
    if junit_paths or reward is None:
        raise InvalidInputError("Pass either --reward or --junit.")
    if not 0 <= reward <= 1:
        raise InvalidInputError(f"--reward must be a number from 0 to 1, not {reward:g}.")
    return reward, None


def _submit_to_team(
    workspace: "Workspace", client: "TeamClient", submission: "OutcomeSubmission"
) -> None:
    from skillcull.plugin.team_client.messages import OutcomeRequest
    from skillcull.plugin.team_client.sync import sync_with_team

    if workspace.home.membership.exists():
        sync_with_team(workspace.home)
    episode_ids, commit, reward, failure, note = submission
    request = OutcomeRequest.model_construct(  # the server validates it
        episodes=episode_ids, commit=commit, reward=reward, failure=failure, note=note
    )
    print_stdout(client.send_command("/api/outcomes", request).text)


def _submit_locally(
    workspace: "Workspace", submission: "OutcomeSubmission", has_team: bool
) -> None:
    from skillcull.cli.workflows.enforcement import enforce_active_release, update_live_tests
    from skillcull.core.operations.outcome_submission import submit_outcome

    def print_confirmation(message: str) -> None:
        print_stdout(message)
        if has_team:
            print_stdout("It will be uploaded as a claim, unless you have the ci role.")

    submit_outcome(
        workspace.ledger,
        submission,
        open_workspace=lambda: nullcontext(workspace),
        on_recorded=print_confirmation,
        on_blocked=partial(enforce_active_release, workspace),
    )
    update_live_tests(workspace)
