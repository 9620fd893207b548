"""Expand the placeholders that harnesses substitute in a skill's instructions.

The values are paths and the session id. No command is run and no environment variable is read.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

from skillcull.core.config.harness_paths import get_claude_directory, get_codex_directory
from skillcull.core.library.discovery.plugins import CLAUDE_MANIFEST
from skillcull.core.models.skill import Skill, SkillLocation
from skillcull.plugin.common.caller import ToolCaller

_SKILL_DIRECTORY = "the directory of this skill's files"
_PROJECT_DIRECTORY = "the project's directory"
_PLUGIN_ROOT = "the root of this skill's plugin"
_PLUGIN_DATA = "the data directory of this skill's plugin"
_SESSION_ID = "an id for this session"
_DESCRIPTIONS = {
    "${CLAUDE_SKILL_DIR}": _SKILL_DIRECTORY,
    "${HERMES_SKILL_DIR}": _SKILL_DIRECTORY,
    "{baseDir}": _SKILL_DIRECTORY,
    "${CLAUDE_PROJECT_DIR}": _PROJECT_DIRECTORY,
    "${CLAUDE_PLUGIN_ROOT}": _PLUGIN_ROOT,
    "${CURSOR_PLUGIN_ROOT}": _PLUGIN_ROOT,
    "${CLAUDE_PLUGIN_DATA}": _PLUGIN_DATA,
    "${CLAUDE_SESSION_ID}": _SESSION_ID,
    "${HERMES_SESSION_ID}": _SESSION_ID,
    "${CLAUDE_EFFORT}": "your effort level",
    "$ARGUMENTS": "the user's request",
}
# Outside a plugin, these are ordinary variables in a code example.
_PLUGIN_DESCRIPTIONS = {"${PLUGIN_ROOT}": _PLUGIN_ROOT, "${PLUGIN_DATA}": _PLUGIN_DATA}
_PLACEHOLDER = re.compile(r"\$\{(?:\w+|/)\}|\$ARGUMENTS\b|\{(?<![${]\{)baseDir\}")
_INLINE_COMMAND = re.compile(r"!(?:(?<!\S!)`[^`\n]+`|(?<=```!)\n)")


class VariableExpansion(NamedTuple):
    text: str
    unresolved: dict[str, str]
    """A description of each placeholder that has no value here."""
    has_inline_commands: bool
    """Claude Code would have replaced these by their output."""


def expand_variables(
    text: str, skill: Skill, caller: ToolCaller, project: Path
) -> VariableExpansion:
    """Expand `text` for `caller`. A remote caller receives no local paths."""
    has_inline_commands = bool(_INLINE_COMMAND.search(text))
    if not _PLACEHOLDER.search(text):
        return VariableExpansion(text, {}, has_inline_commands)
    location = _select_location(skill, caller.harness)
    descriptions = dict(_DESCRIPTIONS)
    if location.plugin_root:
        assigned = {f"${{{name}}}" for name in re.findall(r"\b(PLUGIN_\w+)=", text)}
        descriptions |= {k: v for k, v in _PLUGIN_DESCRIPTIONS.items() if k not in assigned}
    values = {} if caller.member else _get_values(skill, location, caller, project, descriptions)
    if "${CLAUDE_PLUGIN_ROOT}" not in values:
        # Outside its plugin, as in a team mirror, paths to the skill's own files still resolve.
        own_directory = "${CLAUDE_PLUGIN_ROOT}/skills/" + location.directory_name + "/"
        text = text.replace(own_directory, "${CLAUDE_SKILL_DIR}/")
    placeholders = _PLACEHOLDER.findall(text)
    unresolved = {
        name: descriptions[name] for name in placeholders if name in descriptions.keys() - values
    }
    expanded = _PLACEHOLDER.sub(lambda match: values.get(match[0], match[0]), text)
    return VariableExpansion(expanded, unresolved, has_inline_commands)


def _select_location(skill: Skill, harness: str | None) -> SkillLocation:
    """Prefer a location inside a plugin, where the plugin's other files are reachable."""
    return min(
        skill.locations,
        key=lambda location: (not location.plugin_root, harness not in location.harnesses),
        default=SkillLocation(skill.directory),
    )


def _get_values(
    skill: Skill,
    location: SkillLocation,
    caller: ToolCaller,
    project: Path,
    descriptions: dict[str, str],
) -> dict[str, str]:
    by_description = {
        _SKILL_DIRECTORY: location.path if location.plugin_root else skill.directory,
        _PROJECT_DIRECTORY: str(project),
        _PLUGIN_ROOT: location.plugin_root or _find_plugin_root(skill.directory),
        _PLUGIN_DATA: _get_data_directory(location),
        _SESSION_ID: caller.conversation,
    }
    values = {name: value for name, d in descriptions.items() if (value := by_description.get(d))}
    if location.plugin_root and "gemini-cli" in location.harnesses:
        values |= {"${extensionPath}": location.plugin_root, "${workspacePath}": str(project)}
        values |= dict.fromkeys(("${/}", "${pathSeparator}"), os.sep)
    return values


def _find_plugin_root(skill_directory: str) -> str | None:
    """Find the root for a skill that is linked or served from a plugin's checkout."""
    parents = Path(skill_directory).parents
    return next(
        (str(parent) for parent in parents if os.path.isfile(parent / CLAUDE_MANIFEST)), None
    )


def _get_data_directory(location: SkillLocation) -> str | None:
    if not location.plugin_id or "gemini-cli" in location.harnesses:
        return None
    config_directory = (
        get_codex_directory() if "codex" in location.harnesses else get_claude_directory()
    )
    name = re.sub(r"[^\w-]", "-", location.plugin_id, flags=re.ASCII)
    return str(config_directory / "plugins/data" / name)
