"""The part of a user's client configuration that a run inherits."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from io import StringIO
from pathlib import Path
from typing import Any

import json5
from dotenv import dotenv_values

from skillcull.core.errors import ConfigurationError


@dataclass(frozen=True, kw_only=True)
class ClientAccount:
    is_logged_in: bool
    """Whether credentials are present. Only a model call can show that they are valid."""
    settings: dict[str, Any] = field(default_factory=dict, repr=False)
    """The provider and model settings, in the client's own format."""
    variables: dict[str, str] = field(default_factory=dict, repr=False)
    login_files: dict[str, Path] = field(default_factory=dict)
    """The user's existing login files, by the path under `HOME` at which the client reads them."""
    model_settings: list[str] = field(default_factory=list)
    """The values that select the model. They contain no secret."""
    refresh_times: list[float] = field(default_factory=list)
    """The Unix times from which the client, without a lock, replaces a single-use token."""
    login_hint: str = ""
    """Why `is_logged_in` is false, where the login command alone is not the fix."""


def read_optional_text(path: Path) -> str:
    """Return the text of a client's UTF-8 file, or an empty string if it does not exist."""
    try:
        return path.read_text("utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except (OSError, ValueError) as error:
        raise ConfigurationError(f"Cannot read {path}: {error}") from error


def read_settings(path: Path) -> dict[str, Any]:
    """Parse a TOML file, or a JSON file with comments. A missing file is empty."""
    return parse_settings(read_optional_text(path), str(path))


def parse_settings(text: str, source: str) -> dict[str, Any]:
    """Parse `text`. Ignoring an invalid file would silently select another provider or model."""
    if not text.strip():
        return {}
    try:
        settings = tomllib.loads(text) if source.endswith(".toml") else json5.loads(text)
    except (ValueError, RecursionError) as error:
        raise ConfigurationError(f"Cannot parse {source}: {error}") from error
    if not isinstance(settings, dict):
        raise ConfigurationError(f"Cannot parse {source}: the top level must be an object.")
    return settings


def read_environment(dotenv_path: Path) -> dict[str, str]:
    """Return the variables in `dotenv_path`, overridden by the process's environment."""
    values = dotenv_values(stream=StringIO(read_optional_text(dotenv_path)), interpolate=False)
    return {name: value for name, value in values.items() if value} | dict(os.environ)


def select_keys(table: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    return {key: table[key] for key in keys if table.get(key) not in (None, "")}


def select_prefixed_variables(variables: Mapping[str, str], *prefixes: str) -> dict[str, str]:
    return select_keys(variables, (name for name in variables if name.startswith(prefixes)))


def select_existing_paths(paths: Mapping[str, Path]) -> dict[str, Path]:
    return {name: path.resolve() for name, path in paths.items() if os.path.exists(path)}
