"""The host's environment variables that a local run inherits."""

import os
from pathlib import Path

_BASIC_VARIABLES = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME")
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
PROXY_VARIABLES = (*_PROXY_VARIABLES, *map(str.lower, _PROXY_VARIABLES))

# Their values are paths. A default, relative to the user's home, replaces what `HOME` implied.
_PATH_VARIABLES = {
    "RUSTUP_HOME": ".rustup",
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "VOLTA_HOME": ".volta",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "MISE_GLOBAL_CONFIG_FILE": ".config/mise/config.toml",
    **dict.fromkeys(["GOROOT", "JAVA_HOME", "DOTNET_ROOT", "SSL_CERT_FILE", "SSL_CERT_DIR"]),
    **dict.fromkeys(["NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"]),
}


def get_inherited_variables() -> dict[str, str]:
    """Return the locale, the proxies and the locations of toolchains. It has no API keys."""
    names = (*_BASIC_VARIABLES, *PROXY_VARIABLES)
    user_base = Path.home() / ".local"
    return {
        "PATH": os.defpath,
        **({"PYTHONUSERBASE": str(user_base)} if any(user_base.glob("lib/python*")) else {}),
        **{name: os.environ[name] for name in names if name in os.environ},
        **_get_path_variables(),
    }


def list_configured_paths() -> list[Path]:
    """Return the paths that the inherited variables refer to."""
    return [*map(Path, _get_path_variables().values()), Path.home() / ".local/lib"]


def _get_path_variables() -> dict[str, str]:
    values = {
        name: os.environ.get(name) or (default and str(Path.home() / default))
        for name, default in _PATH_VARIABLES.items()
    }
    return {name: value for name, value in values.items() if value and os.path.exists(value)}
