"""Update the git repositories that a team server loads skills from."""

import logging
import os
import subprocess
from pathlib import Path

from skillcull.core.errors import ExternalServiceError
from skillcull.core.redaction.redactor import redact

logger = logging.getLogger(__name__)

_PULL_TIMEOUT_SECONDS = 300


def pull_repository(directory: Path) -> None:
    """Fast-forward `directory`, so that no local change is lost.

    Raises:
        ExternalServiceError: `git pull` failed.
    """
    logger.debug("Pulling %s.", directory)
    result = subprocess.run(
        ["git", "-C", directory, "pull", "--ff-only", "--quiet"],
        env=os.environ | {"GIT_TERMINAL_PROMPT": "0"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=_PULL_TIMEOUT_SECONDS,
    )
    if result.returncode:
        cause = redact(" ".join(os.fsdecode(result.stderr).split()))
        raise ExternalServiceError(f"git pull failed in {directory}: {cause}")
