"""Select open proposals, and publish them as a release."""

import logging
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, get_args

from skillcull.core.errors import ConflictError, NotFoundError
from skillcull.core.ledger.queries.proposals import load_proposal_keys
from skillcull.core.ledger.queries.reason_codes import record_reason_codes
from skillcull.core.ledger.releases.publication import PublishResult, publish_release
from skillcull.core.ledger.releases.selectors import get_selector_kind
from skillcull.core.models.enums import PolicyName, ProposalAction
from skillcull.core.models.native_listing import NativeListing
from skillcull.core.operations.workspace import Workspace
from skillcull.core.releases.release import Release, SkillStatus
from skillcull.core.releases.rewrites import load_rewrite
from skillcull.core.utils.text import format_count
from skillcull.shadow.lifecycle.proposals import (
    Proposal,
    assign_savings,
    generate_proposals,
    load_policy_settings,
)
from skillcull.shadow.lifecycle.review import review_library

logger = logging.getLogger(__name__)


class ProposalSelection(NamedTuple):
    proposals: list[Proposal]
    notes: list[str]
    """The reasons why other proposals were skipped."""
    has_outdated: bool


def select_proposals(
    workspace: Workspace,
    ids: list[str],
    policy: PolicyName | None = None,
    pre_retire: bool = False,
    *,
    listings: Sequence[NativeListing] = (),
    is_history_complete: bool = True,
) -> ProposalSelection:
    """Return the proposals with `ids` or, if `ids` is empty, all that start no live test.

    An action among `ids`, such as `unlist`, stands for all its proposals. A live test is selected
    only by its own id.

    Raises:
        ConflictError: The skill of one of `ids` has changed since it was proposed.
        NotFoundError: One of `ids` is not an open proposal.
    """
    all_actions = get_args(ProposalAction)
    actions = [id_ for id_ in ids if id_ in all_actions] if ids else all_actions
    ids = [id_ for id_ in dict.fromkeys(ids) if id_ not in all_actions]
    if refused := _find_outdated_proposals(workspace, ids, ()):
        raise ConflictError(" ".join(refused.values()))
    outdated = _find_outdated_proposals(workspace, (), actions)
    settings = load_policy_settings(workspace, policy, pre_retire)
    with workspace.ledger.begin_read() as db:
        review = review_library(db, workspace.library, listings=listings)
    current = generate_proposals(
        workspace, review, settings, pre_retire, is_history_complete=is_history_complete
    )
    by_id = {proposal.id: proposal for proposal in current if proposal.skill not in outdated}
    if unknown_ids := [id_ for id_ in ids if id_ not in by_id]:
        raise NotFoundError(f"{unknown_ids[0]} is not an open proposal; see `skillcull report`.")
    requested = [by_id[id_] for id_ in ids]
    requested += (p for p in by_id.values() if p.action in actions and p.id not in ids)
    rewrite_notes = [
        f"{proposal.id} asks for a rewrite of {proposal.skill}: see `skillcull forge`."
        for proposal in requested
        if not proposal.applicable
    ]
    tests = [p for p in requested if p.starts_withholding and p.id not in ids]
    selected = [proposal for proposal in requested if proposal.applicable and proposal not in tests]
    notes = [*rewrite_notes, *outdated.values(), *map(_format_skipped_test, tests)]
    return ProposalSelection(assign_savings(review, selected), notes, bool(outdated))


def apply_proposals(
    workspace: Workspace, proposals: list[Proposal], is_auto_apply: bool = False
) -> PublishResult:
    """Publish `proposals` atomically, as one release.

    Raises:
        ConflictError: A skill or its status has changed since it was proposed.
    """
    library = workspace.library
    library.refresh()  # a skill may have been edited during the confirmation prompt

    def compute_statuses(release: Release) -> Iterator[SkillStatus]:
        for proposal in (proposal for proposal in proposals if not proposal.selector):
            status = proposal.transition.status
            has_changed = _has_changed(workspace, proposal.skill, proposal.version)
            if status.parent:
                parent = library.get(load_rewrite(library.store, status).directory)
                has_changed = not parent or parent.version != status.parent
            if has_changed or release.resolve_status(status) != status:
                raise ConflictError(_format_outdated(proposal.id, proposal.action, proposal.skill))
            yield proposal.change.after

    transitions = [proposal.transition for proposal in proposals]
    if codes := {each.reason: each.reason_code for each in transitions if each.reason_code}:
        with workspace.ledger.begin_write() as db:
            record_reason_codes(db, codes)
    summary = _format_summary(proposals) + " (by auto_apply)" * is_auto_apply
    selectors = {get_selector_kind(p.id): p.id for p in proposals if p.selector}
    logger.debug("Applying proposals %s", [proposal.id for proposal in proposals])
    return publish_release(
        workspace.ledger, summary, compute_statuses, library=library, selectors=selectors
    )


def _format_summary(proposals: list[Proposal]) -> str:
    """Count the unlistings if there are several, since they have no quota."""
    unlist_count = sum(proposal.action == "unlist" for proposal in proposals)
    parts = [
        f"{p.action} {p.skill}" for p in proposals if p.action != "unlist" or unlist_count == 1
    ]
    if unlist_count > 1:
        parts.append(f"unlist {format_count(unlist_count, 'skill')}")
    return ", ".join(parts)


def _format_skipped_test(proposal: Proposal) -> str:
    return (
        f"Skipped {proposal.id}: a live test withholds {proposal.skill} from some conversations. "
        f"`skillcull apply {proposal.id}` starts it."
    )


def _find_outdated_proposals(
    workspace: Workspace, ids: Collection[str], actions: Collection[str]
) -> dict[str, str]:
    """Check `ids`, or else the open proposals with `actions`. Return a message by skill name."""
    numbers = [int(id_[1:]) for id_ in ids if id_[1:].isdecimal() and len(id_) < 10]
    with workspace.ledger.begin_read() as db:
        keys = load_proposal_keys(db, numbers if ids else None)
    return {
        key.skill: _format_outdated(f"p{number}", key.action, key.skill)
        for number, key in keys.items()
        if (ids or key.action in actions) and _has_changed(workspace, key.skill, key.version)
    }


def _has_changed(workspace: Workspace, name: str, version: str | None) -> bool:
    skill = workspace.library.get(name)
    # A substring test, because a rewrite's version contains its parent's.
    return skill is not None and skill.name == name and skill.version not in (version or "")


def _format_outdated(proposal_id: str, action: str, skill: str) -> str:
    return (
        f"Refused {proposal_id} ({action} {skill}): the skill has changed since it was proposed. "
        "Run `skillcull report` again."
    )
