"""Writes Harbor tasks from an episode or from the repository's history."""

import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import typer

from skillcull.cli.rendering.console import print_stderr, print_stdout
from skillcull.cli.workflows.history_mining import HistoryMiner
from skillcull.cli.workflows.history_tasks import list_history_candidates
from skillcull.core.config.settings import load_settings
from skillcull.core.errors import ConfigurationError, ConflictError, NotFoundError
from skillcull.core.ledger.episodes.lookup import load_episodes_by_ids
from skillcull.core.models.episode import Episode
from skillcull.core.operations.workspace import Workspace, open_workspace
from skillcull.core.utils.git import read_head
from skillcull.core.utils.text import format_count, to_single_line
from skillcull.plugin.verification.lookup import find_verifier
from skillcull.sandboxes.agents.factory import create_agent, find_logged_in_clients
from skillcull.sandboxes.errors import EngineError
from skillcull.sandboxes.runners.docker import DockerRunner, find_docker_error
from skillcull.sandboxes.tasks.episode_generator import (
    generate_task_from_episode,
    resolve_episode_trees,
)
from skillcull.sandboxes.tasks.history.candidates import MAX_COMMIT_COUNT, Candidate
from skillcull.sandboxes.tasks.history.environments import (
    detect_toolchain,
    list_recipes,
    list_test_commands,
)
from skillcull.sandboxes.tasks.history.recipe import ImageRecipe, create_image_recipe
from skillcull.sandboxes.tasks.loader import SandboxTask, load_tasks
from skillcull.shadow.canary.subjects.lookup import find_instruction_file, find_skill


class PromptRequest(NamedTuple):
    is_allowed: bool | None
    """Whether the agent may write prompts. None asks the user."""
    client: str | None
    model: str | None


def create_history_tasks(
    skill_name: str | None,
    image: str | None,
    output_directory: Path,
    max_task_count: int,
    request: PromptRequest,
) -> None:
    """Write valid tasks to `output_directory`. Existing ones, which may be edited, are kept."""
    if image is not None:
        create_image_recipe(image)  # Rejects a malformed name before any work.
    if os.path.lexists(output_directory) and not output_directory.is_dir():
        raise ConflictError(f"{output_directory} is not a directory.")
    with open_workspace() as workspace:
        candidates = _require_candidates(workspace, skill_name)
    if error := find_docker_error():
        raise EngineError(
            f"{error} Without Docker, `skillcull canary run SKILL --sandbox local` mines the "
            "history itself."
        )
    print_stderr(f"Looking for tasks in {format_count(len(candidates), 'commit')}.")
    unlogged_count = sum(not candidate.logged_prompt for candidate in candidates)
    complete_text = _find_prompt_writer(request, min(unlogged_count, max_task_count))
    with DockerRunner() as runner, tempfile.TemporaryDirectory() as directory:
        miner = HistoryMiner(workspace.home, runner, "docker", image, complete_text)
        tasks = miner.mine_tasks(candidates, max_task_count, Path(directory))
        for task in tasks:
            assert isinstance(task, SandboxTask)
            if os.path.lexists(destination := output_directory / task.name):
                print_stdout(f"Kept {destination}, which already exists.")
                continue
            output_directory.mkdir(parents=True, exist_ok=True)
            shutil.move(task.directory, destination)
            print_stdout(f"Wrote {destination} (prompt: {task.config.metadata.prompt_source}).")
    if not tasks:
        raise NotFoundError("No commit gave a task; the reason for each is above.")
    arguments = shlex.join([skill_name or "SKILL", "--tasks", str(output_directory)])
    print_stdout(f"Review each instruction.md, then run `skillcull canary run {arguments}`.")


def create_episode_task(episode_id: str, image: str | None, parent: Path) -> Path:
    """Write the task of an episode to a new directory in `parent`, and return it."""
    with open_workspace() as workspace, workspace.ledger.begin_read() as db:
        episodes = list(load_episodes_by_ids(db, [episode_id]).values())
    if not episodes:
        raise NotFoundError(f"There is no episode {episode_id}; see `skillcull episodes`.")
    episode = episodes[0]
    start, end = resolve_episode_trees(episode)
    verifier = find_verifier(load_settings(workspace.home), start.project)
    toolchain = detect_toolchain(end, start.list_changed_paths(end) or list(end.paths))
    if not (commands := list_test_commands(end, toolchain, verifier.verify if verifier else None)):
        raise ConfigurationError(
            "The episode's project has no verify command; set one with `skillcull verify`."
        )
    recipes = list_recipes(start, toolchain, commands[0])
    if image is None and not recipes:
        raise ConfigurationError(
            "The episode's project has no Dockerfile and no known manifest; pass --image."
        )
    directory = parent / "".join(c if c.isalnum() else "-" for c in episode_id)[:64]
    recipe = _select_recipe(episode, commands[0], recipes) if image is None else image
    generate_task_from_episode(episode, commands[0], directory, recipe)
    print_stdout(f"Wrote {directory}.")
    return directory


def _select_recipe(episode: Episode, command: str, recipes: list[ImageRecipe]) -> ImageRecipe:
    """Return the first recipe in which the solution passes, or else the last one."""
    for recipe in recipes[:-1]:
        print_stderr(f"Trying an image from {to_single_line(recipe.origin)}.")
        with DockerRunner() as runner, tempfile.TemporaryDirectory() as parent:
            directory = generate_task_from_episode(episode, command, Path(parent, "task"), recipe)
            [task] = load_tasks(directory)
            if task.has_solution and not runner.find_task_error(task):
                return recipe
    return recipes[-1]


def _require_candidates(workspace: Workspace, skill_name: str | None) -> list[Candidate]:
    repository = Path.cwd()
    if not read_head(repository)[0]:
        raise NotFoundError(f"{repository} is not in a git repository with commits.")
    if not (candidates := list_history_candidates(workspace, "", None, repository)):
        raise NotFoundError(
            f"None of the last {MAX_COMMIT_COUNT} commits is a small change to both source and "
            "test files. In a shallow clone, run `git fetch --unshallow` first."
        )
    if skill_name is None or find_instruction_file(workspace, skill_name):
        return candidates
    skill = find_skill(workspace, skill_name)
    if relevant := list_history_candidates(workspace, skill.name, skill.description, repository):
        return relevant
    raise NotFoundError(
        f"No commit with tests is relevant to {skill.name}. Omit the skill to mine all "
        f"{len(candidates):,}, or let `skillcull canary run` draft cases."
    )


def _find_prompt_writer(request: PromptRequest, prompt_count: int) -> Callable[[str], str] | None:
    """Return the agent's `complete_text`, if the user consents to its cost."""
    if request.is_allowed is False or not prompt_count:
        return None
    can_ask = sys.stdin.isatty() and bool(request.client or find_logged_in_clients())
    if not (request.is_allowed or can_ask):
        return None
    agent = create_agent(command=request.client, model=request.model)
    question = (
        f"Let {agent.name} write up to {format_count(prompt_count, 'prompt')} from the commits' "
        "diffs? That spends usage. Otherwise commit messages are the prompts."
    )
    return agent.complete_text if request.is_allowed or typer.confirm(question) else None
