"""Read Codex's login, provider and model."""

import base64
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from skillcull.core.config.harness_paths import get_codex_directory, get_table, read_config
from skillcull.sandboxes.agents.accounts.account import (
    ClientAccount,
    read_environment,
    read_settings,
    select_existing_paths,
    select_keys,
    select_prefixed_variables,
)

AUTH_PATH = ".codex/auth.json"

_MODEL_KEYS = (
    *("model", "model_provider", "model_reasoning_effort", "model_reasoning_summary"),
    *("model_verbosity", "model_context_window", "model_auto_compact_token_limit", "service_tier"),
)
_CONNECTION_KEYS = (
    *("chatgpt_base_url", "openai_base_url"),
    *("forced_login_method", "forced_chatgpt_workspace_id"),
)
_TOKEN_VARIABLES = ("CODEX_API_KEY", "CODEX_ACCESS_TOKEN")
_CONNECTION_VARIABLES = (
    *("OPENAI_BASE_URL", "OPENAI_ORGANIZATION", "OPENAI_PROJECT", "CODEX_CA_CERTIFICATE"),
    *("CODEX_OSS_BASE_URL", "CODEX_OSS_PORT", "CODEX_REFRESH_TOKEN_URL_OVERRIDE"),
)
_REFRESH_WINDOW_SECONDS = 300
_KEYRING_HINT = (
    "A login in the keyring is bound to Codex's own directory, which runs do not use. Set "
    '`cli_auth_credentials_store = "file"` in its config.toml first.'
)


def read_codex_account() -> ClientAccount:
    directory = get_codex_directory()
    config = read_settings(directory / "config.toml")
    config |= get_table(config, "profiles", str(config.get("profile")))
    environment = read_environment(directory / ".env")
    settings = select_keys(config, _MODEL_KEYS + _CONNECTION_KEYS)
    settings["features"] = select_keys(get_table(config, "features"), ["omit_skill_descriptions"])
    variables = select_keys(environment, _TOKEN_VARIABLES + _CONNECTION_VARIABLES)
    paths = {AUTH_PATH: directory / "auth.json"}

    provider_name = str(config.get("model_provider", "openai"))
    provider = dict(get_table(config, "model_providers", provider_name))
    if provider:
        names = [provider.get("env_key"), *get_table(provider, "env_http_headers").values()]
        variables |= select_keys(environment, map(str, names)) | _extract_secrets(provider)
        settings["model_providers"] = {provider_name: provider}
    if "bedrock" in provider_name:
        variables |= select_prefixed_variables(environment, "AWS_")
        paths[".aws"] = Path.home() / ".aws"
    if catalog := config.get("model_catalog_json"):
        settings["model_catalog_json"] = "catalog.json"
        paths[".codex/catalog.json"] = directory / Path(str(catalog)).expanduser()

    login_files = select_existing_paths(paths)
    is_logged_in, hint = True, ""
    if key_variable := provider.get("env_key"):
        is_logged_in = str(key_variable) in variables
        hint = f"Its provider `{provider_name}` needs the variable {key_variable}."
    elif provider_name == "openai" or provider.get("requires_openai_auth"):
        has_token = bool(select_keys(variables, _TOKEN_VARIABLES))
        is_logged_in = has_token or AUTH_PATH in login_files
        uses_keyring = config.get("cli_auth_credentials_store") in ("keyring", "auto")
        hint = _KEYRING_HINT if uses_keyring else ""
    return ClientAccount(
        is_logged_in=is_logged_in,
        settings=settings,
        variables=variables,
        login_files=login_files,
        model_settings=[
            f"{key}={value}" for key, value in select_keys(config, _MODEL_KEYS).items()
        ],
        refresh_times=_list_refresh_times(directory / "auth.json"),
        login_hint=hint,
    )


def _list_refresh_times(auth_path: Path) -> list[float]:
    with suppress(LookupError, TypeError, ValueError):
        claims = str(read_config(auth_path)["tokens"]["access_token"]).split(".")[1]
        return [
            json.loads(base64.urlsafe_b64decode(f"{claims}=="))["exp"] - _REFRESH_WINDOW_SECONDS
        ]
    return []


def _extract_secrets(provider: dict[str, Any]) -> dict[str, str]:
    """Replace the token and headers in `provider` with variables, to keep them off the disk."""
    variables = {}
    token = provider.pop("experimental_bearer_token", None)
    if token and "env_key" not in provider:
        provider["env_key"] = "SKILLCULL_PROVIDER_TOKEN"
        variables[provider["env_key"]] = str(token)
    for index, (header, value) in enumerate(get_table(provider.pop("http_headers", None)).items()):
        name = f"SKILLCULL_PROVIDER_SECRET_{index}"
        provider["env_http_headers"] = {header: name} | get_table(provider, "env_http_headers")
        variables[name] = str(value)
    return variables
