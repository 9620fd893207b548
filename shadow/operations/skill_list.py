"""The `list` use case: each skill's cost and use, without the statistics."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel

from skillcull.core.ledger.releases.publication import load_current_release
from skillcull.core.models.enums import LifecycleState
from skillcull.core.models.native_listing import NativeListing
from skillcull.core.operations.workspace import Workspace
from skillcull.core.utils.text import replace_unprintable
from skillcull.shadow.usage.scope import ReportScope
from skillcull.shadow.usage.skill_usage import LibraryUsage, SkillUsage, summarize_library_usage


class _SkillIdentity(BaseModel):
    """A base class, so that these keys precede the usage's in the JSON."""

    name: str
    state: LifecycleState
    pinned: bool
    blocked: bool
    unlisted: bool
    p: float | None
    folder: str
    version: str


class SkillListItem(SkillUsage, _SkillIdentity):
    """The field names are the keys of `list --json`."""


class SkillList(NamedTuple):
    items: list[SkillListItem]
    usage: LibraryUsage


_SORT_KEYS: dict[str, Callable[[SkillListItem], Any]] = {
    "unused": lambda item: (item.reads, -item.listing_tokens),
    "listing_tokens": lambda item: -item.listing_tokens,
    "read_tokens": lambda item: -item.read_tokens,
    "reads": lambda item: -item.reads,
    "last_read": lambda item: -item.last_read.timestamp() if item.last_read else float("inf"),
    "name": lambda item: item.name.casefold(),
}


def build_skill_list(
    workspace: Workspace, scope: ReportScope, listings: Sequence[NativeListing], sort_key: str
) -> SkillList:
    """Return the installed skills, sorted by `sort_key` and then by name."""
    with workspace.ledger.begin_read() as db:
        usage = summarize_library_usage(db, workspace.library, scope, listings)
        release = load_current_release(db)
    items = []
    for skill in workspace.library.list_skills():
        status = release.get_skill_status(skill)
        items.append(
            SkillListItem(
                **vars(usage.skills[skill.name]),
                name=skill.name,
                state=status.state,
                pinned=status.pinned,
                blocked=status.blocked,
                unlisted=status.unlisted,
                p=status.p,
                folder=replace_unprintable(skill.directory),
                version=skill.version,
            )
        )
    return SkillList(sorted(items, key=_SORT_KEYS[sort_key]), usage)
