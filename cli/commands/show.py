"""`skillcull show`."""

from skillcull.cli.options import JsonFlag, SkillArgument
from skillcull.cli.rendering.console import print_stdout


def show_skill(name: SkillArgument, as_json: JsonFlag = False) -> None:
    """Show a skill's source, cost, use, evidence and versions."""
    from skillcull.cli.rendering.skill_details import format_skill_details
    from skillcull.cli.workflows.history import update_history
    from skillcull.core.operations.workspace import open_workspace
    from skillcull.plugin.harnesses.native_listings import load_native_listings
    from skillcull.shadow.operations.skill_details import build_skill_details

    with open_workspace() as workspace:
        unimported_count = update_history(workspace, may_prompt=not as_json)
        listings = load_native_listings(workspace.library)
        details = build_skill_details(workspace, name, listings, unimported_count)
    if as_json:
        print_stdout(details.model_dump_json(indent=2, ensure_ascii=True))
    else:
        print_stdout("\n".join(format_skill_details(details)))
