"""Generate a Harbor task from a logged episode."""

from pathlib import Path

from skillcull.core.errors import InvalidInputError
from skillcull.core.models.episode import Episode
from skillcull.sandboxes.tasks.history.git_tree import GitTree
from skillcull.sandboxes.tasks.history.prompts import TaskPrompt
from skillcull.sandboxes.tasks.history.recipe import ImageRecipe, create_image_recipe
from skillcull.sandboxes.tasks.history.task_writer import write_task
from skillcull.sandboxes.tasks.history.verifier import VerifierSpec


def generate_task_from_episode(
    episode: Episode, verify_command: str, output_directory: Path, image: str | ImageRecipe
) -> Path:
    """Write a task that reproduces `episode`, and return `output_directory`.

    On failure, `output_directory` is not left behind.

    Args:
        episode: An episode with a prompt, a project and a start commit.
        verify_command: A shell command that exits with 0 if the task is solved.
        output_directory: The task directory to create.
        image: The task's image, or the name of its base image.

    Raises:
        InvalidInputError: An argument is incomplete or malformed.
        NotFoundError: The repository or a commit does not exist.
        ConflictError: `output_directory` exists.
        ExternalServiceError: git cannot export a commit.
    """
    if not (episode.task and episode.task.strip()):
        raise InvalidInputError(f"Episode {episode.id} has no prompt.")
    if not verify_command.strip():
        raise InvalidInputError("A task needs a verify command.")
    recipe = create_image_recipe(image) if isinstance(image, str) else image
    start, end = resolve_episode_trees(episode)
    prompt = TaskPrompt(episode.task.strip(), "logged")
    return write_task(start, end, prompt, VerifierSpec(verify_command), recipe, output_directory)


def resolve_episode_trees(episode: Episode) -> tuple[GitTree, GitTree]:
    """Return the trees at the start and the end of `episode`. They may be the same."""
    if not (episode.project and episode.commit):
        raise InvalidInputError(f"Episode {episode.id} does not record its project and its commit.")
    project = Path(episode.project)
    start = GitTree.from_revision(project, episode.commit)
    return start, GitTree.from_revision(project, episode.end_commit or start.commit)
