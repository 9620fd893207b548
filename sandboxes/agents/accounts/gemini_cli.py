"""Read Gemini CLI's login and model."""

import os
import sys
from pathlib import Path
from typing import Any

from skillcull.core.config.harness_paths import get_gemini_directory, get_table
from skillcull.sandboxes.agents.accounts.account import (
    ClientAccount,
    read_environment,
    read_settings,
    select_existing_paths,
    select_keys,
    select_prefixed_variables,
)

_LOGIN_FILES = ("oauth_creds.json", "gemini-credentials.json")
_VARIABLES = (
    *("GEMINI_API_KEY", "GEMINI_API_KEY_AUTH_MECHANISM", "GEMINI_CLI_CUSTOM_HEADERS"),
    *("GEMINI_MODEL", "GEMINI_FORCE_ENCRYPTED_FILE_STORAGE", "GEMINI_FORCE_FILE_STORAGE"),
    *("GEMINI_CLI_USE_COMPUTE_ADC", "CLOUD_SHELL", "CODE_ASSIST_ENDPOINT"),
)
_LOGIN_VARIABLES = ("GEMINI_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA")


def read_gemini_account() -> ClientAccount:
    directory = get_gemini_directory()
    config = read_settings(directory / "settings.json")
    dotenv_path = directory / ".env"  # Gemini CLI loads only the first that exists.
    environment = read_environment(
        dotenv_path if os.path.exists(dotenv_path) else directory.parent / ".env"
    )
    variables = select_keys(environment, _VARIABLES)
    variables |= select_prefixed_variables(environment, "GOOGLE_")
    auth = get_table(config, "security", "auth")
    auth_type = auth.get("selectedType") or config.get("selectedAuthType")
    if not auth_type and list(select_keys(variables, _LOGIN_VARIABLES)) == ["GEMINI_API_KEY"]:
        auth_type = "gemini-api-key"  # With a base URL, the client would not infer it.

    paths = {f".gemini/{name}": directory / name for name in _LOGIN_FILES}
    if auth_type == "vertex-ai" or "GOOGLE_GENAI_USE_VERTEXAI" in variables:
        default_credentials = ".config/gcloud/application_default_credentials.json"
        paths[default_credentials] = Path.home() / default_credentials
    login_files = select_existing_paths(paths)

    if auth_type == "oauth-personal":
        is_logged_in = ".gemini/oauth_creds.json" in login_files or bool(
            select_keys(
                variables, ["GEMINI_FORCE_ENCRYPTED_FILE_STORAGE", "GOOGLE_APPLICATION_CREDENTIALS"]
            )
        )
    elif auth_type == "gemini-api-key":  # A key that was typed into the client is in a keychain.
        is_logged_in = (
            "GEMINI_API_KEY" in variables
            or ".gemini/gemini-credentials.json" in login_files
            or sys.platform == "darwin"
        )
    else:
        is_logged_in = bool(auth_type or select_keys(variables, _LOGIN_VARIABLES))

    model = config.get("model")
    model_name = model if isinstance(model, str) else get_table(model).get("name")
    settings: dict[str, Any] = select_keys(config, ["modelConfigs", "billing"])
    settings["security"] = {"auth": auth | ({"selectedType": auth_type} if auth_type else {})}
    if model_name:
        settings["model"] = {"name": model_name}
    selected_model = variables.get("GEMINI_MODEL") or model_name
    return ClientAccount(
        is_logged_in=is_logged_in,
        settings=settings,
        variables=variables,
        login_files=login_files,
        model_settings=[f"model={selected_model}"] if selected_model else [],
    )
