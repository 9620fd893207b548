"""`skillcull retire`."""

from skillcull.cli.options import ReasonOption, SkillsArgument


def retire_skills(names: SkillsArgument, reason: ReasonOption = "") -> None:
    """Stop agents from listing, finding or reading skills. Their files are kept."""
    from skillcull.cli.workflows.enforcement import enforce_active_release
    from skillcull.core.operations import governance
    from skillcull.core.operations.workspace import open_workspace

    with open_workspace() as workspace:
        enforce_active_release(workspace, governance.retire_skills(workspace, names, reason))
