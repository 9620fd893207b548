"""`skillcull rollback`."""

from skillcull.cli.options import ReleaseOption


def roll_back_release(to: ReleaseOption = None) -> None:
    """Roll back to an earlier release."""
    from skillcull.cli.workflows.enforcement import enforce_active_release
    from skillcull.core.operations.release_changes import publish_rollback
    from skillcull.core.operations.workspace import open_workspace

    with open_workspace() as workspace:
        enforce_active_release(workspace, publish_rollback(workspace, to))
