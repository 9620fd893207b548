"""Locations of each harness's configuration, and a cached reader for its files."""

import json
import os
import sys
import tomllib
from functools import lru_cache
from pathlib import Path
from typing import Any

from skillcull.core.utils.cache import get_file_stamp

OPENCODE_FILE_NAMES = ("opencode.json", "opencode.jsonc")

_MACOS_DIRECTORY_NAMES = {"claude-code": "ClaudeCode", "gemini-cli": "GeminiCli"}


def find_project_root(directory: Path) -> Path:
    """Return the root of the enclosing git repository, or `directory` if there is none."""
    candidates = (directory, *directory.parents)
    return next((path for path in candidates if os.path.exists(path / ".git")), directory)


def list_project_directories(project: Path) -> list[Path]:
    """Return `project` and its parents up to the repository root, innermost first."""
    root = find_project_root(project)
    return [parent for parent in (project, *project.parents) if parent.is_relative_to(root)]


def get_claude_directory() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def get_claude_state_file() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json")


def get_codex_directory() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def get_gemini_directory() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini"


def get_opencode_directory() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "opencode"


def get_system_directory(harness: str) -> Path:
    """Return the directory of the settings that an administrator manages for `harness`."""
    if sys.platform == "darwin":
        return Path("/Library/Application Support", _MACOS_DIRECTORY_NAMES.get(harness, harness))
    return Path("/etc", harness)


def list_claude_settings_files(project: Path) -> list[Path]:
    """Return Claude Code's settings files, lowest precedence first."""
    directories = [
        parent / ".claude" for parent in dict.fromkeys([find_project_root(project), project])
    ]
    system_directory = get_system_directory("claude-code")
    return [
        get_claude_directory() / "settings.json",
        *(directory / "settings.json" for directory in directories),
        *(directory / "settings.local.json" for directory in directories),
        system_directory / "managed-settings.json",
        *sorted(system_directory.glob("managed-settings.d/*.json")),
    ]


def list_opencode_config_files(project: Path) -> list[Path]:
    """Return OpenCode's user and project configuration files, lowest precedence first."""
    levels = list_project_directories(project)
    directories = [*reversed(levels), *(root / ".opencode" for root in [*levels, Path.home()])]
    if custom_directory := os.environ.get("OPENCODE_CONFIG_DIR"):
        directories.append(Path(custom_directory))
    return [
        *(get_opencode_directory() / name for name in ("config.json", *OPENCODE_FILE_NAMES)),
        *map(Path, filter(None, [os.environ.get("OPENCODE_CONFIG")])),
        *(directory / name for directory in directories for name in OPENCODE_FILE_NAMES),
    ]


def read_table(path: Path, key: str) -> dict[str, Any]:
    return get_table(read_config(path), key)


def get_table(config: Any, *keys: str) -> dict[str, Any]:
    """Return the mapping at `keys` in `config`, or an empty one for any other value."""
    for key in keys:
        config = config.get(key) if isinstance(config, dict) else None
    return config if isinstance(config, dict) else {}


def read_config(path: Path) -> dict[str, Any]:
    """Parse a JSON or TOML file. The result is shared, so callers must not modify it.

    A missing or invalid file is empty: a harness loads nothing from one either.
    """
    file_stamp = get_file_stamp(path)
    return _parse_config(path, file_stamp) if file_stamp else {}


@lru_cache(maxsize=1024)
def _parse_config(path: Path, _file_stamp: object) -> dict[str, Any]:
    try:
        text = path.read_text("utf-8-sig")
        return get_table(tomllib.loads(text) if path.suffix == ".toml" else json.loads(text))
    except (OSError, ValueError, RecursionError):
        return {}
