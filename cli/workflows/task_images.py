"""Removes the Docker images of sandbox tasks."""

from pathlib import Path

from skillcull.cli.rendering.console import print_stderr, print_stdout
from skillcull.cli.workflows.history_cache import remove_history_cache
from skillcull.core.config.home import Home
from skillcull.core.utils.text import format_count, to_single_line
from skillcull.sandboxes.backends.docker.cleanup import remove_task_images


def remove_images(home: Home, project: Path | None = None) -> bool:
    """Remove the images that may hold the source of `project`. Return True if none failed."""
    if project:  # Model-written prompts describe that source too.
        remove_history_cache(home, project)
    removal = remove_task_images(home, project)
    if removal.image_count:
        print_stdout(f"Removed {format_count(removal.image_count, 'task image')}.")
    for error in removal.errors:
        print_stderr(to_single_line(error))
    return not removal.errors
