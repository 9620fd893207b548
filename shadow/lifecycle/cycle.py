"""Unattended releases: the actions in `auto_apply`, the holdout, and updates to live tests."""

import logging
import os
import time
from collections.abc import Iterator, Sequence

from skillcull.core.config.settings import load_settings
from skillcull.core.ledger.releases.publication import (
    PublishResult,
    load_current_release,
    publish_release,
)
from skillcull.core.models.native_listing import NativeListing
from skillcull.core.operations.workspace import Workspace
from skillcull.core.releases.release import Release, SkillStatus
from skillcull.core.utils.files import create_private_file
from skillcull.shadow.lifecycle.apply import apply_proposals
from skillcull.shadow.lifecycle.live_tests import update_live_test
from skillcull.shadow.lifecycle.proposals import list_proposals
from skillcull.shadow.lifecycle.review import review_library

logger = logging.getLogger(__name__)

_THROTTLE_THRESHOLD_SECONDS = 1
_THROTTLE_FACTOR = 10


def run_cycle(
    workspace: Workspace, listings: Sequence[NativeListing] = ()
) -> Iterator[PublishResult]:
    """Apply the actions in `lifecycle.auto_apply`, then update the live tests.

    Without `listings`, nothing is unlisted.
    """
    actions = load_settings(workspace.home).lifecycle.auto_apply
    proposals = list_proposals(workspace, listings=listings) if actions else []
    unattended = (p for p in proposals if not p.writes_files and not p.transition.exceeds_quota)
    if selected := [proposal for proposal in unattended if proposal.action in actions]:
        yield apply_proposals(workspace, selected, is_auto_apply=True)
    yield from update_live_tests(workspace)


def update_live_tests(workspace: Workspace) -> Iterator[PublishResult]:
    """Publish new offer probabilities and a changed holdout. Without a test, skip the analysis."""
    holdout = load_settings(workspace.home).lifecycle.holdout
    with workspace.ledger.begin_read() as db:
        release = load_current_release(db)
        has_tests = any(status.p is not None for status in release.statuses)
        skills = review_library(db, workspace.library).assessed_skills if has_tests else []
    # Another project's skill is not `testable` here: that project updates its test.
    updates = {
        skill.status: status
        for skill in skills
        if skill.testable and skill.status.p
        if (status := update_live_test(skill, time.time())) != skill.status
    }

    def compute_statuses(latest: Release) -> Iterator[SkillStatus]:
        for before, after in updates.items():
            if latest.resolve_status(before) == before:  # a concurrent change takes precedence
                yield after

    if updates or holdout != release.holdout:
        logger.debug("Updating %d live tests, with holdout %s", len(updates), holdout)
        summary = "steer tests" if holdout == release.holdout else f"hold out {holdout:.0%}"
        yield publish_release(
            workspace.ledger,
            summary,
            compute_statuses,
            library=workspace.library,
            automatic=True,
            holdout=holdout,
        )


def update_live_tests_if_due(workspace: Workspace) -> list[PublishResult]:
    """Run `update_live_tests`, throttled to a tenth of the wall-clock time if it is slow."""
    marker = workspace.home.cache / "steer-after"  # its mtime is the earliest next start
    start_time = time.time()
    if marker.exists() and start_time < marker.stat().st_mtime:
        logger.debug("Skipping the update of live tests: throttled")
        return []
    results = list(update_live_tests(workspace))
    if (duration := time.time() - start_time) > _THROTTLE_THRESHOLD_SECONDS:
        create_private_file(marker)
        os.utime(marker, (start_time, start_time + _THROTTLE_FACTOR * duration))
    return results
