"""`skillcull report`."""

import sys
from typing import Annotated

import typer

from skillcull.cli import options
from skillcull.cli.rendering.console import print_stderr, print_stdout
from skillcull.cli.rendering.findings import exit_on_findings
from skillcull.core.errors import InvalidInputError


def show_report(
    show_all: Annotated[
        bool, typer.Option("--all", help="Add every name, reason and figure.")
    ] = False,
    since: options.SinceOption = None,
    model: options.ModelFilterOption = None,
    project: options.ProjectFilterOption = None,
    assume_yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Read your agents' transcripts without asking.")
    ] = False,
    as_json: options.JsonFlag = False,
    as_markdown: Annotated[
        bool, typer.Option("--markdown", help="Print Markdown for a pull request.")
    ] = False,
    html: options.HtmlOption = None,
    fail_on: options.FailOnOption = None,
    policy: options.PolicyOption = None,
    pre_retire: options.PreRetireFlag = False,
) -> None:
    """Show what your skills cost, and what can go. It changes nothing for agents."""
    from skillcull.cli.workflows.history import update_history
    from skillcull.core.operations.workspace import open_workspace
    from skillcull.plugin.harnesses.native_listings import load_native_listings
    from skillcull.shadow.operations.report import ReportFormat, generate_report
    from skillcull.shadow.operations.report_scope import parse_scope
    from skillcull.shadow.report.renderers.summary import describe_empty_scope

    scope = parse_scope(since, model, project)
    if as_json and as_markdown:
        raise InvalidInputError("Pass either --json or --markdown.")
    if html and html.exists() and not html.is_file():
        raise InvalidInputError(f"--html needs the name of a file, and {html} is not a file.")
    formats: list[ReportFormat] = ["json"] if as_json else ["markdown"] if as_markdown else []
    if html:
        formats.append("html")
    is_machine_readable = as_json or as_markdown
    with open_workspace() as workspace:
        if sys.stdout.isatty():  # a later report finds more duplicates; CI makes no request
            from skillcull.core.config.settings import load_settings
            from skillcull.core.library.workers.model_download import start_model_download

            start_model_download(load_settings(workspace.home).search)
        unimported_count = update_history(workspace, not is_machine_readable, assume_yes)
        report, documents, findings = generate_report(
            workspace,
            formats,
            fail_on or (),
            policy,
            pre_retire,
            scope=scope,
            listings=load_native_listings(workspace.library),
            unimported_count=unimported_count,
        )
    if formats and (message := describe_empty_scope(report)):
        print_stderr(message)
    if html:
        from skillcull.core.utils.user_files import write_user_file

        write_user_file(html, documents["html"].encode())
        (print_stderr if is_machine_readable else print_stdout)(f"Wrote {html}.")
    if as_json:
        print(documents["json"])
    elif as_markdown:
        sys.stdout.buffer.write(documents["markdown"].encode())  # UTF-8 in every locale
    elif not html:
        from skillcull.cli.rendering.report import print_report

        print_report(report, show_all, report.alerts)
    exit_on_findings(findings)
