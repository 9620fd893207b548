"""OpenCode's skill listing, which has no budget."""

import os
from collections.abc import Iterator, Sequence

from skillcull.core.models.native_listing import ListingEntry, RenderedListing
from skillcull.plugin.agent_config.user_config import SkillAccess
from skillcull.plugin.harnesses.listing_format import (
    ListingFormat,
    LocatedSkill,
    format_xml_entry,
    get_text_field,
)
from skillcull.plugin.harnesses.opencode.access import load_access_rule

_IGNORED_DIRECTORIES_BY_VARIABLE = {
    "OPENCODE_DISABLE_EXTERNAL_SKILLS": ("/.claude/skills/", "/.agents/skills/"),
    "OPENCODE_DISABLE_CLAUDE_CODE": ("/.claude/skills/",),
    "OPENCODE_DISABLE_CLAUDE_CODE_SKILLS": ("/.claude/skills/",),
}


class Listing(ListingFormat):
    def build_entries(self, skills: Sequence[LocatedSkill]) -> Iterator[ListingEntry]:
        get_access = load_access_rule(self.config, self.library.project)
        ignored_directories = [
            directory
            for variable, directories in _IGNORED_DIRECTORIES_BY_VARIABLE.items()
            if os.environ.get(variable, "").lower() in ("1", "true")
            for directory in directories
        ]
        for skill, location in skills:
            name, description = get_text_field(skill, "name"), get_text_field(skill, "description")
            if not (name and description) or get_access(skill, location) is not SkillAccess.ENABLED:
                continue
            for copy in (location, *skill.get_locations("opencode")):
                if not any(directory in copy.path for directory in ignored_directories):
                    path = os.path.join(copy.path, skill.entry)
                    yield ListingEntry(skill.name, name, description, path)
                    break

    def render(self, entries: Sequence[ListingEntry], model: str | None) -> RenderedListing:
        return RenderedListing(list(map(format_xml_entry, entries)))
