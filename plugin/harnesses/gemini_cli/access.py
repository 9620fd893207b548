"""Determine which skills Gemini CLI's settings disable."""

import os
from pathlib import Path

from skillcull.core.config import harness_paths
from skillcull.core.config.harness_paths import find_project_root, get_gemini_directory, get_table
from skillcull.core.models.skill import Skill, SkillLocation
from skillcull.plugin.agent_config.user_config import (
    AccessRule,
    SkillAccess,
    UserConfig,
    get_list,
    merge_configs,
)


def load_access_rule(config: UserConfig, project: Path) -> AccessRule:
    scopes = [get_table(config.read(path), "skills") for path in _list_settings_files(project)]
    disabled_names = {str(name).lower() for scope in scopes for name in get_list(scope, "disabled")}
    is_listing_off = merge_configs(scopes).get("enabled") is False

    def get_access(skill: Skill, _location: SkillLocation) -> SkillAccess:
        if skill.declared_name.lower() in disabled_names:
            return SkillAccess.DISABLED
        return SkillAccess.LISTING_OFF if is_listing_off else SkillAccess.ENABLED

    return get_access


def _list_settings_files(project: Path) -> list[Path]:
    """Return the settings files, lowest precedence first."""
    system_file = Path(
        os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH")
        or harness_paths.get_system_directory("gemini-cli") / "settings.json"
    )
    defaults_file = os.environ.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH")
    return [
        Path(defaults_file or system_file.parent / "system-defaults.json"),
        get_gemini_directory() / "settings.json",
        *(
            root / ".gemini/settings.json"
            for root in dict.fromkeys([find_project_root(project), project])
        ),
        system_file,
    ]
