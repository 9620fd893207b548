"""The `SettingsAdapter` for Cursor. Cursor has no setting that hides a skill."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from skillcull.core.models.skill import Skill, SkillLocation
from skillcull.plugin.agent_config.launch import HOOK_TIMEOUT_SECONDS, LaunchConfig
from skillcull.plugin.agent_config.receipts import HiddenSkill, HideSwitch, SettingsEdit

PROGRAM = "cursor"
TAKE_OVER_NOTE = "It cannot hide its own listing, so its skills stay native."
HIDDEN_SKILLS_KEEP_COMMAND = False
MATCHERS = {
    "beforeSubmitPrompt": None,
    "preToolUse": "find_skills|read_skill|report_outcome",
    "postToolUse": "Read",
    "stop": None,
}


def get_config_directory() -> Path:
    return Path.home() / ".cursor"


def has_plugin() -> bool:
    return False


def build_install_edits(launch: LaunchConfig) -> list[SettingsEdit]:
    hooks_path = str(get_config_directory() / "hooks.json")
    hook = {"command": shlex.join(launch.hook_command), "timeout": HOOK_TIMEOUT_SECONDS}
    return [
        SettingsEdit(
            str(get_config_directory() / "mcp.json"),
            ("mcpServers", "skillcull"),
            launch.server_entry,
        ),
        SettingsEdit(hooks_path, ("version",), 1, "default"),
        *(
            SettingsEdit(
                hooks_path,
                ("hooks", event),
                hook | {"matcher": matcher} if matcher else hook,
                "append",
            )
            for event, matcher in MATCHERS.items()
        ),
    ]


def list_server_tables(project: Path) -> list[tuple[str, ...]]:
    return [
        (str(directory / "mcp.json"), "mcpServers")
        for directory in (get_config_directory(), project / ".cursor")
    ]


def build_take_over_edits() -> list[SettingsEdit]:
    return []


def get_hide_switch(skill: Skill, location: SkillLocation) -> HideSwitch:
    return HideSwitch(location.path, unlisted=False)


def build_hide_edits(hidden: HiddenSkill, taken_over: bool) -> list[SettingsEdit]:
    return []


def find_problems() -> Iterator[str]:
    yield from ()
