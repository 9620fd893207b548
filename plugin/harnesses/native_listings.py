"""Determine which skills each of the user's agents lists."""

import os
from collections.abc import Iterator, Sequence
from importlib import import_module

from skillcull.core.library.discovery.precedence import SHADOWING_HARNESSES, get_native_name
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.models.native_listing import NativeListing
from skillcull.core.models.skill import Skill
from skillcull.plugin.agent_config.user_config import UserConfig
from skillcull.plugin.harnesses import registry
from skillcull.plugin.harnesses.hide_support import find_unlist_obstacles
from skillcull.plugin.harnesses.listing_format import ListingFormat, LocatedSkill
from skillcull.plugin.harnesses.visibility import NativeVisibility


def load_native_listings(library: SkillLibrary) -> list[NativeListing]:
    """Return one listing for each installed agent, for a conversation in `library.project`."""
    skills = library.list_skills()
    return [
        _load_listing(library, harness, skills)
        for harness in registry.HARNESS_TITLES
        if os.path.isdir(registry.load_settings_adapter(harness).get_config_directory())
    ]


def _load_listing(library: SkillLibrary, harness: str, skills: Sequence[Skill]) -> NativeListing:
    # `UserConfig` omits skillcull's own edits, which `NativeVisibility` accounts for.
    visibility = NativeVisibility(library.home, harness)
    visible = [skill for skill in skills if visibility.is_listed_natively(skill)]
    module = import_module(f"{registry.get_package_name(harness)}.listing")
    listing_format: ListingFormat = module.Listing(UserConfig(library.home, harness), library)
    entries = list(listing_format.build_entries(list(_locate_skills(library, harness, visible))))
    listed_names = {entry.skill for entry in entries}
    listed = (skill for skill in visible if skill.name in listed_names)
    obstacles = find_unlist_obstacles(library.home, harness, listed)
    return NativeListing(harness, entries, listing_format.render, obstacles)


def _locate_skills(
    library: SkillLibrary, harness: str, skills: Sequence[Skill]
) -> Iterator[LocatedSkill]:
    """Yield each copy that `harness` loads: one for each file, and for each name if it shadows."""
    copies_by_key: dict[str, list[LocatedSkill]] = {}
    for skill in skills:
        locations = skill.get_locations(harness)
        if len(locations) > 1:
            locations = list({os.path.realpath(x.path): x for x in reversed(locations)}.values())
        for location in locations:
            name = get_native_name(skill, location, harness)
            key = name if harness in SHADOWING_HARNESSES else location.path
            copies_by_key.setdefault(key, []).append((skill, location))
    for key, copies in copies_by_key.items():
        loaded = library.get(key, harness) if len(copies) > 1 else None
        yield next((copy for copy in copies if loaded and copy[0].name == loaded.name), copies[0])
