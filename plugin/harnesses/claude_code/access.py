"""Determine which skills Claude Code's settings disable."""

from pathlib import Path

from skillcull.core.config.harness_paths import get_table, list_claude_settings_files, read_config
from skillcull.core.library.discovery.plugins import CLAUDE_MANIFEST, LOCAL_MARKETPLACE
from skillcull.core.models.skill import Skill, SkillLocation
from skillcull.plugin.agent_config.user_config import (
    AccessRule,
    SkillAccess,
    UserConfig,
    get_list,
    merge_configs,
)


def load_access_rule(config: UserConfig, project: Path) -> AccessRule:
    return _load_rule(config, project, for_listing=False)


def load_listing_rule(config: UserConfig, project: Path) -> AccessRule:
    """Ignore `Skill(NAME)` rules: they deny a call, and the skill stays listed."""
    return _load_rule(config, project, for_listing=True)


def _load_rule(config: UserConfig, project: Path, for_listing: bool) -> AccessRule:
    scopes = [config.read(path) for path in list_claude_settings_files(project)]
    overrides = merge_configs(get_table(scope, "skillOverrides") for scope in scopes)
    plugins = merge_configs(get_table(scope, "enabledPlugins") for scope in scopes)
    deny_rules = {str(rule) for scope in scopes for rule in get_list(scope, "permissions", "deny")}
    is_tool_denied = bool(deny_rules & {"Skill", "Skill(*)"})
    denied_names = {
        rule.removeprefix("Skill(").removesuffix(")").removeprefix("/")
        for rule in deny_rules
        if rule.startswith("Skill(") and not for_listing
    }
    denied_prefixes = tuple(name[:-2] for name in denied_names if name.endswith((":*", " *")))

    def is_plugin_disabled(location: SkillLocation) -> bool:
        # Library discovery already excludes other disabled plugins.
        if not (location.plugin_id or "").endswith(f"@{LOCAL_MARKETPLACE}"):
            return False
        manifest = read_config(Path(location.plugin_root or "", CLAUDE_MANIFEST))
        return not plugins.get(location.plugin_id or "", manifest.get("defaultEnabled", True))

    def get_access(skill: Skill, location: SkillLocation) -> SkillAccess:
        names = {location.directory_name, skill.declared_name}
        qualified = {f"{location.plugin}:{name}" for name in names} if location.plugin else names
        override = None if location.plugin else overrides.get(location.directory_name)
        if (
            override == "off"
            or denied_names & (names | qualified)
            or any(name.startswith(denied_prefixes) for name in qualified)
            or is_plugin_disabled(location)
        ):
            return SkillAccess.DISABLED
        if override == "user-invocable-only":
            return SkillAccess.MANUAL_ONLY
        return SkillAccess.LISTING_OFF if is_tool_denied else SkillAccess.ENABLED

    return get_access
