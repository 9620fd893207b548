"""Update the offer probabilities of live tests after a new outcome."""

import subprocess
import sys
from pathlib import Path

from skillcull.core.config.home import Home
from skillcull.core.releases.active_release import ActiveRelease


def update_live_tests(home: Home, project: Path) -> None:
    """Run `cycle --tests-only` in a subprocess, if any skill is under test.

    This package must not import `shadow`, whose statistics would also increase its memory use.
    """
    if any(status.p is not None for status in ActiveRelease(home).load_release().statuses):
        command = [sys.executable, "-P", "-m", "skillcull.cli", "cycle", "--tests-only"]
        subprocess.run(command, cwd=project, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
