"""Downloads the sentence model in a detached process, so that no command waits for it."""

import signal
import subprocess
import sys

from skillcull.core.config.settings import SearchSettings
from skillcull.core.search.retrieval.embedding import fetch_model_files

_TIMEOUT_SECONDS = 600


def start_model_download(settings: SearchSettings) -> "subprocess.Popen[bytes] | None":
    """Return the process, or None if the model is disabled or already on disk."""
    if not settings.meaning or fetch_model_files(settings, download=False):
        return None
    # -P keeps the project's own files off the import path.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


if __name__ == "__main__":
    signal.alarm(_TIMEOUT_SECONDS)
    fetch_model_files(SearchSettings())
