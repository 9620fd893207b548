"""Read Claude Code's login and model. `claude auth status` is slow, and edits `.claude.json`."""

import os
from pathlib import Path

from skillcull.core.config.harness_paths import get_claude_directory, get_table, read_config
from skillcull.sandboxes.agents.accounts.account import (
    ClientAccount,
    select_existing_paths,
    select_keys,
    select_prefixed_variables,
)

_LOGIN_VARIABLES = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
    *("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"),
)
_PROVIDER_PREFIXES = (
    *("ANTHROPIC_", "CLAUDE_CODE_CLIENT_", "API_TIMEOUT_MS", "DISABLE_PROMPT_CACHING"),
    *("CLAUDE_CODE_EFFORT_LEVEL", "CLAUDE_CODE_SUBAGENT_MODEL", "MAX_THINKING_TOKENS"),
    *("CLAUDE_CODE_MAX_OUTPUT_TOKENS", "CLAUDE_CODE_MAX_RETRIES"),
    "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS",
)
_NETWORK_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS")
# The prefixes of each cloud's variables, and its credentials' directory under HOME.
_CLOUD_PROVIDERS = {
    "BEDROCK": (("AWS_",), ".aws"),
    "VERTEX": (("GOOGLE_", "GCLOUD_", "CLOUD_ML_", "VERTEX_"), ".config/gcloud"),
    "FOUNDRY": (("AZURE_",), ".azure"),
}
_MODEL_KEYS = ("model", "effortLevel", "alwaysThinkingEnabled", "modelOverrides")
_MODEL_VARIABLES = ("ANTHROPIC_MODEL", "CLAUDE_CODE_EFFORT_LEVEL")


def read_claude_account() -> ClientAccount:
    settings = read_config(get_claude_directory() / "settings.json")
    state = read_config(Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json")
    configured = {name: str(value) for name, value in get_table(settings, "env").items()}
    environment = {**os.environ, **configured}
    variables = {
        **select_keys(environment, _LOGIN_VARIABLES),
        **select_keys(configured, _NETWORK_VARIABLES),
        **select_prefixed_variables(environment, *_PROVIDER_PREFIXES),
    }
    login_files = {}
    for provider, (prefixes, directory) in _CLOUD_PROVIDERS.items():
        if f"CLAUDE_CODE_USE_{provider}" in variables:
            variables |= select_prefixed_variables(
                environment, *prefixes, f"CLAUDE_CODE_SKIP_{provider}_AUTH"
            )
            login_files[directory] = Path.home() / directory
    if key_file := variables.get("GOOGLE_APPLICATION_CREDENTIALS"):
        login_files[".config/google-key.json"] = Path(key_file)
    has_variable = bool(select_keys(variables, _LOGIN_VARIABLES) or settings.get("apiKeyHelper"))
    has_token = "claudeAiOauth" in read_config(get_login_directory() / ".credentials.json")
    if not (has_variable or has_token) and (console_key := state.get("primaryApiKey")):
        variables["ANTHROPIC_API_KEY"] = str(console_key)
    model_values = select_keys(settings, _MODEL_KEYS) | select_keys(variables, _MODEL_VARIABLES)
    return ClientAccount(
        # On macOS the tokens are in the keychain, and only `.claude.json` names the account.
        is_logged_in=has_variable
        or has_token
        or bool(select_keys(state, ["oauthAccount", "primaryApiKey"])),
        settings=select_keys(settings, [*_MODEL_KEYS, "apiKeyHelper"]),
        variables=variables,
        login_files=select_existing_paths(login_files),
        model_settings=[f"{key}={value}" for key, value in model_values.items()],
    )


def get_configured_login_directory() -> str:
    """Return the value that selects the credential store. It is empty for the default store."""
    default = os.environ.get("CLAUDE_CONFIG_DIR", "")
    return os.environ.get("CLAUDE_SECURESTORAGE_CONFIG_DIR", default)


def get_login_directory() -> Path:
    return Path(get_configured_login_directory() or Path.home() / ".claude").absolute()
