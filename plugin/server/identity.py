"""Identify the conversation, harness and team member behind an MCP request."""

from collections.abc import Mapping
from typing import Any

from mcp.server.context import ServerRequestContext

from skillcull.core.config.home import Home
from skillcull.core.models.episode import generate_id
from skillcull.core.utils.text import to_single_line
from skillcull.plugin.common.call_notes import pop_call_note
from skillcull.plugin.common.caller import CONVERSATION_KEY, TOKEN_OWNER_KEY, ToolCaller
from skillcull.plugin.harnesses.registry import HARNESS_TITLES

RequestContext = ServerRequestContext[Any, Any]

_MAX_LABEL_LENGTH = 200


class CallerIdentifier:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._stdio_connection_id = generate_id()

    def identify_request(self, context: RequestContext) -> ToolCaller:
        """Use the conversation id in `_meta`. Without one, a connection is one conversation."""
        connection_id, member = self._stdio_connection_id, None
        if context.request is not None:
            connection_id = context.request.headers.get("mcp-session-id") or generate_id()
            member = context.request.scope[TOKEN_OWNER_KEY].name
        meta, client = context.meta or {}, context.session.client_params
        conversation = meta.get(CONVERSATION_KEY) or meta.get("sessionId") or connection_id
        client_name = _to_label(client.client_info.name if client else "")
        harnesses = (name for name in HARNESS_TITLES if client_name.startswith(name))
        harness = next(harnesses, client_name or None)
        return ToolCaller(_to_label(str(conversation)), harness, member=member)

    def identify_tool_call(self, context: RequestContext) -> ToolCaller:
        """Prefer the call note that a local hook saved for this call, and consume it."""
        caller = self.identify_request(context)
        if caller.member:
            return caller
        meta: Mapping[str, Any] = context.meta or {}
        params = context.params or {}
        call_id = meta.get("claudecode/toolUseId") or meta.get("callId")
        note = pop_call_note(self._home, params["name"], params.get("arguments") or {}, call_id)
        return ToolCaller(note.conversation, note.harness, note.episode) if note else caller


def _to_label(text: str) -> str:
    return to_single_line(text)[:_MAX_LABEL_LENGTH]
