"""Determine which skills Codex's settings disable."""

import os
from pathlib import Path

from skillcull.core.config.harness_paths import get_codex_directory, get_table
from skillcull.core.library.discovery.precedence import get_native_name
from skillcull.core.models.skill import Skill, SkillLocation
from skillcull.plugin.agent_config.user_config import AccessRule, SkillAccess, UserConfig, get_list


def load_access_rule(config: UserConfig, project: Path) -> AccessRule:
    """Codex takes `skills.config` from the user's file only, never from that of `project`."""
    settings = config.read(get_codex_directory() / "config.toml")
    is_listing_off = get_table(settings, "skills").get("include_instructions") is False
    # The index and `enabled` value of the last entry for each selector.
    entries: dict[tuple[str, str], tuple[int, bool]] = {}
    for index, entry in enumerate(get_list(settings, "skills", "config")):
        match entry:
            case {"path": str(), "name": str()}:
                continue
            case {"path": str(path), "enabled": bool(enabled)} if "\0" not in path:
                real_path = os.path.realpath(get_codex_directory() / os.path.expanduser(path))
                entries["path", real_path] = index, enabled
            case {"name": str(name), "enabled": bool(enabled)}:
                entries["name", name.strip()] = index, enabled

    def get_access(skill: Skill, location: SkillLocation) -> SkillAccess:
        if entries:
            selectors = [
                ("path", os.path.realpath(os.path.join(location.path, skill.entry))),
                ("name", get_native_name(skill, location, "codex")),
            ]
            _, enabled = max(entries.get(selector, (-1, True)) for selector in selectors)
            if not enabled:
                return SkillAccess.DISABLED
        return SkillAccess.LISTING_OFF if is_listing_off else SkillAccess.ENABLED

    return get_access
