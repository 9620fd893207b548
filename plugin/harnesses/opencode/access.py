"""Determine which skills OpenCode's permissions disable."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from skillcull.core.config import harness_paths
from skillcull.core.config.harness_paths import (
    OPENCODE_FILE_NAMES,
    get_table,
    list_opencode_config_files,
)
from skillcull.core.models.skill import Skill, SkillLocation
from skillcull.plugin.agent_config.user_config import (
    AccessRule,
    SkillAccess,
    UserConfig,
    merge_configs,
    parse_jsonc,
)


def load_access_rule(config: UserConfig, project: Path) -> AccessRule:
    scopes = list(_read_scopes(config, project))
    tools = merge_configs(get_table(scope, "tools") for scope in scopes)
    permissions = merge_configs(
        [
            {tool: "allow" if enabled else "deny" for tool, enabled in tools.items()},
            *(_expand_shorthand(scope.get("permission")) for scope in scopes),
        ]
    )
    rules = [
        rule
        for tool, patterns in permissions.items()
        if _matches_pattern("skill", tool)
        for rule in _expand_shorthand(patterns).items()
    ]

    def get_access(skill: Skill, _location: SkillLocation) -> SkillAccess:
        # The last matching rule applies.
        has_exceptions = False
        for pattern, action in reversed(rules):
            if _matches_pattern(skill.declared_name, pattern):
                if action != "deny":
                    return SkillAccess.ENABLED
                is_listing_off = pattern == "*" and not has_exceptions
                return SkillAccess.LISTING_OFF if is_listing_off else SkillAccess.DISABLED
            has_exceptions = has_exceptions or action != "deny"
        return SkillAccess.ENABLED

    return get_access


def _read_scopes(config: UserConfig, project: Path) -> Iterator[dict[str, Any]]:
    """Yield each configuration scope, lowest precedence first."""
    yield from map(config.read, list_opencode_config_files(project))
    yield parse_jsonc(os.environ.get("OPENCODE_CONFIG_CONTENT", ""))
    system_directory = harness_paths.get_system_directory("opencode")
    yield from (config.read(system_directory / name) for name in OPENCODE_FILE_NAMES)
    yield {"permission": parse_jsonc(os.environ.get("OPENCODE_PERMISSION", ""))}


def _expand_shorthand(rules: Any) -> dict[str, Any]:
    return {"*": rules} if isinstance(rules, str) else get_table(rules)


def _matches_pattern(name: str, pattern: str) -> bool:
    """Only `*` and `?` are wildcards, and a trailing ` *` is optional."""
    pattern = pattern.replace("[", "[[]")
    return fnmatchcase(name, pattern) or fnmatchcase(name, pattern.removesuffix(" *"))
