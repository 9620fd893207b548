"""Decides which of several skills with one name a harness loads."""

import os
from collections.abc import Sequence

from skillcull.core.config.harness_paths import get_claude_directory
from skillcull.core.library.discovery.roots import SkillRoot
from skillcull.core.models.skill import Skill, SkillLocation

SHADOWING_HARNESSES = ("claude-code", "gemini-cli", "opencode")
"""These keep one skill for each name. Codex lists them all."""


def get_native_name(skill: Skill, location: SkillLocation, harness: str) -> str:
    """Return the name under which `harness` lists `skill` at `location`."""
    is_named_by_directory = harness == "claude-code" and location.path != location.plugin_root
    name = location.directory_name if is_named_by_directory else skill.declared_name
    prefix = {
        "claude-code": location.plugin,
        "codex": location.plugin or location.codex_prefix,
    }.get(harness)
    return f"{prefix}:{name}" if prefix else name


def select_native_skill(
    candidates: Sequence[Skill], name: str, harness: str, roots: Sequence[SkillRoot]
) -> Skill | None:
    """Return the candidate that `harness` loads for `name`, or None if it lists none of them."""
    native = [
        (skill, location) for skill in candidates for location in skill.get_locations(harness)
    ]
    if len(native) < 2:
        return native[0][0] if native else None

    def get_sort_key(pair: tuple[Skill, SkillLocation]) -> tuple[object, ...]:
        skill, location = pair
        is_exact = name in (get_native_name(skill, location, harness), location.path)
        return not is_exact, bool(location.plugin), _get_rank(location, harness, roots), skill.name

    return min(native, key=get_sort_key)[0]


def _get_rank(
    location: SkillLocation, harness: str, roots: Sequence[SkillRoot]
) -> tuple[bool, int]:
    """Lowest first: in the order of `roots`, after the directories that `harness` prefers."""
    path = location.path + os.sep
    for index, root in enumerate(roots):
        if path.startswith(f"{root.path}{os.sep}"):
            is_personal = (
                harness == "claude-code" and root.path == get_claude_directory() / "skills"
            )
            is_opencode_only = root.harnesses == ("opencode",)
            return not (is_personal or is_opencode_only), index
    return True, len(roots)
