"""`skillcull install`."""

import json
import os
from typing import Annotated

import typer

from skillcull.cli.commands.setup.harnesses import (
    HarnessesArgument,
    confirm_and_apply_plans,
    resolve_harness_names,
)
from skillcull.cli.options import YesFlag
from skillcull.cli.rendering.console import print_stderr, print_stdout
from skillcull.core.config.home import Home
from skillcull.core.errors import ConfigurationError
from skillcull.plugin.harnesses.registry import HARNESS_TITLES, load_settings_adapter


def install_integrations(
    names: HarnessesArgument = None,
    take_over: Annotated[
        bool | None,
        typer.Option(
            "--take-over/--native",
            help="Replace the agent's own skill listing by a slate for each prompt, or keep it.",
        ),
    ] = None,
    server_url: Annotated[
        str | None,
        typer.Option(
            "--server", metavar="URL", help="Join a team, with the token in SKILLCULL_TOKEN."
        ),
    ] = None,
    print_only: Annotated[
        bool, typer.Option("--print", help="Print the configuration for any other MCP client.")
    ] = False,
    assume_yes: YesFlag = False,
) -> None:
    """Set up the server and hooks in your coding agents."""
    from skillcull.core.ledger.engines import DATABASE_URL_VARIABLE
    from skillcull.core.operations.workspace import open_workspace
    from skillcull.plugin.agent_config.launch import LaunchConfig
    from skillcull.plugin.agent_config.receipts import load_receipt
    from skillcull.plugin.install import installer

    # Agents would not inherit the variable, and would write to a different ledger.
    if os.environ.get(DATABASE_URL_VARIABLE):
        raise ConfigurationError(
            f"Unset {DATABASE_URL_VARIABLE}, and put it in the settings as ledger.url."
        )
    harnesses = resolve_harness_names(names) or installer.detect_harnesses()
    if server_url:
        from skillcull.cli.workflows.membership import confirm_and_join_team

        confirm_and_join_team(server_url, assume_yes)
    if print_only or not harnesses:
        if not print_only:
            print_stderr("No coding agent was found. Use this configuration in any MCP client:")
        server_entry = LaunchConfig.from_environment(Home.locate(), "").server_entry
        print(json.dumps({"mcpServers": {"skillcull": server_entry}}, indent=2))
        return
    with open_workspace() as workspace:

        def create_plan(harness: str) -> installer.InstallPlan:
            receipt = load_receipt(workspace.home, harness)
            previous_take_over = bool(receipt and receipt.take_over)
            return installer.plan_install(
                workspace, harness, previous_take_over if take_over is None else take_over
            )

        installed = confirm_and_apply_plans(workspace.home, harnesses, create_plan, assume_yes)
        for harness in installed:
            adapter = load_settings_adapter(harness)
            notes = [*adapter.find_problems(), *([adapter.TAKE_OVER_NOTE] if take_over else [])]
            for note in notes:
                print_stdout(f"{HARNESS_TITLES[harness]}: {note}")
        for message in installer.describe_listed_skills(workspace):
            print_stderr(message)
    if installed:
        print_stdout(
            "Restart your agents. To record outcomes, run `skillcull verify COMMAND` in a project."
        )
    raise typer.Exit(0 if installed == harnesses else 1)
