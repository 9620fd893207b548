"""`skillcull list`."""

import json
from typing import Annotated, Literal

import typer

from skillcull.cli import options
from skillcull.cli.rendering.console import print_stdout

SortKey = Literal["unused", "listing_tokens", "read_tokens", "reads", "last_read", "name"]


def list_skills(
    sort_key: Annotated[
        SortKey,
        typer.Option(
            "--sort",
            metavar="KEY",
            help="`unused` (fewest reads first, then largest listing), `name`, or in descending "
            "order `listing_tokens`, `read_tokens`, `reads` or `last_read`.",
        ),
    ] = "unused",
    reverse: Annotated[bool, typer.Option("--reverse", help="Reverse the order.")] = False,
    since: options.SinceOption = None,
    model: options.ModelFilterOption = None,
    project: options.ProjectFilterOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """List your skills, with each one's token cost and use."""
    from skillcull.cli.rendering.skill_list import format_skill_list
    from skillcull.cli.workflows.history import update_history
    from skillcull.core.operations.workspace import open_workspace
    from skillcull.plugin.harnesses.native_listings import load_native_listings
    from skillcull.shadow.operations.report_scope import parse_scope
    from skillcull.shadow.operations.skill_list import build_skill_list

    scope = parse_scope(since, model, project)
    with open_workspace() as workspace:
        unimported_count = update_history(workspace, may_prompt=not as_json)
        listings = load_native_listings(workspace.library)
        skill_list = build_skill_list(workspace, scope, listings, sort_key)
    if reverse:
        skill_list.items.reverse()
    if as_json:
        items = [item.model_dump(mode="json") for item in skill_list.items]
        print_stdout(json.dumps(items, indent=2))
    else:
        print_stdout("\n".join(format_skill_list(skill_list, unimported_count)))
