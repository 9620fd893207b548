"""Apply the task type exclusions of a `narrow` proposal to a skill. Hooks import this."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace

from skillcull.core.models.skill import Skill
from skillcull.core.utils.text import to_single_line

_MAX_TASK_TYPE_LENGTH = 60


def narrow_skill(skill: Skill, excluded_task_types: Sequence[str]) -> Skill | None:
    """Return the skill as a slate lists it, or None if the current task's type is excluded.

    If `SKILLCULL_TASK_TYPE` is unset, the description names the types, for the agent to decide.
    """
    if not excluded_task_types:
        return skill
    if task_type := os.environ.get("SKILLCULL_TASK_TYPE"):
        return None if task_type in excluded_task_types else skill
    names = ", ".join(
        json.dumps(to_single_line(name)[:_MAX_TASK_TYPE_LENGTH], ensure_ascii=False)
        for name in excluded_task_types
    )
    warning = f"Do not use it for tasks of type {names}: it lowers success there."
    return replace(skill, description=f"{skill.description} {warning}")
