"""Find the episodes that the test result of a commit, a branch or a project applies to."""

from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, Select, func, or_, select

from skillcull.core.ledger.tables import episodes
from skillcull.core.models.commit import GitCommit
from skillcull.core.models.ungraded import UngradedReason

_MIN_HASH_LENGTH = 4
# The other reasons concern one local run, so a CI result is still attributable.
_EXCLUDED_FROM_CI = (
    UngradedReason.DOCUMENTATION_ONLY,
    UngradedReason.OTHER_AUTHOR,
    UngradedReason.TESTS_CHANGED,
)

_episode = episodes.c
_IS_GRADABLE = _episode.changed_files.is_not(False) & (
    _episode.ungraded_reason.is_(None)
    | ~or_(*(_episode.ungraded_reason.startswith(reason.value) for reason in _EXCLUDED_FROM_CI))
)


class GradingState(NamedTuple):
    episode_id: str
    source: str | None
    """The source of the effective outcome."""
    ungraded_reason: str | None
    is_gradable: bool


def find_commit_episodes(db: Connection, commit: GitCommit) -> list[str]:
    """Return the ids of the episodes that made `commit`, or left changes on top of its parent."""
    ends_at_commit = _episode.end_commit.startswith(commit.hash, autoescape=True)
    moved_head = _episode.commit.is_distinct_from(_episode.end_commit)
    committer_ids = db.scalars(select(_episode.id).where(ends_at_commit, moved_head, _IS_GRADABLE))
    return [*committer_ids, *_find_episodes_on_parent(db, commit)]


def find_unverified_branch_episodes(db: Connection, project: Path, branch: str) -> list[str]:
    """Return the ids of the gradable episodes on `branch` that have no verified outcome."""
    is_unverified = _episode.source.is_distinct_from("verified")
    query = _select_project_ids(project).where(_episode.branch == branch)
    return list(db.scalars(query.where(is_unverified, _IS_GRADABLE)))


def find_latest_project_episode(db: Connection, project: Path) -> str | None:
    """Return the id of the latest episode by `time`, or by `recorded` where `time` is null."""
    queries = (
        _select_project_ids(project)
        .add_columns(timestamp)
        .where(condition)
        .order_by(timestamp.desc(), _episode.number.desc())
        for timestamp, condition in (
            (_episode.time, _episode.time.is_not(None)),
            (_episode.recorded, _episode.time.is_(None)),
        )
    )
    rows = [row for query in queries for row in db.execute(query.limit(1))]
    return str(max(rows, key=lambda row: row[1])[0]) if rows else None


def is_episode_gradable(db: Connection, episode_id: str) -> bool:
    return bool(db.scalar(select(_episode.id).where(_episode.id == episode_id, _IS_GRADABLE)))


def find_latest_changing_episode(db: Connection, project: Path) -> GradingState | None:
    """Return the state of the latest episode in `project` that may have changed files."""
    query = (
        select(_episode.id, _episode.source, _episode.ungraded_reason, _IS_GRADABLE)
        .where(_episode.project == str(project), _episode.changed_files.is_not(False))
        .order_by(_episode.time.desc().nulls_last())
    )
    row = db.execute(query.limit(1)).first()
    return GradingState(*row) if row else None


def _find_episodes_on_parent(db: Connection, commit: GitCommit) -> list[str]:
    """Omit episodes of uncertain authorship, since a whole team can start from one parent."""
    # Some transcripts record an abbreviated hash.
    prefixes = [commit.parent[:end] for end in range(_MIN_HASH_LENGTH, len(commit.parent) + 1)]
    is_open = (_episode.end_commit.is_(None) | _episode.end_commit.in_(prefixes)).label("is_open")
    query = select(_episode.id, _episode.member, _episode.author, _episode.branch, is_open).where(
        _episode.commit.in_(prefixes),
        _IS_GRADABLE,
        _episode.author.is_(None) | (_episode.author == commit.author),
        func.coalesce(_episode.time, 0) < commit.time + 1.0,  # git truncates to seconds
    )
    rows = db.execute(query).all()
    on_branch = [row for row in rows if row.branch in commit.branches]
    # The changes may have been made on one branch and committed to a new one.
    candidates = on_branch or [row for row in rows if row.author or not (row.member and row.branch)]
    has_single_member = len({row.member for row in candidates}) == 1
    return [row.id for row in candidates if row.is_open and (row.author or has_single_member)]


def _select_project_ids(project: Path) -> Select[str]:
    """An episode without a project matches every project."""
    matches_project = (_episode.project == str(project)) | _episode.project.is_(None)
    return select(_episode.id).where(matches_project)
