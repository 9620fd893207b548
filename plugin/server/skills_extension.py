"""The MCP Skills extension, served from the same release as the tools."""

import base64
import hashlib
import os
from typing import Any
from urllib.parse import quote, unquote

import yaml
from anyio import to_thread
from mcp.extensions.skills import types
from mcp.extensions.skills.server import Skills
from mcp.shared.exceptions import MCPError
from mcp_types import (
    BlobResourceContents,
    ReadResourceRequestParams,
    ReadResourceResult,
    TextResourceContents,
)
from mcp_types.jsonrpc import INVALID_PARAMS

from skillcull.core.errors import SkillcullError
from skillcull.core.models.skill import Skill
from skillcull.core.utils import frontmatter
from skillcull.plugin.common.caller import ToolCaller
from skillcull.plugin.server.identity import CallerIdentifier, RequestContext
from skillcull.plugin.server.tool_service import ToolService

_SCHEME = "skill://"
_ENTRY_FILE = "SKILL.md"
_BOOLEAN_STRINGS = ("true", "false")
_PAGE_SIZE = 200
_MAX_DESCRIPTION_LENGTH = 1024


class SkillsExtension(Skills):
    """Serves only skills that conform to the standard. Hosts reject others, so tools serve them."""

    def __init__(self, service: ToolService, identifier: CallerIdentifier) -> None:
        super().__init__(list_skills=self._handle_list, get_skill=self._handle_get)
        self._service = service
        self._identifier = identifier
        self._requested_skills: set[tuple[str, str]] = set()

    async def _handle_list(
        self, ctx: RequestContext, params: types.ListSkillsRequestParams
    ) -> types.ListSkillsResult:
        def build_page() -> types.ListSkillsResult:
            after = params.cursor or ""
            skills = self._service.library.list_skills(after, _PAGE_SIZE + 1)
            conforming = [*filter(_is_conforming, skills[:_PAGE_SIZE])]
            caller = self._identifier.identify_request(ctx)
            offered = self._service.offer_page(caller, conforming, is_first=not after)
            cursor = skills[_PAGE_SIZE - 1].name if len(skills) > _PAGE_SIZE else None
            entries = [self._build_entry(caller, skill) for skill in offered]
            return types.ListSkillsResult(skills=entries, next_cursor=cursor)

        return await to_thread.run_sync(build_page)

    async def _handle_get(
        self, ctx: RequestContext, params: types.GetSkillRequestParams
    ) -> types.GetSkillResult:
        caller = self._identifier.identify_request(ctx)
        skill, _ = await to_thread.run_sync(self._resolve_uri, caller, params.uri)
        self._requested_skills.add((caller.member or caller.conversation, skill.name))
        return types.GetSkillResult(
            skill=await to_thread.run_sync(self._build_entry, caller, skill)
        )

    async def read_resource(
        self, ctx: RequestContext, params: ReadResourceRequestParams
    ) -> ReadResourceResult | None:
        if not params.uri.startswith(_SCHEME):
            return None
        content = await to_thread.run_sync(
            self._read_and_record, self._identifier.identify_request(ctx), params.uri
        )
        try:
            resource: Any = TextResourceContents(uri=params.uri, text=content.decode())
        except UnicodeDecodeError:
            resource = BlobResourceContents(uri=params.uri, blob=base64.b64encode(content).decode())
        return ReadResourceResult(contents=[resource])

    def _read_and_record(self, caller: ToolCaller, uri: str) -> bytes:
        skill, path = self._resolve_uri(caller, uri)
        content = self._render_file(caller, skill, path)
        # A host may prefetch files into its cache. Only a preceding `skills/get` indicates use.
        is_requested = (caller.member or caller.conversation, skill.name) in self._requested_skills
        self._service.record_read(
            caller, skill, path, len(content), via="served" if is_requested else "fetched"
        )
        return content

    def _resolve_uri(self, caller: ToolCaller, uri: str) -> tuple[Skill, str]:
        name, _, path = unquote(uri.removeprefix(_SCHEME)).partition("/")
        try:
            skill = self._service.skill_resolver.resolve_skill(caller, name)
        except SkillcullError as error:
            raise MCPError(INVALID_PARAMS, str(error)) from None
        path = skill.entry if path == _ENTRY_FILE else path
        if skill.name != name or path not in skill.files or not _is_conforming(skill):
            raise MCPError(INVALID_PARAMS, f"{uri} is not served here; try the read_skill tool.")
        return skill, path

    def _build_entry(self, caller: ToolCaller, skill: Skill) -> types.Skill:
        resources = []
        for path in skill.files:
            content = self._render_file(caller, skill, path)
            digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
            uri = _build_uri(skill, _ENTRY_FILE if path == skill.entry else path)
            resources.append(types.SkillResource(uri=uri, digest=digest, size=len(content)))
        return types.Skill(
            uri=_build_uri(skill, _ENTRY_FILE),
            frontmatter=_build_frontmatter(skill),
            resources=resources,
        )

    def _render_file(self, caller: ToolCaller, skill: Skill, path: str) -> bytes:
        """Re-serialise the entry file's frontmatter, because hosts parse it as strict YAML."""
        if path != skill.entry:
            return self._service.library.read_file(skill, path)
        body = frontmatter.parse_document(self._service.library.read_skill_text(skill)).body
        # Without a session id, the listed digest holds for every conversation.
        body, notes = self._service.expand_entry(caller._replace(conversation=""), skill, body)
        header = yaml.dump(
            _build_frontmatter(skill), Dumper=_QuotingDumper, sort_keys=False, width=2**20
        )
        return f"---\n{header}---\n{notes.render_text()}{body}".encode()


class _QuotingDumper(yaml.SafeDumper):
    """Quotes every string, so that YAML 1.1 and 1.2 parse it identically."""


_QuotingDumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"')
)


def _build_frontmatter(skill: Skill) -> dict[str, Any]:
    flags = {
        key: value == "true"
        for key, value in skill.frontmatter.items()
        if value in _BOOLEAN_STRINGS
    }
    return skill.frontmatter | flags | {"name": skill.name, "description": skill.description}


def _is_conforming(skill: Skill) -> bool:
    return types.is_skill_name(skill.name) and 0 < len(skill.description) <= _MAX_DESCRIPTION_LENGTH


def _build_uri(skill: Skill, path: str) -> str:
    return f"{_SCHEME}{skill.name}/{quote(os.fsencode(path))}"
