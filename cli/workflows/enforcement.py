"""Applies the active release to this machine's skill files and agent settings."""

from skillcull.cli.rendering.console import print_stderr, print_stdout
from skillcull.core.ledger.releases.publication import PublishResult, format_publish_result
from skillcull.core.operations.release_changes import DecisionAction, publish_decision
from skillcull.core.operations.skill_files import sync_skill_files
from skillcull.core.operations.workspace import Workspace, open_workspace
from skillcull.core.utils.text import to_single_line


def enforce_active_release(workspace: Workspace, result: PublishResult | None = None) -> None:
    """Print `result`, if any, and update the harnesses' settings, which control native skills."""
    from skillcull.plugin.install.installer import enforce_release

    sync_skill_files(workspace.ledger)
    workspace.library.refresh()
    if result:
        print_stdout(format_publish_result(result))
        if workspace.home.membership.exists():
            print_stdout("That is for this machine alone. Use `skillcull team` for your team.")
    for problem in enforce_release(workspace):
        print_stderr(to_single_line(problem))


def publish_and_enforce(action: DecisionAction, skill_name: str, reason: str = "") -> None:
    with open_workspace() as workspace:
        enforce_active_release(workspace, publish_decision(workspace, action, skill_name, reason))


def update_live_tests(workspace: Workspace) -> None:
    """Update the live tests after new outcomes, and enforce each resulting release."""
    from skillcull.shadow.lifecycle.cycle import update_live_tests_if_due

    for result in update_live_tests_if_due(workspace):
        enforce_active_release(workspace, result)
