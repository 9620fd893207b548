"""Find the clients that are installed and logged in, without starting them."""

import shutil
from collections.abc import Callable
from typing import NamedTuple

from skillcull.core.errors import ConfigurationError
from skillcull.sandboxes.agents.accounts.account import ClientAccount
from skillcull.sandboxes.agents.accounts.claude import read_claude_account
from skillcull.sandboxes.agents.accounts.codex import read_codex_account
from skillcull.sandboxes.agents.accounts.gemini_cli import read_gemini_account
from skillcull.sandboxes.agents.accounts.opencode import read_opencode_account


class ClientLogin(NamedTuple):
    read_account: Callable[[], ClientAccount]
    command: str
    key_variable: str


CLIENT_LOGINS = {
    "claude": ClientLogin(read_claude_account, "claude auth login", "ANTHROPIC_API_KEY"),
    "codex": ClientLogin(read_codex_account, "codex login", "CODEX_API_KEY"),
    "gemini": ClientLogin(read_gemini_account, "gemini", "GEMINI_API_KEY"),
    "opencode": ClientLogin(read_opencode_account, "opencode auth login", "a provider's API key"),
}
"""By executable name, in the order in which a default client is chosen."""


def require_login(name: str) -> ClientAccount:
    """Return the account of the client `name`.

    Raises:
        ConfigurationError: It is logged out, or its settings are invalid.
    """
    login = CLIENT_LOGINS[name]
    account = login.read_account()
    if not account.is_logged_in:
        reason = f"{name} is not logged in. {account.login_hint}".strip()
        raise ConfigurationError(
            f"{reason} Run `{login.command}` to log in, or export {login.key_variable}."
        )
    return account


def find_login_errors() -> dict[str, str | None]:
    """Return, for each client on `PATH`, why it cannot be used, or None if it is logged in."""
    errors: dict[str, str | None] = {}
    for name in filter(shutil.which, CLIENT_LOGINS):
        try:
            require_login(name)
            errors[name] = None
        except ConfigurationError as error:
            errors[name] = str(error)
    return errors
