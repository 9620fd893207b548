"""The `SettingsAdapter` for Claude Code."""

import json
from collections.abc import Iterator
from pathlib import Path

from skillcull.core.config.harness_paths import get_claude_directory as get_config_directory
from skillcull.core.config.harness_paths import get_claude_state_file, read_table
from skillcull.core.library.discovery.precedence import get_native_name
from skillcull.core.models.skill import Skill, SkillLocation
from skillcull.plugin.agent_config.launch import HOOK_TIMEOUT_SECONDS, PLUGIN_ID, LaunchConfig
from skillcull.plugin.agent_config.receipts import HiddenSkill, HideSwitch, SettingsEdit

PROGRAM = "claude"
TAKE_OVER_NOTE = "Your /name commands keep working."
HIDDEN_SKILLS_KEEP_COMMAND = True
MATCHERS = {
    "UserPromptSubmit": None,
    "PreToolUse": "mcp__.*skillcull__.*",
    "PostToolUse": "Skill",
    "PostToolBatch": None,
    "Stop": None,
}


def _get_settings_path() -> str:
    return str(get_config_directory() / "settings.json")


def _get_servers_path() -> str:
    return str(get_claude_state_file())


def has_plugin() -> bool:
    return bool(read_table(Path(_get_settings_path()), "enabledPlugins").get(PLUGIN_ID))


def build_install_edits(launch: LaunchConfig) -> list[SettingsEdit]:
    allow_keys = ("permissions", "allow")
    if has_plugin():
        return [
            SettingsEdit(
                _get_settings_path(), allow_keys, "mcp__plugin_skillcull_skillcull", "append"
            )
        ]
    server = {"type": "stdio", **launch.server_entry, "alwaysLoad": True}
    groups = launch.build_hook_groups(MATCHERS, HOOK_TIMEOUT_SECONDS)
    return [
        SettingsEdit(_get_servers_path(), ("mcpServers", "skillcull"), server),
        SettingsEdit(_get_settings_path(), allow_keys, "mcp__skillcull", "append"),
        *(
            SettingsEdit(_get_settings_path(), ("hooks", event), group, "append")
            for event, group in groups.items()
        ),
    ]


def list_server_tables(project: Path) -> list[tuple[str, ...]]:
    return [
        (_get_servers_path(), "mcpServers"),
        (_get_servers_path(), "projects", str(project), "mcpServers"),
        (str(project / ".mcp.json"), "mcpServers"),
    ]


def build_take_over_edits() -> list[SettingsEdit]:
    return [SettingsEdit(_get_settings_path(), ("permissions", "deny"), "Skill", "append")]


def get_hide_switch(skill: Skill, location: SkillLocation) -> HideSwitch:
    if location.plugin:
        return HideSwitch(get_native_name(skill, location, "claude-code"), unlisted=False)
    return HideSwitch(location.directory_name)


def build_hide_edits(hidden: HiddenSkill, taken_over: bool) -> list[SettingsEdit]:
    if hidden.unlisted:
        level = "user-invocable-only" if hidden.user_may_invoke else "off"
        return [SettingsEdit(_get_settings_path(), ("skillOverrides", hidden.key), level)]
    if hidden.user_may_invoke or any(character in hidden.key for character in "()*"):
        return []
    return [
        SettingsEdit(
            _get_settings_path(), ("permissions", "deny"), f"Skill({hidden.key})", "append"
        )
    ]


def find_problems() -> Iterator[str]:
    path = _get_settings_path()
    try:
        settings = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError):
        yield f"It silently ignores {path}, which is not plain JSON. Remove the comments."
    else:
        if settings.get("disableAllHooks"):
            yield f"Its hooks are off. Remove disableAllHooks from {path}."
