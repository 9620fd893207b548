"""The agent argument and the confirmation step that `install` and `uninstall` share."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from skillcull.cli.rendering.console import print_stderr, print_stdout, require_confirmation
from skillcull.core.config.home import Home
from skillcull.core.errors import InvalidInputError, SkillcullError
from skillcull.plugin.harnesses.registry import HARNESS_TITLES

if TYPE_CHECKING:
    from skillcull.plugin.agent_config.receipts import SettingsEdit
    from skillcull.plugin.install.installer import InstallPlan

_HARNESS_LIST = ", ".join(HARNESS_TITLES)

HarnessesArgument = Annotated[
    list[str] | None,
    typer.Argument(metavar="[AGENT]...", help=f"Any of {_HARNESS_LIST}. Default: all found."),
]


def resolve_harness_names(names: list[str] | None) -> list[str]:
    """Return the distinct full names. Short forms such as `claude` and `gemini` are accepted."""
    full_names = {name.partition("-")[0]: name for name in HARNESS_TITLES}
    full_names |= {name: name for name in HARNESS_TITLES}
    if unknown := [name for name in names or () if name not in full_names]:
        raise InvalidInputError(f"{unknown[0]} is not one of {_HARNESS_LIST}. Try --print.")
    return list(dict.fromkeys(full_names[name] for name in names or ()))


def confirm_and_apply_plans(
    home: Home, harnesses: list[str], create_plan: Callable[[str], "InstallPlan"], assume_yes: bool
) -> list[str]:
    """Print each harness's plan, confirm, apply, and return the harnesses that succeeded."""
    from skillcull.plugin.install.installer import create_install_lock

    plans = []
    for harness in harnesses:
        try:
            plans.append(create_plan(harness))
        except (SkillcullError, OSError) as error:
            print_stderr(f"{HARNESS_TITLES[harness]}: {error}")
    for plan in plans:
        _print_plan(plan)
    has_changes = any(plan.changed_files for plan in plans)
    require_confirmation("Make these changes?", assume_yes or not has_changes)
    with create_install_lock(home):
        for plan in plans:
            # Plan again: an agent may have rewritten its settings during the prompt.
            create_plan(plan.harness).apply_changes()
    return [plan.harness for plan in plans]


def _print_plan(plan: "InstallPlan") -> None:
    title = HARNESS_TITLES[plan.harness]
    print_stdout(title if plan.changed_files else f"{title}: nothing to change")
    for file in plan.changed_files:
        print_stdout(f"  {file.path}")
        for sign, edits in (("-", file.removed), ("+", file.added)):
            for edit in edits:
                print_stdout(f"    {sign} {_describe_edit(edit)}")


def _describe_edit(edit: "SettingsEdit") -> str:
    if not edit.keys:
        return "a plugin that forwards events to skillcull"
    if edit.keys[0] == "hooks":
        return f"{'.'.join(edit.keys)}: run skillcull's hook"
    return f"{'.'.join(edit.keys)}: {json.dumps(edit.value, ensure_ascii=False)}"
