"""The `SettingsAdapter` for Gemini CLI."""

from collections.abc import Iterator
from pathlib import Path

from skillcull.core.config.harness_paths import get_gemini_directory as get_config_directory
from skillcull.core.models.skill import Skill, SkillLocation
from skillcull.plugin.agent_config.launch import HOOK_TIMEOUT_SECONDS, LaunchConfig
from skillcull.plugin.agent_config.receipts import HiddenSkill, HideSwitch, SettingsEdit

PROGRAM = "gemini"
TAKE_OVER_NOTE = "It then has no skills of its own: ask for one by name instead of with /name."
HIDDEN_SKILLS_KEEP_COMMAND = False
MATCHERS = {
    "BeforeAgent": None,
    "BeforeTool": "mcp_skillcull_.*",
    "AfterTool": "activate_skill",
    "AfterAgent": None,
}


def _get_settings_path() -> str:
    return str(get_config_directory() / "settings.json")


def has_plugin() -> bool:
    return False


def build_install_edits(launch: LaunchConfig) -> list[SettingsEdit]:
    groups = launch.build_hook_groups(MATCHERS, timeout=HOOK_TIMEOUT_SECONDS * 1000)
    return [
        # Without trust, a headless run does not receive the tools.
        SettingsEdit(
            _get_settings_path(), ("mcpServers", "skillcull"), launch.server_entry | {"trust": True}
        ),
        *(
            SettingsEdit(_get_settings_path(), ("hooks", event), group, "append")
            for event, group in groups.items()
        ),
    ]


def list_server_tables(project: Path) -> list[tuple[str, ...]]:
    return [
        (_get_settings_path(), "mcpServers"),
        (str(project / ".gemini/settings.json"), "mcpServers"),
    ]


def build_take_over_edits() -> list[SettingsEdit]:
    return [SettingsEdit(_get_settings_path(), ("skills", "enabled"), False)]


def get_hide_switch(skill: Skill, location: SkillLocation) -> HideSwitch:
    return HideSwitch(skill.declared_name)


def build_hide_edits(hidden: HiddenSkill, taken_over: bool) -> list[SettingsEdit]:
    return [SettingsEdit(_get_settings_path(), ("skills", "disabled"), hidden.key, "append")]


def find_problems() -> Iterator[str]:
    from skillcull.plugin.agent_config.settings_file import SettingsFile

    if SettingsFile(_get_settings_path()).get_value("hooksConfig", "enabled") is False:
        yield f"Its hooks are off. Remove hooksConfig.enabled from {_get_settings_path()}."
