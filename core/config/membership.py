"""The team server that a home belongs to. Hooks import this, so keep its imports minimal."""

import json
import os
from typing import NamedTuple

from skillcull.core.config.home import Home
from skillcull.core.errors import LedgerUnavailableError
from skillcull.core.utils.files import write_atomically

TEAM_ORIGIN_PREFIX = "team:"
"""The prefix of a team skill's origin, which is the same on every member's machine."""


class TeamMembership(NamedTuple):
    server: str
    token: str
    since: float = 0
    """Episodes before this Unix time are not uploaded."""


def load_membership(home: Home) -> TeamMembership | None:
    """Return None outside a team. Raises `LedgerUnavailableError` if the file is corrupt."""
    if not os.path.exists(home.membership):
        return None
    try:
        return TeamMembership(**json.loads(home.membership.read_bytes()))
    except (ValueError, TypeError):
        message = f"{home.membership} is corrupt. Delete it, and run `skillcull install --server`."
        raise LedgerUnavailableError(message) from None


def save_membership(home: Home, membership: TeamMembership) -> None:
    write_atomically(home.membership, json.dumps(membership._asdict()).encode(), durable=True)
