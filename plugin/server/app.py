"""Define the MCP server and its tools."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Annotated, TypeVar

from mcp.server.mcpserver import Context, MCPServer
from mcp_types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from skillcull.core.errors import SkillcullError
from skillcull.core.models.enums import FailureCategory
from skillcull.core.models.episode import UnitInterval
from skillcull.core.utils.text import replace_unprintable
from skillcull.plugin.common import responses
from skillcull.plugin.common.caller import ToolCaller
from skillcull.plugin.server.identity import CallerIdentifier
from skillcull.plugin.server.initializer import BackgroundInitializer
from skillcull.plugin.server.skills_extension import SkillsExtension
from skillcull.plugin.server.tool_service import ToolService

logger = logging.getLogger(__name__)

MAX_SLATE_LIMIT = 50

T = TypeVar("T")
# The schemas cost tokens in every conversation, so they omit the null type and default.
OptionalParameter = Annotated[
    T | SkipJsonSchema[None], Field(json_schema_extra=lambda schema: schema.pop("default"))
]

# Without this, Claude Code defers the tools until the model searches for them.
_ALWAYS_LOAD_META = {"anthropic/alwaysLoad": True}


def build_server(initializer: BackgroundInitializer) -> MCPServer[None]:
    """Build a server for one stdio connection, or for any number of HTTP requests."""
    service = ToolService(initializer)
    identifier = CallerIdentifier(initializer.home)

    @asynccontextmanager
    async def run_lifespan(_: MCPServer[None]) -> AsyncIterator[None]:
        with initializer.run_in_background():
            yield

    def run_tool(ctx: Context, handler: Callable[[ToolCaller], str]) -> CallToolResult:
        caller = identifier.identify_tool_call(ctx.request_context)
        try:
            text, is_error = handler(caller), False
        except (SkillcullError, OSError) as error:
            logger.debug("A tool call failed with %s", type(error).__name__)
            text, is_error = replace_unprintable(str(error)), True
        return CallToolResult(content=[TextContent(text=text)], is_error=is_error)

    def find_skills(
        ctx: Context, task: str, limit: Annotated[int, Field(ge=1, le=MAX_SLATE_LIMIT)] = 5
    ) -> CallToolResult:
        return run_tool(ctx, lambda caller: service.find_skills(caller, task, limit).render_text())

    def read_skill(
        ctx: Context,
        name: str,
        file: OptionalParameter[str] = None,
        episode: OptionalParameter[str] = None,
        page: int = 1,
    ) -> CallToolResult:
        return run_tool(
            ctx, lambda caller: service.read_skill(caller, name, file, episode, page).render_text()
        )

    def report_outcome(
        ctx: Context,
        reward: UnitInterval,
        failure: OptionalParameter[FailureCategory] = None,
        episode: OptionalParameter[str] = None,
    ) -> CallToolResult:
        def record_outcome(caller: ToolCaller) -> str:
            service.report_outcome(caller, reward, failure, episode)
            return responses.OUTCOME_RECORDED

        return run_tool(ctx, record_outcome)

    server = MCPServer(
        "skillcull",
        instructions=responses.INSTRUCTIONS,
        version=version("skillcull"),
        lifespan=run_lifespan,
        extensions=[SkillsExtension(service, identifier)],
        log_level=None,
    )
    for tool, description in (
        (find_skills, responses.FIND_SKILLS_DESCRIPTION),
        (read_skill, responses.READ_SKILL_DESCRIPTION),
        (report_outcome, responses.REPORT_OUTCOME_DESCRIPTION),
    ):
        # The tools write only to the ledger. Without this hint, Codex asks for approval.
        annotations = ToolAnnotations(read_only_hint=True)
        server.add_tool(
            tool, description=description, annotations=annotations, meta=_ALWAYS_LOAD_META
        )
    return server
