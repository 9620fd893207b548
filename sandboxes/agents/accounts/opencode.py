"""Read OpenCode's logins, providers and model."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from skillcull.core.config.harness_paths import get_opencode_directory, get_table, read_config
from skillcull.sandboxes.agents.accounts.account import (
    ClientAccount,
    parse_settings,
    read_optional_text,
    select_existing_paths,
    select_keys,
    select_prefixed_variables,
)

_INHERITED_KEYS = ("provider", "model", "small_model", "enabled_providers", "disabled_providers")
_CONFIG_NAMES = ("opencode.json", "opencode.jsonc")
_REFERENCE = re.compile(r"\{(env|file):([^}]+)\}")
_AUTH_PATH = ".local/share/opencode/auth.json"
_CATALOG_PATH = ".cache/opencode/models.json"
_VARIABLES = ("OPENCODE_AUTH_CONTENT", "OPENCODE_MODELS_URL", "OPENCODE_DISABLE_MODELS_FETCH")
# For a client that has not yet downloaded its catalog, as in CI.
_COMMON_KEY_VARIABLES = tuple(
    f"{provider}_API_KEY"
    for provider in ("ANTHROPIC", "OPENAI", "GEMINI", "OPENROUTER", "OPENCODE")
)


def read_opencode_account() -> ClientAccount:
    settings: dict[str, Any] = {}
    for layer in _iter_config_layers():
        settings = _merge_tables(settings, layer)
    if "model" not in settings and (recent_model := _find_recent_model()):
        settings["model"] = recent_model

    paths = {_AUTH_PATH: _get_directory("XDG_DATA_HOME", ".local/share") / "auth.json"}
    key_names = _list_key_variables(settings)
    variables = select_keys(os.environ, [*_VARIABLES, *key_names])
    provider_names = [str(settings.get("model")), *get_table(settings, "provider")]
    if any(name.startswith("amazon-bedrock") for name in provider_names):
        variables |= select_prefixed_variables(os.environ, "AWS_")
        paths[".aws"] = Path.home() / ".aws"
    if any(name.startswith("google-vertex") for name in provider_names):
        variables |= select_prefixed_variables(os.environ, "GOOGLE_", "VERTEX_")
        default_credentials = ".config/gcloud/application_default_credentials.json"
        paths[default_credentials] = Path.home() / default_credentials
    logins = read_config(paths[_AUTH_PATH])
    expiry_times = (get_table(login).get("expires") for login in logins.values())
    return ClientAccount(
        # With none of these, OpenCode would send the cases to a free model of its own choice.
        is_logged_in=bool(
            logins
            or select_keys(settings, ["model", "provider"])
            or select_keys(variables, ["OPENCODE_AUTH_CONTENT"])
            or any(name.endswith("_API_KEY") for name in variables)
        ),
        settings=settings,
        variables=variables,
        login_files=select_existing_paths(paths),
        model_settings=[f"model={settings['model']}"] if "model" in settings else [],
        refresh_times=[value / 1000 for value in expiry_times if isinstance(value, int) and value],
    )


def read_model_catalog() -> dict[str, bytes]:
    """Return the cached public model catalog by path under `HOME`, to save a download per run."""
    text = read_optional_text(_get_catalog_path())
    return {_CATALOG_PATH: text.encode()} if text else {}


def _get_directory(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default) / "opencode"


def _get_catalog_path() -> Path:
    return _get_directory("XDG_CACHE_HOME", ".cache") / "models.json"


def _iter_config_layers() -> Iterator[dict[str, Any]]:
    """Yield the inherited part of each user-level configuration, lowest precedence first."""
    paths = [get_opencode_directory() / name for name in ("config.json", *_CONFIG_NAMES)]
    paths += map(Path, filter(None, [os.environ.get("OPENCODE_CONFIG")]))
    for directory in filter(None, [Path.home() / ".opencode", os.getenv("OPENCODE_CONFIG_DIR")]):
        paths += (Path(directory, name) for name in _CONFIG_NAMES)
    for path in paths:
        yield _parse_layer(read_optional_text(path), str(path), path.parent)
    content = os.environ.get("OPENCODE_CONFIG_CONTENT", "")
    yield _parse_layer(content, "OPENCODE_CONFIG_CONTENT", Path.cwd())


def _parse_layer(text: str, source: str, directory: Path) -> dict[str, Any]:
    def resolve_reference(match: re.Match[str]) -> str:
        if match[1] == "env":
            return json.dumps(os.environ.get(match[2], ""))[1:-1]
        return json.dumps(read_optional_text(directory / Path(match[2]).expanduser()).strip())[1:-1]

    config = parse_settings(_REFERENCE.sub(resolve_reference, text), source)
    agent_model = select_keys(get_table(config, "agent", "build"), ["model"])
    return select_keys(config, _INHERITED_KEYS) | agent_model


def _merge_tables(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merge_tables(get_table(base, key), value) if isinstance(value, dict) else value
        for key, value in overrides.items()
    }


def _find_recent_model() -> str | None:
    match read_config(_get_directory("XDG_STATE_HOME", ".local/state") / "model.json"):
        case {"recent": [{"providerID": str(provider), "modelID": str(model)}, *_]}:
            return f"{provider}/{model}"
    return None


def _list_key_variables(settings: dict[str, Any]) -> list[str]:
    """Return the variables from which any known or configured provider takes its key."""
    providers = [
        *read_config(_get_catalog_path()).values(),
        *get_table(settings, "provider").values(),
    ]
    names = [name for provider in providers for name in get_table(provider).get("env") or ()]
    return [*map(str, names), *_COMMON_KEY_VARIABLES]
