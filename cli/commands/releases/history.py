"""`skillcull history`."""

from skillcull.cli.options import JsonFlag
from skillcull.cli.rendering.console import print_stdout


def show_history(as_json: JsonFlag = False) -> None:
    """List the releases, newest first."""
    from skillcull.core.operations.release_changes import render_release_history
    from skillcull.core.operations.workspace import open_workspace

    with open_workspace() as workspace:
        text = render_release_history(workspace.ledger, as_json)
    if as_json:
        print(text)
    else:
        print_stdout(text)
