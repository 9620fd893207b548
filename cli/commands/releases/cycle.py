"""`skillcull cycle`."""

from typing import TYPE_CHECKING, Annotated

import typer

from skillcull.cli.rendering.console import print_stdout

if TYPE_CHECKING:
    from skillcull.core.models.native_listing import NativeListing
    from skillcull.core.operations.workspace import Workspace


def run_lifecycle(
    tests_only: Annotated[bool, typer.Option("--tests-only", hidden=True)] = False,
) -> None:
    """Update live tests, and apply the proposals that the settings allow."""
    from skillcull.cli.workflows.enforcement import enforce_active_release
    from skillcull.core.operations.workspace import open_workspace
    from skillcull.shadow.lifecycle.cycle import run_cycle, update_live_tests_if_due

    with open_workspace() as workspace:
        if tests_only:
            results = update_live_tests_if_due(workspace)
        else:
            results = list(run_cycle(workspace, _load_listings_to_unlist(workspace)))
        for result in results:
            enforce_active_release(workspace, result)
    if not results:
        print_stdout("Nothing needed changing.")


def _load_listings_to_unlist(workspace: "Workspace") -> "list[NativeListing]":
    """Return no listing unless `auto_apply` has `unlist` and every transcript is imported."""
    from skillcull.cli.workflows.history import update_history
    from skillcull.core.config.settings import load_settings
    from skillcull.plugin.harnesses.native_listings import load_native_listings

    is_requested = "unlist" in load_settings(workspace.home).lifecycle.auto_apply
    if is_requested and not update_history(workspace):
        return load_native_listings(workspace.library)
    return []
