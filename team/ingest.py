"""Stores a member's uploaded episodes, limited to what the token's role may change."""

import logging
from datetime import timedelta
from functools import cache

from sqlalchemy import Connection

from skillcull.core.errors import UnstorableValueError
from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.episodes import storage
from skillcull.core.ledger.episodes.lookup import load_episodes_by_ids
from skillcull.core.ledger.queries import team_ingest
from skillcull.core.ledger.tokens import TokenOwner
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.models.episode import Episode, get_utc_now
from skillcull.core.releases.rewrites import is_rewrite

logger = logging.getLogger(__name__)

_MAX_CLOCK_SKEW = timedelta(minutes=10)
_UNTRUSTED_SOURCES = ("claimed", "inferred")
_COUNTER_FIELDS = ("turns", "tokens", "tool_errors")
"""Known only after the agent stops, which can be after CI has graded its commit."""


def ingest_episodes(
    ledger: Ledger, library: SkillLibrary, owner: TokenOwner, batch: list[Episode]
) -> list[str]:
    """Store `batch`, and return one message for each rejected episode. Rejections are permanent."""
    logger.debug("Ingesting %d episodes from %r", len(batch), owner.name)
    try:
        with ledger.begin_write() as db:
            _resolve_skill_names(db, library, owner, batch)
            return _record_batch(db, owner, batch)
    except UnstorableValueError as error:
        if len(batch) == 1:
            return [f"{batch[0].id}: {error}"]
        return [
            rejection
            for episode in batch
            for rejection in ingest_episodes(ledger, library, owner, [episode])
        ]


def _resolve_skill_names(
    db: Connection, library: SkillLibrary, owner: TokenOwner, batch: list[Episode]
) -> None:
    """Map names to the server's by version: a member's name may denote another skill here."""
    events = [event for episode in batch for event in episode.offers_and_reads]
    versions = {event.version for event in events if event.version and event.version.isalnum()}
    names_by_version, get_skill = team_ingest.find_version_names(db, versions), cache(library.get)
    for event in events:
        if event.version in names_by_version:
            event.skill = names_by_version[event.version]
        elif (
            event.version
            and not is_rewrite(event.version)
            and (skill := get_skill(event.skill))
            and skill.version != event.version
        ):
            event.skill = f"{skill.name}@{owner.name}"


def _record_batch(db: Connection, owner: TokenOwner, batch: list[Episode]) -> list[str]:
    episodes_by_id = {storage.replace_nul(episode.id): episode for episode in batch}
    rows = team_ingest.lock_episodes(db, list(episodes_by_id))
    foreign_ids = sorted(row.id for row in rows if row.member != owner.name)
    rejections = [f"{id_} is the id of someone else's episode" for id_ in foreign_ids]
    accepted = {
        id_: _clamp_times(episode).model_copy(update={"member": owner.name})
        for id_, episode in episodes_by_id.items()
        if id_ not in foreign_ids
    }
    final_ids = set()
    if not owner.has_role("ci"):
        accepted = {id_: _remove_trusted_fields(e) for id_, e in accepted.items() if not e.canary}
        final_ids = {row.id for row in rows if row.is_final}
        for stored in load_episodes_by_ids(db, list(final_ids & accepted.keys())).values():
            if _adds_offers_or_reads(accepted[stored.id], stored):
                rejections.append(
                    f"{stored.id} already has a verified outcome, so its offers and reads on the "
                    "server are final"
                )
            accepted[stored.id] = _restrict_to_late_fields(accepted[stored.id], stored)
    # Each upload is the whole episode, and a transcript can retract what a hook recorded.
    mutable_ids = accepted.keys() - final_ids
    team_ingest.delete_retractable_events(db, [row.number for row in rows if row.id in mutable_ids])
    storage.record_episodes(db, list(accepted.values()))
    return rejections


def _clamp_times(episode: Episode) -> Episode:
    """Remove future times, which would evade retention and erasure, and outrank corrections."""
    current_time = get_utc_now()
    episode.time = episode.time and min(episode.time, current_time)
    for read in episode.reads:
        read.time = read.time and min(read.time, current_time)
    for outcome in episode.outcomes:
        # The time is part of an outcome's key, so clamping would duplicate it on each upload.
        if outcome.time and outcome.time > current_time + _MAX_CLOCK_SKEW:
            outcome.time = None
    return episode


def _remove_trusted_fields(episode: Episode) -> Episode:
    """Downgrade outcomes to `claimed` and drop `oracle`: an agent sets no verdict or label."""
    outcomes = [
        outcome
        if outcome.source in _UNTRUSTED_SOURCES
        else outcome.model_copy(update={"source": "claimed"})
        for outcome in episode.outcomes
    ]
    extra = {key: value for key, value in episode.extra.items() if key.casefold() != "oracle"}
    return episode.model_copy(update={"outcomes": outcomes, "extra": extra})


def _adds_offers_or_reads(upload: Episode, stored: Episode) -> bool:
    def get_keys(episode: Episode) -> set[tuple[object, ...]]:
        offers = {(offer.skill, offer.version, offer.offered, offer.p) for offer in episode.offers}
        return offers | {(read.skill, read.version) for read in episode.reads}

    return not get_keys(upload) <= get_keys(stored)


def _restrict_to_late_fields(upload: Episode, stored: Episode) -> Episode:
    """Keep only what may be added after a verified outcome: outcomes and missing counters."""
    missing_fields = [name for name in _COUNTER_FIELDS if getattr(stored, name) is None]
    counters = {name: getattr(upload, name) for name in missing_fields}
    return Episode(id=upload.id, member=upload.member, outcomes=upload.outcomes, **counters)
