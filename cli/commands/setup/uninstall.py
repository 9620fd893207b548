"""`skillcull uninstall`."""

import shutil

import typer

from skillcull.cli.commands.setup.harnesses import (
    HarnessesArgument,
    confirm_and_apply_plans,
    resolve_harness_names,
)
from skillcull.cli.options import YesFlag
from skillcull.cli.rendering.console import print_stdout
from skillcull.core.config.home import Home
from skillcull.plugin.harnesses.registry import HARNESS_TITLES


def uninstall_integrations(names: HarnessesArgument = None, assume_yes: YesFlag = False) -> None:
    """Revert the changes that `install` made. The ledger is kept."""
    from skillcull.plugin.agent_config.receipts import load_receipt
    from skillcull.plugin.install.installer import plan_uninstall

    home = Home.locate()
    requested = resolve_harness_names(names) or HARNESS_TITLES
    harnesses = [name for name in requested if load_receipt(home, name)]
    uninstalled = confirm_and_apply_plans(
        home, harnesses, lambda name: plan_uninstall(home, name), assume_yes
    )
    titles = ", ".join(HARNESS_TITLES[name] for name in uninstalled)
    print_stdout(f"Uninstalled from {titles or 'nothing'}.")
    receipts = filter(None, (load_receipt(home, name) for name in HARNESS_TITLES))
    is_still_installed = any(receipt.connected for receipt in receipts)
    images_removed = True
    if not (names and is_still_installed):  # snapshots and task images hold the user's source
        from skillcull.cli.workflows.task_images import remove_images

        shutil.rmtree(home.snapshots, ignore_errors=True)
        images_removed = remove_images(home)
    if home.membership.exists() and not is_still_installed:
        from skillcull.cli.workflows.membership import confirm_and_leave_team

        confirm_and_leave_team(assume_yes)
    raise typer.Exit(0 if uninstalled == harnesses and images_removed else 1)
