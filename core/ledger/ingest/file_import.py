"""Import episode files into the ledger."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path

from sqlalchemy import Connection, update

from skillcull.core.errors import InvalidInputError
from skillcull.core.ledger import tables
from skillcull.core.ledger.episodes import lookup, storage
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.models.episode import Episode
from skillcull.core.models.episode_file import list_unknown_fields, read_episodes
from skillcull.core.models.skill import Skill
from skillcull.core.redaction.redactor import may_be_same_text

logger = logging.getLogger(__name__)

_IDENTIFYING_FIELDS = ("time", "conversation", "task", "task_id", "task_type", "harness", "model")


@dataclass
class FileImportSummary:
    new_count: int = 0
    existing_count: int = 0
    unverified_count: int = 0
    unknown_fields: set[str] = field(default_factory=set)


def import_episode_file(
    db: Connection, path: Path, library: SkillLibrary, summary: FileImportSummary
) -> None:
    """Record the episodes in `path`, and add their counts to `summary`.

    Raises:
        InvalidInputError: A line is invalid or conflicts with an earlier episode. The caller must
            roll back the transaction.
    """
    get_skill = cache(library.get)
    lines = read_episodes(path)
    while batch := list(islice(lines, storage.BATCH_SIZE)):
        known_episodes = lookup.load_episodes_by_ids(db, (episode.id for _, episode in batch))
        for line_number, episode in batch:
            fill_missing_versions(episode, get_skill)
            old = known_episodes.setdefault(episode.id, episode)
            if old.task != episode.task:
                _repair_misdecoded_task(db, old, episode.task)
            if old is not episode and (field_name := next(_find_conflicts(old, episode), None)):
                raise InvalidInputError(
                    f"{path}, line {line_number}: {field_name}: an earlier episode has the id "
                    f"{episode.id} and a different value; give each episode a unique id"
                )
            summary.new_count += old is episode
            summary.existing_count += old is not episode
            sources = {outcome.source for outcome in episode.outcomes}
            is_trusted = "verified" in sources or (episode.canary and "judged" in sources)
            summary.unverified_count += bool(sources) and not is_trusted
            summary.unknown_fields.update(list_unknown_fields(episode))
        storage.record_episodes(db, [episode for _, episode in batch])
        logger.debug("Imported %s up to line %d.", path, batch[-1][0])


def fill_missing_versions(episode: Episode, get_skill: Callable[[str], Skill | None]) -> None:
    """Set the installed version on each offer and read that has none."""
    for item in episode.offers_and_reads:
        if item.version is None and (skill := get_skill(item.skill)):
            item.version = skill.version


def _repair_misdecoded_task(db: Connection, old: Episode, task: str | None) -> None:
    """Version 0.1.0 stored some UTF-8 files as cp1252, which only the file itself can prove."""
    if task and old.task == task.encode().decode("cp1252", errors="replace"):
        old.task = task
        db.execute(update(tables.episodes).where(tables.episodes.c.id == old.id).values(task=task))


def _find_conflicts(old: Episode, new: Episode) -> Iterator[str]:
    """Yield the fields in which `new` contradicts `old`."""
    for name in _IDENTIFYING_FIELDS:
        stored, imported = getattr(old, name), getattr(new, name)
        # Stored text may have been redacted by other rules.
        if stored is None or imported is None or stored == imported:
            continue
        if not (isinstance(stored, str) and may_be_same_text(stored, imported)):
            yield name
    old_offers = {offer.skill: (offer.offered, offer.p) for offer in old.offers}
    if any(old_offers.get(o.skill, (o.offered, o.p)) != (o.offered, o.p) for o in new.offers):
        yield "offers"
    pairs = zip(old.reads, new.reads, strict=False)
    if any(a.skill != b.skill and b.time is None for a, b in pairs):
        yield "reads"
    for outcome in new.outcomes:
        rewards = {other.reward for other in old.outcomes if other.source == outcome.source}
        if rewards and outcome.time is None and outcome.reward not in rewards:
            yield "reward"
