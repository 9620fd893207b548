"""`skillcull unlist`."""

from skillcull.cli.options import SkillsArgument


def unlist_skills(names: SkillsArgument) -> None:
    """Remove skills from agents' listings. They stay reachable by name and by search."""
    from skillcull.cli.workflows.enforcement import enforce_active_release
    from skillcull.core.operations import governance
    from skillcull.core.operations.workspace import open_workspace

    with open_workspace() as workspace:
        enforce_active_release(workspace, governance.unlist_skills(workspace, names))
