"""The `apply` use case."""

import logging
from collections.abc import Callable, Sequence

from skillcull.core.ledger.releases.publication import PublishResult
from skillcull.core.models.enums import PolicyName
from skillcull.core.models.native_listing import NativeListing
from skillcull.core.operations.skill_files import sync_skill_files
from skillcull.core.operations.workspace import Workspace
from skillcull.shadow.lifecycle.apply import ProposalSelection, apply_proposals, select_proposals

logger = logging.getLogger(__name__)


def publish_proposals(
    workspace: Workspace,
    proposal_ids: list[str],
    policy: PolicyName | None = None,
    pre_retire: bool = False,
    *,
    on_published: Callable[[PublishResult], None],
    confirm: Callable[[ProposalSelection], None] | None = None,
    listings: Sequence[NativeListing] = (),
    is_history_complete: bool = True,
) -> ProposalSelection:
    """Publish proposals as one release, update the skills' files, and return the selection.

    Nothing is published if the selection is empty.

    Args:
        proposal_ids: Ids or actions. If empty, selects all that start no live test.
        on_published: Receives the release before the files are updated, which can still fail.
        confirm: Receives the selection before it is published, and raises to cancel.
        listings: Those of the user's agents. Without them, there are no `unlist` proposals.
        is_history_complete: See `generate_proposals`.

    Raises:
        NotFoundError: An id is not that of an open proposal.
        ConflictError: A skill has changed since its proposal was made.
    """
    selection = select_proposals(
        workspace,
        proposal_ids,
        policy,
        pre_retire,
        listings=listings,
        is_history_complete=is_history_complete,
    )
    logger.debug("Selected proposals %s", [proposal.id for proposal in selection.proposals])
    if confirm:
        confirm(selection)
    if selection.proposals:
        on_published(apply_proposals(workspace, selection.proposals))
        sync_skill_files(workspace.ledger)
    return selection
