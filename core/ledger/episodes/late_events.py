"""Prevent a team member's MCP calls from changing an episode that has a verified outcome."""

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, func, select

from skillcull.core.ledger import tables
from skillcull.core.ledger.episodes import storage
from skillcull.core.models.episode import Episode
from skillcull.core.utils.hashing import compute_digest

_episode, _outcome = tables.episodes.c, tables.outcomes.c


def detach_late_events(db: Connection, events: Sequence[Episode]) -> list[Episode]:
    """Move offers and reads that follow a verified outcome into episodes of their own.

    `events` must carry the server's timestamps. A read that preceded the outcome, and was delayed
    by a ledger outage, stays in its episode. Call this in the transaction that records the result.
    """
    return [part for event in events for part in _split_event(db, event)]


def _split_event(db: Connection, event: Episode) -> Iterator[Episode]:
    # Only the first event of an episode has a `time`.
    if not event.member or event.time or not event.offers_and_reads:
        yield event
        return
    query = select(tables.episodes).where(_episode.id == storage.replace_nul(event.id))
    stored = db.execute(query.with_for_update()).first()  # the lock excludes a concurrent outcome
    if not stored or stored.source != "verified":
        yield event
        return
    verified_at = db.scalar(
        select(func.min(func.coalesce(_outcome.time, 0))).where(
            _outcome.episode == stored.number, _outcome.source == "verified"
        )
    )
    earlier_reads = [r for r in event.reads if r.time and r.time.timestamp() <= (verified_at or 0)]
    later_reads = [read for read in event.reads if read not in earlier_reads]
    yield Episode(id=event.id, member=event.member, reads=earlier_reads, outcomes=event.outcomes)
    if later_reads or event.offers:
        yield Episode(
            id=compute_digest(event.model_dump_json()),
            time=later_reads[0].time if later_reads else verified_at,
            member=event.member,
            conversation=stored.conversation,
            project=stored.project,
            harness=stored.harness,
            offers=event.offers,
            reads=later_reads,
        )
