"""The output and exit code of `--fail-on`."""

import typer

from skillcull.cli.options import FINDINGS_EXIT_CODE
from skillcull.cli.rendering.console import print_stderr
from skillcull.core.utils.text import to_single_line

_MAX_LISTED_FINDINGS = 5


def exit_on_findings(findings: list[str]) -> None:
    if findings:
        summary = ", ".join(findings[:_MAX_LISTED_FINDINGS])
        if omitted_count := len(findings[_MAX_LISTED_FINDINGS:]):
            summary += f", and {omitted_count:,} more"
        print_stderr(to_single_line(f"--fail-on matched: {summary}."))
        raise typer.Exit(FINDINGS_EXIT_CODE)
