"""Finds the tasks for a skill in a repository's commits and logged episodes."""

import atexit
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from skillcull.cli.rendering.console import print_stderr
from skillcull.core.ledger.queries.project_episodes import load_project_episodes
from skillcull.core.operations.workspace import Workspace
from skillcull.core.utils.git import run_git
from skillcull.core.utils.text import format_count
from skillcull.plugin.verification.lookup import has_verifier
from skillcull.sandboxes.tasks.history.candidates import (
    MAX_EPISODE_COUNT,
    Candidate,
    list_candidates,
)
from skillcull.sandboxes.tasks.history.relevance import select_relevant

if TYPE_CHECKING:
    from skillcull.sandboxes.cases.case import CanaryTask
    from skillcull.sandboxes.runners.protocol import SandboxKind, TaskRunner

MAX_TASK_COUNT = 10


def list_history_candidates(
    workspace: Workspace, name: str, description: str | None, repository: Path
) -> list[Candidate]:
    """Return the changes that may be tasks. With no `description`, all are relevant."""
    if not (root := run_git(repository, "rev-parse", "--show-toplevel")):
        return []
    project = Path(root.removesuffix("\n"))
    # A subdirectory is the project if episodes or a verify command were recorded for it.
    with workspace.ledger.begin_read() as db:
        episodes = load_project_episodes(db, repository, MAX_EPISODE_COUNT)
        if episodes or has_verifier(workspace.home, repository):
            project = repository.resolve()
        else:
            episodes = load_project_episodes(db, project, MAX_EPISODE_COUNT)
    candidates = list_candidates(project, episodes)
    return candidates if description is None else select_relevant(candidates, name, description)


def count_history_candidates(
    workspace: Workspace, name: str, description: str | None, repository: Path
) -> int:
    """Return an upper bound on the number of tasks. Needs no sandbox and no agent."""
    candidates = list_history_candidates(workspace, name, description, repository)
    return min(len(candidates), MAX_TASK_COUNT)


def find_history_tasks(
    workspace: Workspace,
    name: str,
    description: str | None,
    repository: Path,
    runner: "TaskRunner",
    sandbox_kind: "SandboxKind",
    image: str | None,
    complete_text: Callable[[str], str] | None,
    max_task_count: int = MAX_TASK_COUNT,
) -> "list[CanaryTask]":
    """Return valid tasks, the same ones on a rerun. Their files last until the process exits.

    Args:
        description: The skill's description. With None, every change is relevant.
        image: An image in which the tests run, instead of one built from the project's files.
        complete_text: Writes the prompts that were not logged. With None, commit messages serve.
    """
    from skillcull.cli.workflows.history_mining import HistoryMiner

    if not (candidates := list_history_candidates(workspace, name, description, repository)):
        return []
    print_stderr(f"Looking for tasks in {format_count(len(candidates), 'commit')}.")
    directory = Path(tempfile.mkdtemp(prefix="skillcull-history-"))
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    miner = HistoryMiner(workspace.home, runner, sandbox_kind, image, complete_text)
    return miner.mine_tasks(candidates, max_task_count, directory)
