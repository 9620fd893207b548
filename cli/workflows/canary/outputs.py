"""Write a canary's result in the requested formats, and derive the exit code."""

import json
import sys
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import typer
from pydantic import BaseModel

from skillcull.cli import options
from skillcull.cli.rendering.canary import print_summary
from skillcull.cli.rendering.console import print_stderr
from skillcull.core.errors import ExternalServiceError, InvalidInputError
from skillcull.core.utils.text import to_single_line
from skillcull.core.utils.user_files import write_user_file
from skillcull.shadow.canary.library.summary import LibrarySummary
from skillcull.shadow.canary.renderers.summary import CanarySummary, SummaryView, list_verdicts


@dataclass(frozen=True, kw_only=True)
class CanaryOutputs:
    as_json: bool = False
    as_markdown: bool = False
    junit: Path | None = None
    html: Path | None = None
    fail_on: Collection[str] = ()

    def __post_init__(self) -> None:
        """Reject bad options before any run is paid for."""
        if self.as_json and self.as_markdown:
            raise InvalidInputError("Pass either --json or --markdown.")
        for flag, path in (("--junit", self.junit), ("--html", self.html)):
            if path and path.exists() and not path.is_file():
                raise InvalidInputError(f"{flag} needs a file's name, and {path} is not a file.")

    def write_summary(self, summary: CanarySummary, trajectory_directory: Path) -> None:
        header = {"skill": summary.plan.subject.name, "trajectories": str(trajectory_directory)}
        self._print_result(summary, header, summary.result)
        if self.junit:
            from skillcull.shadow.canary.renderers.junit import render_junit

            has_failed = bool(list_verdicts(summary.result) & set(self.fail_on or ["hurts"]))
            write_user_file(self.junit, render_junit(summary, has_failed))
        if self.html:
            from skillcull.shadow.canary.renderers.html import render_html

            write_user_file(self.html, render_html(summary).encode())
            print_stderr(f"Wrote {self.html}.")

    def write_library_summary(self, summary: LibrarySummary, trajectory_directory: Path) -> None:
        self._print_result(summary, {"trajectories": str(trajectory_directory)}, summary.result)
        if self.junit:
            from skillcull.shadow.canary.library.junit import render_library_junit

            write_user_file(self.junit, render_library_junit(summary, self.fail_on or ["hurts"]))

    def exit_on_failure(self, summary: CanarySummary) -> None:
        result = summary.result
        raise_if_incomplete(result.broken, result.paused)
        self._apply_fail_on(list_verdicts(result), result.stop_reason == "faults")

    def exit_on_library_failure(self, summary: LibrarySummary) -> None:
        result = summary.result
        raise_if_incomplete(result.broken, result.paused)
        verdicts = list_verdicts(result.library).union(*map(list_verdicts, summary.tested_skills))
        self._apply_fail_on(verdicts, result.stop_reason == "faults")

    def _apply_fail_on(self, verdicts: set[str], has_too_many_faults: bool) -> None:
        if verdicts.intersection(self.fail_on):
            raise typer.Exit(options.FINDINGS_EXIT_CODE)
        if has_too_many_faults and self.fail_on and "undecided" in verdicts:
            raise ExternalServiceError("Too many runs could not be graded to apply --fail-on.")

    def _print_result(
        self, summary: SummaryView, header: dict[str, str], result: BaseModel
    ) -> None:
        if self.as_json:
            print(json.dumps(header | result.model_dump(mode="json"), indent=2))
        elif self.as_markdown:
            from skillcull.shadow.canary.renderers.markdown import render_markdown

            sys.stdout.buffer.write(render_markdown(summary).encode())  # UTF-8 in every locale
            sys.stdout.flush()
        else:
            print_summary(summary)


def raise_if_incomplete(broken: str | None, paused: str | None) -> None:
    if paused:
        print_stderr("Paused at the agent's usage limit. The same command resumes.")
        raise typer.Exit(options.PAUSED_EXIT_CODE)
    if broken:
        raise ExternalServiceError(to_single_line(f"The set-up is broken: {broken.rstrip('.')}."))
