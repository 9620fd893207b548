"""`skillcull doctor`."""

from pathlib import Path

import typer

from skillcull.cli.rendering.console import print_stdout
from skillcull.core.config.home import Home


def run_diagnostics() -> None:
    """Check the installation, and suggest a fix for each fault."""
    from skillcull.plugin.install.doctor import run_checks

    is_healthy = True
    for finding in run_checks(Home.locate(), Path.cwd()):
        print_stdout(f"{finding.level:<6}{finding.subject}: {finding.message}")
        is_healthy &= finding.level != "fault"
    raise typer.Exit(0 if is_healthy else 1)
