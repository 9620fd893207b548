"""The `SettingsAdapter` for Codex."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from skillcull.core.config.harness_paths import get_codex_directory as get_config_directory
from skillcull.core.config.harness_paths import read_table
from skillcull.core.models.skill import Skill, SkillLocation
from skillcull.plugin.agent_config.launch import HOOK_TIMEOUT_SECONDS, PLUGIN_ID, LaunchConfig
from skillcull.plugin.agent_config.receipts import HiddenSkill, HideSwitch, SettingsEdit

PROGRAM = "codex"
TAKE_OVER_NOTE = "Your $name mentions keep working."
HIDDEN_SKILLS_KEEP_COMMAND = False
MATCHERS = {
    "UserPromptSubmit": None,
    "PreToolUse": "mcp__skillcull__.*",
    "PostToolUse": "Bash",
    "Stop": None,
}


def _get_config_path() -> str:
    return str(get_config_directory() / "config.toml")


def has_plugin() -> bool:
    plugin = read_table(Path(_get_config_path()), "plugins").get(PLUGIN_ID)
    return isinstance(plugin, dict) and plugin.get("enabled", True)


def build_install_edits(launch: LaunchConfig) -> list[SettingsEdit]:
    # Codex waits one second for a server, then starts the turn without its tools.
    grace_period_edit = SettingsEdit(
        _get_config_path(), ("mcp_optional_startup_grace_ms",), 10_000, "default"
    )
    if has_plugin():
        return [grace_period_edit]
    server = launch.server_entry | {"omit_tools_from": ["deferred"]}
    hooks_path = str(get_config_directory() / "hooks.json")
    groups = launch.build_hook_groups(MATCHERS, HOOK_TIMEOUT_SECONDS)
    return [
        grace_period_edit,
        SettingsEdit(_get_config_path(), ("mcp_servers", "skillcull"), server),
        *(
            SettingsEdit(hooks_path, ("hooks", event), group, "append")
            for event, group in groups.items()
        ),
    ]


def list_server_tables(project: Path) -> list[tuple[str, ...]]:
    return [
        (_get_config_path(), "mcp_servers"),
        (str(project / ".codex/config.toml"), "mcp_servers"),
    ]


def build_take_over_edits() -> list[SettingsEdit]:
    return [SettingsEdit(_get_config_path(), ("skills", "include_instructions"), False)]


def get_hide_switch(skill: Skill, location: SkillLocation) -> HideSwitch:
    if location.plugin:
        return HideSwitch(f"{location.plugin}:{skill.declared_name}")
    return HideSwitch(os.path.join(location.path, skill.entry))


def build_hide_edits(hidden: HiddenSkill, taken_over: bool) -> list[SettingsEdit]:
    if taken_over and hidden.user_may_invoke:
        return []
    entry = {"path" if os.path.isabs(hidden.key) else "name": hidden.key, "enabled": False}
    return [SettingsEdit(_get_config_path(), ("skills", "config"), entry, "append")]


def find_problems() -> Iterator[str]:
    """Report untrusted hooks, which Codex skips silently."""
    states = read_table(Path(_get_config_path()), "hooks").get("state", {})
    for key, digest in list_hook_trust_hashes():
        state = states.get(key, {})
        if not state.get("trusted_hash", "").startswith(digest) or state.get("enabled") is False:
            yield "It skips skillcull's hooks until you trust them. Open Codex and run /hooks."
            return


def list_hook_trust_hashes() -> Iterator[tuple[str, str]]:
    """Yield the key of each skillcull hook in Codex's `hooks.state`, and its expected hash."""
    directory = get_config_directory()
    files = {str(directory / "hooks.json"): directory / "hooks.json"}
    if has_plugin():
        for cached in directory.glob("plugins/cache/skillcull/skillcull/*/hooks/hooks.json"):
            files[f"{PLUGIN_ID}:hooks/hooks.json"] = cached
    for label, path in files.items():
        for event, groups in read_table(path, "hooks").items():
            name = re.sub(r"(?<!^)(?=[A-Z])", "_", event).lower()
            for index, group in enumerate(groups):
                if event in MATCHERS and re.search(
                    r"skillcull(-hook|\.plugin\.hooks)", json.dumps(group)
                ):
                    yield f"{label}:{name}:{index}:0", _compute_trust_hash(name, group)


def _compute_trust_hash(event: str, group: dict[str, Any]) -> str:
    hashed = group | {"event_name": event, "hooks": [group["hooks"][0] | {"async": False}]}
    text = json.dumps(hashed, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"
