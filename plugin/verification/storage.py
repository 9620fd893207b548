"""The temporary per-project files of verification: intervals, snapshots and run results."""

import time
from contextlib import suppress
from pathlib import Path

from skillcull.core.config.home import Home
from skillcull.core.utils.hashing import compute_digest

RETENTION_SECONDS = 24 * 3600


def get_project_directory(home: Home, project: Path | str) -> Path:
    return home.snapshots / compute_digest(str(project))


def remove_expired_files(home: Home) -> None:
    cutoff = time.time() - RETENTION_SECONDS
    for path in home.snapshots.glob("*/*"):
        with suppress(FileNotFoundError):  # a concurrent worker removed it
            if path.stat().st_mtime < cutoff:
                path.unlink()
