"""The identity of a tool call's client."""

from typing import NamedTuple

CONVERSATION_KEY = "skillcull/conversation"
"""A `_meta` key, for clients that multiplex conversations over one connection."""

TOKEN_OWNER_KEY = "skillcull.token_owner"
"""The ASGI scope key under which the team server stores the request's token owner."""


class ToolCaller(NamedTuple):
    conversation: str
    harness: str | None = None
    episode: str | None = None
    """The id of the episode that a hook opened, if hooks are installed."""
    member: str | None = None
    """The team member, for an HTTP call. Such a call is remote, and keeps no in-process state."""

    @property
    def local_harness(self) -> str | None:
        """The caller's harness, if it runs on this machine."""
        return None if self.member else self.harness
