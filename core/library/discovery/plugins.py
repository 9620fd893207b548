"""Finds the enabled plugins of each harness, and the skill directories that each selects."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from skillcull.core.config.harness_paths import (
    get_claude_directory,
    get_codex_directory,
    get_gemini_directory,
    get_table,
    list_claude_settings_files,
    read_config,
    read_table,
)

CLAUDE_MANIFEST = ".claude-plugin/plugin.json"
LOCAL_MARKETPLACE = "skills-dir"
"""Claude Code's marketplace name for a plugin that is installed in a skills directory."""
MANIFEST_DIRECTORIES = frozenset((".codex-plugin", ".claude-plugin", ".cursor-plugin"))

_MARKETPLACE_MANIFEST = ".claude-plugin/marketplace.json"
_CODEX_MANIFESTS = (".codex-plugin/plugin.json", CLAUDE_MANIFEST, ".cursor-plugin/plugin.json")
_AGENT_PLUGIN_SCHEMA = "https://agent-plugins.org/schemas/"


class HarnessPlugin(NamedTuple):
    harness: str
    id: str
    """Its key in the harness's settings, such as `NAME@MARKETPLACE`."""
    name: str
    """The prefix of its skills: the manifest's name, which may differ from the one in `id`."""
    root: Path
    skill_paths: tuple[Path, ...]
    """Each is a skill or a directory of skills."""


def find_plugins(project: Path) -> list[HarnessPlugin]:
    """Return the plugins and extensions that are installed and enabled for `project`."""
    return [*_find_claude_plugins(project), *_find_codex_plugins(), *_find_extensions(project)]


def load_local_plugin(root: Path) -> HarnessPlugin | None:
    """Return the plugin at `root`, a child of a Claude Code skills directory, if it is one."""
    name = _get_name(read_config(root / CLAUDE_MANIFEST), default="")
    return _load_claude_plugin(f"{name}@{LOCAL_MARKETPLACE}", root, {}) if name else None


def find_codex_prefix(directory: str) -> str | None:
    """Return the name in the nearest plugin manifest at or above `directory`."""
    for root in (Path(directory), *Path(directory).parents):
        if manifest := _read_codex_manifest(root):
            return _get_name(manifest, default=root.name)
    return None


def _find_claude_plugins(project: Path) -> Iterator[HarnessPlugin]:
    enabled: dict[str, Any] = {}
    for path in list_claude_settings_files(project):
        enabled |= read_table(path, "enabledPlugins")
    installed = read_table(get_claude_directory() / "plugins/installed_plugins.json", "plugins")
    for plugin_id, installs in sorted(installed.items()):
        if not enabled.get(plugin_id):
            continue
        for install in installs if isinstance(installs, list) else [installs]:
            match install:
                case {"projectPath": str(other)} if not project.is_relative_to(other):
                    continue
                case {"installPath": str()}:
                    yield _load_claude_plugin(plugin_id, *_resolve_install(plugin_id, install))


def _resolve_install(plugin_id: str, install: dict[str, Any]) -> tuple[Path, dict[str, Any]]:
    """Return the root that Claude Code loads a plugin from, and its marketplace entry."""
    name, _, marketplace = plugin_id.partition("@")
    root, plugins_directory = Path(install["installPath"]), get_claude_directory() / "plugins"
    location = plugins_directory / "marketplaces" / marketplace
    known = read_table(plugins_directory / "known_marketplaces.json", marketplace)
    if isinstance(known.get("installLocation"), str):
        location = Path(known["installLocation"])
    # A marketplace in a local directory is loaded from there, and its cached copy is ignored.
    if get_table(known, "source").get("source") == "directory":
        entry = _find_entry(location, name)
        if sources := _resolve_paths(location, entry.get("source")):
            return sources[0], entry
    if declarations := get_table(install, "entryDeclarations"):
        return root, declarations | {"source": declarations.get("relativeSource")}
    return root, _find_entry(location, name) or _find_entry(root, name)


def _find_entry(marketplace_root: Path, name: str) -> dict[str, Any]:
    entries = read_config(marketplace_root / _MARKETPLACE_MANIFEST).get("plugins")
    tables = map(get_table, entries if isinstance(entries, list) else [])
    return next((entry for entry in tables if entry.get("name") == name), {})


def _load_claude_plugin(plugin_id: str, root: Path, entry: dict[str, Any]) -> HarnessPlugin:
    manifest = read_config(root / CLAUDE_MANIFEST)
    paths = _resolve_paths(root, entry.get("skills"))
    # Entries whose source is the whole marketplace share its `skills/`, so their list replaces
    # that default. Every other list adds to it.
    if not (paths and entry.get("source") in (".", "./")):
        paths = _resolve_paths(root, "skills") + paths
    paths += _resolve_paths(root, manifest.get("skills"))
    if not paths and os.path.isfile(root / "SKILL.md"):
        paths = [root]
    name = _get_name(manifest, default=plugin_id.partition("@")[0])
    return HarnessPlugin("claude-code", plugin_id, name, root, tuple(dict.fromkeys(paths)))


def _find_codex_plugins() -> Iterator[HarnessPlugin]:
    for plugin_id, config in sorted(
        read_table(get_codex_directory() / "config.toml", "plugins").items()
    ):
        name, _, marketplace = plugin_id.partition("@")
        versions = list((get_codex_directory() / "plugins/cache" / marketplace / name).glob("*/"))
        if versions and isinstance(config, dict) and config.get("enabled", True):
            root = max(versions, key=_get_version_key)
            manifest = _read_codex_manifest(root)
            paths = _resolve_paths(root, manifest.get("skills") or "skills")
            yield HarnessPlugin("codex", plugin_id, _get_name(manifest, name), root, tuple(paths))


def _get_version_key(directory: Path) -> tuple[object, ...]:
    """Codex loads the version `local` if there is one, and otherwise the highest."""
    name = directory.name
    semver = re.fullmatch(r"(\d+)\.(\d+)\.(\d+)(-[^+]*)?(\+.*)?", name)
    numbers = (*map(int, semver.groups()[:3]), not semver[4]) if semver else ()
    return name == "local", numbers, name


def _read_codex_manifest(root: Path) -> dict[str, Any]:
    portable = read_config(root / "plugin.json")
    if str(portable.get("$schema")).startswith(_AGENT_PLUGIN_SCHEMA):
        return {"name": portable.get("name")}
    return next(filter(None, (read_config(root / path) for path in _CODEX_MANIFESTS)), {})


def _find_extensions(project: Path) -> Iterator[HarnessPlugin]:
    extensions_directory = get_gemini_directory() / "extensions"
    enablement = read_config(extensions_directory / "extension-enablement.json")
    for directory in sorted(extensions_directory.glob("*/")):
        match read_config(directory / ".gemini-extension-install.json"):
            case {"type": "link", "source": str(source)}:
                root = Path(source)
            case _:
                root = directory
        name = _get_name(read_config(root / "gemini-extension.json"), default=directory.name)
        if _is_extension_enabled(get_table(enablement, name).get("overrides"), project):
            paths = tuple(_resolve_paths(root, "skills"))
            yield HarnessPlugin("gemini-cli", directory.name, name, root, paths)


def _is_extension_enabled(overrides: Any, project: Path) -> bool:
    """The last override that matches `project` decides. One that starts with `!` disables."""
    project_path = project.as_posix().rstrip("/") + "/"
    for override in reversed(overrides if isinstance(overrides, list) else []):
        parts = re.split(r"\*+", str(override).removeprefix("!"))
        if re.fullmatch(".*".join(map(re.escape, parts)), project_path):
            return not str(override).startswith("!")
    return True


def _resolve_paths(root: Path, declared: Any) -> list[Path]:
    """Return the directories inside `root` that `declared`, a path or a list of paths, names."""
    parts = declared if isinstance(declared, list) else [declared]
    paths = (Path(os.path.normpath(root / part)) for part in parts if isinstance(part, str))
    directories = (path.parent if path.name == "SKILL.md" else path for path in paths)
    return [path for path in directories if path.is_relative_to(root) and os.path.isdir(path)]


def _get_name(manifest: dict[str, Any], default: str) -> str:
    name = manifest.get("name")
    return name if name and isinstance(name, str) else default
