"""Load, publish and roll back releases."""

import getpass
import logging
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from sqlalchemy import Connection, func, insert, select

from skillcull.core.config.home import Home
from skillcull.core.errors import ConflictError, NotFoundError
from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.releases.lineages import create_lineages, load_lineages, save_lineages
from skillcull.core.ledger.releases.objects import fetch_shared_objects
from skillcull.core.ledger.tables import releases
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.models.episode import get_utc_now
from skillcull.core.releases.lineage import serialize_lineages
from skillcull.core.releases.release import Release, SkillStatus, StatusChange
from skillcull.core.utils.files import write_atomically
from skillcull.core.utils.object_store import ObjectStore
from skillcull.core.utils.text import to_single_line

logger = logging.getLogger(__name__)

PublishResult = tuple[Release, list[StatusChange]]


def load_current_release(db: Connection) -> Release:
    snapshot = db.scalar(select(releases.c.snapshot).order_by(releases.c.number.desc()).limit(1))
    release = Release.from_json(snapshot) if snapshot else Release()
    return replace(release, lineages=load_lineages(db))


def get_latest_release_number(db: Connection) -> int:
    """Return 0 if no release was published."""
    return db.scalar(select(func.max(releases.c.number))) or 0


def load_release(db: Connection, number: int) -> Release:
    """Return release `number` without lineages, or release 0 if there is no such release."""
    snapshot = db.scalar(select(releases.c.snapshot).where(releases.c.number == number))
    return Release.from_json(snapshot) if snapshot else Release()


def load_release_history(db: Connection) -> list[Release]:
    """Return every release, indexed by its number."""
    snapshots = db.scalars(select(releases.c.snapshot).order_by(releases.c.number))
    parsed, lineages = [*map(Release.from_json, snapshots)], load_lineages(db)
    return [Release(), *(replace(release, lineages=lineages) for release in parsed)]


def publish_release(
    ledger: Ledger,
    summary: str,
    decide: Callable[[Release], Iterable[SkillStatus]],
    *,
    library: SkillLibrary | None = None,
    automatic: bool = False,
    holdout: float | None = None,
    selectors: Mapping[str, str] = {},
) -> PublishResult:
    """Publish a release with updated statuses, unless nothing would change.

    Args:
        decide: Returns the new statuses for the current release. It runs under the write lock.
        automatic: A rollback skips this release, and undoes the user's last one.
        holdout: The new holdout proportion. None keeps the current one.
        selectors: New selector names, by `Release` field.

    Returns:
        The current release afterwards, and the status changes.
    """

    def build_release(_: Connection, release: Release) -> Release:
        return Release(
            summary=summary,
            previous=release.previous if automatic else release.number,
            statuses=release.merge_statuses(decide(release)),
            holdout=release.holdout if holdout is None else holdout,
            selector=selectors.get("selector", release.selector),
            ranker=selectors.get("ranker", release.ranker),
        )

    return _insert_release(ledger, build_release, library)


def roll_back_release(
    ledger: Ledger, target_number: int | None = None, library: SkillLibrary | None = None
) -> PublishResult:
    """Publish `target_number` again, by default the previous release. Automatic blocks stay.

    Raises:
        ConflictError: There is no previous release.
        NotFoundError: There is no release `target_number`.
    """

    def build_release(db: Connection, release: Release) -> Release:
        number = release.previous if target_number is None else target_number
        if number is None:
            raise ConflictError("There is nothing to roll back.")
        if not 0 <= number <= release.number:
            raise NotFoundError(f"There is no release {number}; see `skillcull history`.")
        earlier = load_release(db, number)
        blocks = (
            replace(earlier.resolve_status(s), blocked=True, automatic=True, reason=s.reason)
            for s in release.statuses
            if s.automatic
        )
        summary = f"roll back to release {number}"
        return replace(earlier, summary=summary, statuses=earlier.merge_statuses(blocks))

    return _insert_release(ledger, build_release, library, is_rollback=True)


def update_release_file(ledger: Ledger) -> None:
    """Synchronise the home's release and lineage files, which servers read, with the ledger."""
    with ledger.begin_read() as db:
        fetch_shared_objects(db, ObjectStore(ledger.home.objects))
        if not _get_outdated_copies(ledger.home, load_current_release(db)):
            return
    with ledger.begin_write() as db:  # so that a slower process cannot write an older release
        for path, content in _get_outdated_copies(ledger.home, load_current_release(db)).items():
            write_atomically(path, content, durable=True)


def _get_outdated_copies(home: Home, release: Release) -> dict[Path, bytes]:
    """Return the expected content by path. Lineages are written first: a block needs its own."""
    # A member also extends the lineages of the team's decisions.
    is_member = home.team_release.exists()
    lineages = release.lineages if is_member else release.get_active_lineages()
    copies = {
        home.lineages: serialize_lineages(lineages).encode(),
        home.release: release.to_json().encode(),
    }
    return {
        path: content
        for path, content in copies.items()
        if (path.read_bytes() != content if path.exists() else release.number or lineages)
    }


def request_enforcement(home: Home, library: SkillLibrary | None) -> None:
    """Mark the harness settings as outdated, for the next command or a running server."""
    write_atomically(
        home.enforcement_marker, os.fsencode("" if library is None else library.project)
    )


def format_release_history(history: list[Release]) -> str:
    lines = []
    for release, earlier in pairwise(reversed(history)):
        heading = f"{release.number}: {release.summary} ({release.author}, {release.time})"
        lines.append(to_single_line(heading))
        changes = release.list_changes_since(earlier)
        lines += (f"    {to_single_line(str(change))}" for change in changes)
    return "\n".join([*lines, f"0: {history[0].summary}"])


def format_publish_result(result: PublishResult) -> str:
    release, changes = result
    summary = f"{'' if changes else 'No skill changed. '}Release {release.number} is in force."
    return "\n".join([*(to_single_line(str(change)) for change in changes), summary])


def _insert_release(
    ledger: Ledger,
    build_release: Callable[[Connection, Release], Release],
    library: SkillLibrary | None,
    is_rollback: bool = False,
) -> PublishResult:
    listing = library.save_listing() if library is not None else None
    with ledger.begin_write() as db:
        old = load_current_release(db)
        time = get_utc_now().isoformat(timespec="seconds")
        new = replace(
            build_release(db, old),
            number=old.number + 1,
            time=time,
            author=ledger.author or _get_username(),
            library=listing,
            lineages=old.lineages,
        )
        changes = new.list_changes_since(old)
        is_unchanged = not changes and _get_release_settings(new) == _get_release_settings(old)
        if is_unchanged and new.previous in (old.number, old.previous):
            return old, []
        request_enforcement(ledger.home, library)
        if not is_rollback:  # a restored decision keeps its lineage
            _initialize_lineages(db, ledger.home, old, new, library)
        db.execute(insert(releases).values(number=new.number, snapshot=new.to_json()))
    logger.debug("Published release %d with %d status changes.", new.number, len(changes))
    update_release_file(ledger)
    return new, changes


def _initialize_lineages(
    db: Connection, home: Home, old: Release, new: Release, library: SkillLibrary | None
) -> None:
    """A new decision on a skill that was already unavailable inherits the earlier lineage."""
    decided = [
        s for key, s in new.inheritable_statuses.items() if old.inheritable_statuses.get(key) != s
    ]
    if not decided:
        return
    skills = [] if library is None else library.list_skills()
    for lineage in create_lineages(db, ObjectStore(home.objects), decided, new, skills):
        earlier = old.find_decision(new.inheritable_statuses[lineage.key])
        if earlier and not earlier.is_available and (inherited := old.get_lineage(earlier)):
            descendants = {*inherited.versions, *inherited.origins}
            unrelated = tuple(
                identifier for identifier in lineage.unrelated if identifier not in descendants
            )
            lineage = replace(lineage, unrelated=unrelated).merge(inherited)
        save_lineages(db, [lineage])


def _get_release_settings(release: Release) -> tuple[object, ...]:
    return release.holdout, release.selector, release.ranker


def _get_username() -> str:
    with suppress(OSError, KeyError):  # containers often run as a user with no name
        return getpass.getuser()
    return "unknown"
