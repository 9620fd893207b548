"""The CLI and team use cases that decide on a skill, roll back or list releases."""

import logging
from typing import Literal

from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.releases import publication
from skillcull.core.ledger.releases.publication import PublishResult
from skillcull.core.operations import governance
from skillcull.core.operations.skill_files import sync_skill_files
from skillcull.core.operations.workspace import Workspace

logger = logging.getLogger(__name__)

DecisionAction = Literal["pin", "unpin", "block", "restore", "retire", "unlist"]


def publish_decision(
    workspace: Workspace, action: DecisionAction, skill_name: str, reason: str = ""
) -> PublishResult:
    """Publish a release that applies `action` to a skill, and update the skills' files.

    Args:
        reason: Shown to agents that request the skill. Only `block` and `retire` use it.

    Raises:
        NotFoundError: No skill is named `skill_name`.
        ConflictError: The skill's status does not allow `action`.
    """
    match action:
        case "pin":
            result = governance.pin_skill(workspace, skill_name)
        case "unpin":
            result = governance.unpin_skill(workspace, skill_name)
        case "block":
            result = governance.block_skill(workspace, skill_name, reason)
        case "retire":
            result = governance.retire_skills(workspace, [skill_name], reason)
        case "unlist":
            result = governance.unlist_skills(workspace, [skill_name])
        case "restore":
            result = governance.restore_skill(workspace, skill_name)
    logger.debug("Applied %s to skill %r", action, skill_name)
    sync_skill_files(workspace.ledger)
    return result


def publish_rollback(workspace: Workspace, release_number: int | None) -> PublishResult:
    """Republish `release_number`, or the previous release if None, and update the skills' files."""
    result = publication.roll_back_release(workspace.ledger, release_number, workspace.library)
    sync_skill_files(workspace.ledger)
    return result


def render_release_history(ledger: Ledger, as_json: bool = False) -> str:
    """Return all releases, newest first, as text or as a JSON array."""
    with ledger.begin_read() as db:
        history = publication.load_release_history(db)
    if as_json:
        return f"[{', '.join(release.to_json() for release in reversed(history))}]"
    return publication.format_release_history(history)
