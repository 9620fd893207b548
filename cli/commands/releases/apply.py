"""`skillcull apply`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from skillcull.cli.options import PolicyOption, PreRetireFlag, YesFlag
from skillcull.cli.rendering.console import print_stderr, print_stdout, require_confirmation
from skillcull.core.utils.text import to_single_line

if TYPE_CHECKING:
    from skillcull.core.ledger.releases.publication import PublishResult
    from skillcull.shadow.lifecycle.apply import ProposalSelection


def apply_proposals(
    ids: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ID]...",
            help="Proposal ids, or an action such as `unlist`. Default: all except live tests.",
        ),
    ] = None,
    policy: PolicyOption = None,
    pre_retire: PreRetireFlag = False,
    assume_yes: YesFlag = False,
) -> None:
    """Apply proposals from the report, as a new release."""
    from skillcull.cli.workflows.enforcement import enforce_active_release
    from skillcull.cli.workflows.history import update_history
    from skillcull.core.operations.workspace import open_workspace
    from skillcull.plugin.harnesses.native_listings import load_native_listings
    from skillcull.shadow.operations.apply import publish_proposals

    with open_workspace() as workspace:
        selection = publish_proposals(
            workspace,
            ids or [],
            policy,
            pre_retire,
            confirm=partial(_confirm_selection, assume_yes=assume_yes),
            on_published=_print_release,
            is_history_complete=not update_history(workspace),
            listings=load_native_listings(workspace.library),
        )
        enforce_active_release(workspace)
    raise typer.Exit(1 if selection.has_outdated else 0)


def _confirm_selection(selection: "ProposalSelection", assume_yes: bool) -> None:
    from skillcull.cli.rendering.proposals import print_proposals

    for note in selection.notes:
        print_stderr(to_single_line(note))
    print_proposals(selection.proposals)
    if selection.proposals:
        require_confirmation("Publish this?", assume_yes)
    else:
        print_stdout("There is nothing to apply.")


def _print_release(result: "PublishResult") -> None:
    release, _ = result
    print_stdout(f"Published release {release.number}. `skillcull rollback` undoes it.")
