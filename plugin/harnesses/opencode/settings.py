"""The `SettingsAdapter` for OpenCode."""

import json
from collections.abc import Iterator
from pathlib import Path

from skillcull.core.config.harness_paths import get_opencode_directory as get_config_directory
from skillcull.core.models.skill import Skill, SkillLocation
from skillcull.plugin.agent_config.launch import LaunchConfig
from skillcull.plugin.agent_config.receipts import HiddenSkill, HideSwitch, SettingsEdit

PROGRAM = "opencode"
TAKE_OVER_NOTE = "Your /name commands keep working."
HIDDEN_SKILLS_KEEP_COMMAND = True


def _get_config_path() -> str:
    path = get_config_directory() / "opencode.jsonc"
    return str(path if path.exists() else path.with_suffix(".json"))


def has_plugin() -> bool:
    return False


def build_install_edits(launch: LaunchConfig) -> list[SettingsEdit]:
    server = {"type": "local", "command": launch.server_command, "environment": launch.env}
    # Any change to plugin.js makes `doctor` report the installed copies as outdated.
    script = Path(__file__).with_name("plugin.js").read_text("utf-8")
    return [
        # OpenCode rewrites a file that lacks this.
        SettingsEdit(
            _get_config_path(), ("$schema",), "https://opencode.ai/config.json", "default"
        ),
        SettingsEdit(_get_config_path(), ("mcp", "skillcull"), server),
        SettingsEdit(
            str(get_config_directory() / "plugins/skillcull.js"),
            (),
            script.replace("__COMMAND__", json.dumps(launch.hook_command)),
        ),
    ]


def list_server_tables(project: Path) -> list[tuple[str, ...]]:
    return [(_get_config_path(), "mcp"), (str(project / "opencode.json"), "mcp")]


def build_take_over_edits() -> list[SettingsEdit]:
    return [SettingsEdit(_get_config_path(), ("permission", "skill"), "deny")]


def get_hide_switch(skill: Skill, location: SkillLocation) -> HideSwitch:
    # Its rules are patterns, and a wildcard in a name would hide other skills too.
    return HideSwitch(skill.declared_name, unlisted=not {"*", "?"} & set(skill.declared_name))


def build_hide_edits(hidden: HiddenSkill, taken_over: bool) -> list[SettingsEdit]:
    if taken_over or not hidden.unlisted:
        return []
    return [SettingsEdit(_get_config_path(), ("permission", "skill", hidden.key), "deny")]


def find_problems() -> Iterator[str]:
    yield from ()
