"""Let one client at a time refresh an expired login.

Codex and OpenCode hold no lock during a refresh, and a refresh token can be used once. Runs that
start together would all send the same one, and the provider may then revoke the login.
"""

import threading
import time
from contextlib import suppress

from skillcull.core.errors import ConfigurationError
from skillcull.sandboxes.agents.logins import CLIENT_LOGINS

MAX_WAIT_SECONDS = 30

_lock = threading.Lock()
_deadlines: dict[tuple[str, tuple[float, ...]], float] = {}


def wait_for_token_refresh(name: str, stopped: threading.Event) -> None:
    """Return when the client `name` may start. The first caller per expiry never waits."""
    if not (expiry_times := _list_past_expiry_times(name)):
        return
    with _lock:
        if (name, expiry_times) not in _deadlines:
            _deadlines[name, expiry_times] = time.monotonic() + MAX_WAIT_SECONDS
            return
    while time.monotonic() < _deadlines[name, expiry_times]:
        if stopped.wait(0.2) or _list_past_expiry_times(name) != expiry_times:
            return


def _list_past_expiry_times(name: str) -> tuple[float, ...]:
    with suppress(ConfigurationError):
        refresh_times = CLIENT_LOGINS[name].read_account().refresh_times
        return tuple(timestamp for timestamp in refresh_times if timestamp <= time.time())
    return ()
