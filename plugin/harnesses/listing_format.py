"""The interface of a harness package's `listing` module."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.models.native_listing import ListingEntry, RenderedListing
from skillcull.core.models.skill import Skill, SkillLocation
from skillcull.plugin.agent_config.user_config import UserConfig

LocatedSkill = tuple[Skill, SkillLocation]


class ListingFormat(ABC):
    """How one agent lists skills, under the user's settings for `library.project`."""

    def __init__(self, config: UserConfig, library: SkillLibrary) -> None:
        self.config = config
        self.library = library

    @abstractmethod
    def build_entries(self, skills: Sequence[LocatedSkill]) -> Iterator[ListingEntry]:
        """Yield an entry for each of `skills` that the agent lists, in the agent's order."""

    @abstractmethod
    def render(self, entries: Sequence[ListingEntry], model: str | None) -> RenderedListing:
        """Implement `ListingRenderer`."""


def get_text_field(skill: Skill, key: str) -> str:
    """Return a frontmatter field. `Skill.description` has a fallback that most agents lack."""
    value = skill.frontmatter.get(key)
    return value.strip() if isinstance(value, str) else ""


def get_positive_number(value: object, default: float) -> float:
    """Return a setting or an environment variable as a number, or `default` if it is invalid."""
    try:
        number = float(str(value))
    except ValueError:
        return default
    return number if 0 < number < 1e12 else default


def format_xml_entry(entry: ListingEntry) -> str:
    return (
        f"  <skill>\n    <name>{entry.name}</name>\n"
        f"    <description>{entry.description}</description>\n"
        f"    <location>{entry.path}</location>\n  </skill>\n"
    )
