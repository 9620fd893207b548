"""Locates and removes the cached probes and model-written prompts of history tasks."""

import shutil
from pathlib import Path

from skillcull.core.config.home import Home
from skillcull.core.utils.hashing import compute_digest


def get_history_cache(home: Home, project: Path) -> Path:
    return home.cache / "history" / compute_digest(str(project.expanduser().resolve()))


def remove_history_cache(home: Home, project: Path) -> None:
    if (directory := get_history_cache(home, project)).exists():
        shutil.rmtree(directory)
