"""Gemini CLI's skill listing, which has no budget."""

import os
from collections.abc import Iterator, Sequence

from skillcull.core.models.native_listing import ListingEntry, RenderedListing
from skillcull.plugin.agent_config.user_config import SkillAccess
from skillcull.plugin.harnesses.gemini_cli.access import load_access_rule
from skillcull.plugin.harnesses.listing_format import (
    ListingFormat,
    LocatedSkill,
    format_xml_entry,
    get_text_field,
)


class Listing(ListingFormat):
    def build_entries(self, skills: Sequence[LocatedSkill]) -> Iterator[ListingEntry]:
        get_access = load_access_rule(self.config, self.library.project)
        for skill, location in skills:
            name, description = get_text_field(skill, "name"), get_text_field(skill, "description")
            if name and description and get_access(skill, location) is SkillAccess.ENABLED:
                path = os.path.join(location.path, skill.entry)
                yield ListingEntry(skill.name, name, description, path)

    def render(self, entries: Sequence[ListingEntry], model: str | None) -> RenderedListing:
        # The `activate_skill` tool repeats each name, in its description and in its schema.
        return RenderedListing([f"{format_xml_entry(e)}, '{e.name}',\"{e.name}\"" for e in entries])
