"""`skillcull team`. Requests are built without validation, which is left to the server."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from skillcull.cli import options
from skillcull.cli.rendering.console import print_stdout, require_confirmation
from skillcull.cli.rendering.findings import exit_on_findings
from skillcull.core.config.home import Home
from skillcull.core.errors import ConfigurationError, InvalidInputError
from skillcull.core.utils.text import format_count

if TYPE_CHECKING:
    from skillcull.core.operations.release_changes import DecisionAction
    from skillcull.plugin.team_client.client import TeamClient
    from skillcull.plugin.team_client.messages import TeamMessage, TextResponse

app = typer.Typer(help="Send commands to your team's server.", no_args_is_help=True)


@app.command("sync")
def sync_team(
    history: Annotated[
        bool, typer.Option("--history", help="Also upload episodes from before you joined.")
    ] = False,
    assume_yes: options.YesFlag = False,
) -> None:
    """Download the team's skills and upload your episodes now."""
    from skillcull.cli.workflows.enforcement import enforce_active_release
    from skillcull.core.ledger.database import Ledger
    from skillcull.core.operations.workspace import open_workspace
    from skillcull.plugin.team_client.sync import share_history, sync_with_team

    home = Home.locate()
    if history:
        question = "Send every episode on this machine, from every project, to the team?"
        require_confirmation(question, assume_yes)
        with Ledger(home) as ledger:
            share_history(ledger)
    episodes = format_count(sync_with_team(home), "episode")
    skills = format_count(len(list(home.team_skills.glob("*/*"))), "skill")
    print_stdout(f"Sent {episodes}. You have the team's {skills}.")
    with open_workspace() as workspace:
        enforce_active_release(workspace)


@app.command("leave")
def leave_team(assume_yes: options.YesFlag = False) -> None:
    """Remove the team's skills and your token, and stop uploading."""
    from skillcull.cli.workflows.membership import confirm_and_leave_team

    confirm_and_leave_team(assume_yes)


@app.command("report")
def show_report(
    as_json: options.JsonFlag = False,
    html: options.HtmlOption = None,
    fail_on: options.FailOnOption = None,
    since: options.SinceOption = None,
    model: options.ModelFilterOption = None,
    project: options.ProjectFilterOption = None,
) -> None:
    """Print the team's report as Markdown. Requires the ci role."""
    from skillcull.core.utils.user_files import write_user_file
    from skillcull.plugin.team_client.messages import ReportRequest
    from skillcull.shadow.operations.report_scope import parse_scope

    scope = parse_scope(since, model, project)
    if html and (as_json or (html.exists() and not html.is_file())):
        raise InvalidInputError("--html needs the name of a file, and excludes --json.")
    request = ReportRequest.model_construct(
        format="html" if html else "json" if as_json else "markdown",
        fail_on=fail_on or [],
        **vars(scope),
    )
    response = _send_request("/api/report", request)
    if scope.is_filtered and not response.is_filtered:
        raise ConfigurationError("Upgrade the server to use --since, --model or --project.")
    if html:
        write_user_file(html, response.text.encode())
        print_stdout(f"Wrote {html}.")
    else:
        print_stdout((response.text if as_json else _prefix_commands(response.text)).rstrip())
    exit_on_findings(response.findings)


@app.command("apply")
def apply_proposals(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="Proposal ids in the report.")],
) -> None:
    """Apply proposals from the team's report."""
    from skillcull.plugin.team_client.messages import ApplyRequest

    print_stdout(_send_request("/api/apply", ApplyRequest.model_construct(ids=ids)).text)


@app.command("history")
def show_history() -> None:
    """List the team's releases, newest first."""
    with _require_client() as client:
        print_stdout(client.send_command("/api/history").text)


@app.command("rollback")
def roll_back_release(to: options.ReleaseOption = None) -> None:
    """Roll the team back to an earlier release."""
    from skillcull.plugin.team_client.messages import RollbackRequest

    print_stdout(_send_request("/api/rollback", RollbackRequest.model_construct(to=to)).text)


@app.command("pin")
def pin_skill(name: options.SkillArgument, remove: options.UnpinFlag = False) -> None:
    """Pin a skill for the team."""
    _send_decision("unpin" if remove else "pin", name)


@app.command("block")
def block_skill(name: options.SkillArgument, reason: options.ReasonOption = "") -> None:
    """Block a skill for the team."""
    _send_decision("block", name, reason)


@app.command("retire")
def retire_skill(name: options.SkillArgument, reason: options.ReasonOption = "") -> None:
    """Retire a skill for the team."""
    _send_decision("retire", name, reason)


@app.command("unlist")
def unlist_skill(name: options.SkillArgument) -> None:
    """Unlist a skill for the team."""
    _send_decision("unlist", name)


@app.command("restore")
def restore_skill(name: options.SkillArgument) -> None:
    """Restore a skill for the team."""
    _send_decision("restore", name)


@app.command("export")
def export_episodes() -> None:
    """Print all members' episodes, with their task text, as JSON Lines."""
    with _require_client() as client, client.stream_request("/api/export") as response:
        for line in response.iter_lines():
            print_stdout(line)


def _require_client() -> "TeamClient":
    from skillcull.plugin.team_client.client import create_team_client

    if client := create_team_client(Home.locate()):
        return client
    raise ConfigurationError(
        "Run `skillcull install --server URL` first, or set SKILLCULL_SERVER and SKILLCULL_TOKEN."
    )


def _send_decision(action: "DecisionAction", skill_name: str, reason: str = "") -> None:
    from skillcull.plugin.team_client.messages import DecisionRequest

    request = DecisionRequest.model_construct(action=action, skill=skill_name, reason=reason)
    print_stdout(_send_request("/api/decide", request).text)


def _send_request(path: str, request: "TeamMessage") -> "TextResponse":
    from skillcull.plugin.team_client.client import TeamServerError

    with _require_client() as client:
        try:
            return client.send_command(path, request)
        except TeamServerError as error:
            raise TeamServerError(_prefix_commands(str(error))) from None


def _prefix_commands(text: str) -> str:
    """Replace the commands that the server's `text` suggests by their `skillcull team` forms."""
    return re.sub(
        r"`skillcull (?=apply|block|history|report|restore|retire|rollback|unlist)",
        "`skillcull team ",
        text,
    )
