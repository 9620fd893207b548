"""Cursor's skill listing. Its format is not published, so that of agentskills.io is assumed."""

import os
from collections.abc import Iterator, Sequence

from skillcull.core.models.native_listing import ListingEntry, RenderedListing
from skillcull.core.models.skill import is_user_only
from skillcull.plugin.harnesses.listing_format import ListingFormat, LocatedSkill, format_xml_entry


class Listing(ListingFormat):
    def build_entries(self, skills: Sequence[LocatedSkill]) -> Iterator[ListingEntry]:
        for skill, location in skills:
            if not is_user_only(skill.frontmatter):
                path = os.path.join(location.path, skill.entry)
                yield ListingEntry(skill.name, skill.declared_name, skill.description, path)

    def render(self, entries: Sequence[ListingEntry], model: str | None) -> RenderedListing:
        return RenderedListing(list(map(format_xml_entry, entries)))
