"""Load every skill of the library with its status and its assessment."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from skillcull.core.ledger.queries.canary_runs import load_library_conclusions
from skillcull.core.ledger.queries.skill_usage import count_failures_by_version
from skillcull.core.ledger.releases.publication import load_current_release
from skillcull.core.ledger.releases.rewrite_attempts import load_attempts
from skillcull.core.ledger.releases.versions import load_version_history
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.models.native_listing import NativeListing
from skillcull.core.models.skill import Skill
from skillcull.core.releases.release import Release, SkillStatus
from skillcull.core.releases.rewrites import find_trial_rewrite, is_rewrite
from skillcull.shadow.lifecycle.library_evidence import (
    apply_library_conclusions,
)
from skillcull.shadow.lifecycle.substitutes import add_substitutes
from skillcull.shadow.lifecycle.transitions import AssessedSkill, PendingRewrite
from skillcull.shadow.statistics.assessment import SkillHistory
from skillcull.shadow.statistics.assessor import SkillAssessor
from skillcull.shadow.statistics.episode_log import (
    EpisodeLog,
    VersionEpisodes,
    resolve_version,
)
from skillcull.shadow.usage.scope import UNFILTERED, ReportScope, load_scoped_log
from skillcull.shadow.usage.skill_usage import LibraryUsage, summarize_library_usage

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LibraryReview:
    log: EpisodeLog
    release: Release
    lineages: dict[str, list[str]]
    """Each skill's versions, oldest first."""
    assessor: SkillAssessor
    assessed_skills: list[AssessedSkill]
    """The installed skills, then those that occur only in the log."""
    skills: dict[str, Skill]
    """The installed skills and the rewrites on trial, by name."""
    histories: dict[str, SkillHistory]
    usage: LibraryUsage
    scope: ReportScope
    listings: Sequence[NativeListing]


def review_library(
    db: Connection,
    library: SkillLibrary,
    scope: ReportScope = UNFILTERED,
    listings: Sequence[NativeListing] = (),
) -> LibraryReview:
    """Assess the library on the episodes in `scope`. `listings` are those of the user's agents."""
    scoped_log, release = load_scoped_log(db, scope), load_current_release(db)
    log = scoped_log.restrict_to_scope()
    lineages = load_version_history(db)
    skills = {skill.name: skill for skill in library.list_skills()}
    trials = [find_trial_rewrite(release, library.store, skill) for skill in skills.values()]
    skills |= {child.name: child for child, _ in filter(None, trials)}
    statuses, histories = [], {}
    for status, history in _build_histories(skills, log, release, lineages):
        statuses.append(status)
        histories[status.name] = history
    assessor = SkillAssessor(log)
    assessments = assessor.assess_skills(list(histories.values()))
    pending_rewrites, failures = _load_pending_rewrites(db, release), count_failures_by_version(db)
    assessed_skills = []
    for status, assessment in zip(statuses, assessments, strict=True):
        skill, decision = skills.get(status.name), release.find_decision(status)
        assessed_skills.append(
            AssessedSkill(
                status,
                assessment,
                testable=bool(skill and skill.model_invocable),
                edited=bool(skill and decision and decision.version not in (None, skill.version)),
                same_instructions=bool(
                    skill and status.parent and _has_same_entry(library, skill, status.parent)
                ),
                pending_rewrite=pending_rewrites.get(status.version or ""),
                failures=failures.get(status.version or "", {}),
            )
        )
    assessed_skills = apply_library_conclusions(
        assessed_skills, histories, log, assessor.models, load_library_conclusions(db)
    )
    assessed_skills = add_substitutes(db, assessed_skills, histories, log)
    logger.debug("Assessed %d skills under release %d", len(assessed_skills), release.number)
    usage = summarize_library_usage(db, library, scope, listings, scoped_log)
    return LibraryReview(
        log, release, lineages, assessor, assessed_skills, skills, histories, usage, scope, listings
    )


def _load_pending_rewrites(db: Connection, release: Release) -> dict[str, PendingRewrite]:
    """Return the rewrites that passed the gates and were never applied, by parent version."""
    return {
        attempt.parent: PendingRewrite(attempt.child, attempt.reason)
        for attempt in load_attempts(db)
        if attempt.status == "passed" and attempt.child and not release.find_decision(attempt.child)
    }


def _has_same_entry(library: SkillLibrary, child: Skill, parent_version: str) -> bool:
    parent_files = library.store.read_version_files(parent_version)
    return parent_files[child.entry] == library.read_file(child, child.entry)


def _build_histories(
    skills: dict[str, Skill], log: EpisodeLog, release: Release, lineages: dict[str, list[str]]
) -> Iterator[tuple[SkillStatus, SkillHistory]]:
    name_by_version = {skill.version: skill.name for skill in skills.values()}
    logged: dict[str, dict[str | None, list[VersionEpisodes]]] = defaultdict(dict)
    for key, episodes in log.versions.items():
        version = resolve_version(key, lineages)
        name = name_by_version.get(version or "", episodes.name)
        logged[name].setdefault(version, []).append(episodes)

    def pop_history(status: SkillStatus) -> tuple[SkillStatus, SkillHistory]:
        versions = logged.pop(status.name, {})
        current = versions.pop(status.version, [])
        earlier = [episodes for entries in versions.values() for episodes in entries]
        return status, SkillHistory(
            status.name, current, earlier, status.tested_since, status.p, status.excluded_task_types
        )

    for skill in skills.values():
        yield pop_history(release.get_skill_status(skill))
    for name in sorted(logged):
        version = max(logged[name], key=lambda v: max(e.last_episode for e in logged[name][v]))
        if not is_rewrite(version):  # a rewrite is listed only while it is on trial
            yield pop_history(release.resolve_status(SkillStatus(name, version=version)))
