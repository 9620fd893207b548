"""The list of skills that an agent adds to every conversation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from skillcull.core.models.hide_obstacle import HideObstacle


class ListingEntry(NamedTuple):
    """One item of a listing, before the agent's budget is applied."""

    skill: str | None
    """The skill's name in the library. None for a command, which only shares the budget."""
    name: str
    """The name as the agent lists it."""
    description: str
    path: str = ""
    """The path of `SKILL.md` as the agent lists it."""


@dataclass(frozen=True)
class RenderedListing:
    lines: list[str]
    """The text that the model receives for each entry. It is empty for an omitted one."""
    budget: int | None = None
    """In tokens, as the agent counts them."""
    is_over_budget: bool = False
    """If False, removing an entry changes no other entry's text."""
    truncated: Sequence[ListingEntry] = ()
    """The entries whose description is shortened."""
    dropped: Sequence[ListingEntry] = ()
    """The entries that lose their whole description, or their line, to the budget."""


ListingRenderer = Callable[[Sequence[ListingEntry], str | None], RenderedListing]
"""Formats entries for a model, whose context window can set the budget. None is the model that
the agent is configured to start with."""


@dataclass(frozen=True)
class NativeListing:
    harness: str
    entries: Sequence[ListingEntry]
    render: ListingRenderer
    obstacles: Mapping[str, HideObstacle] = field(default_factory=dict)
    """By skill: why `unlist` would leave it in this listing."""
