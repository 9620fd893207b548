"""Manual decisions on a skill, which override the evidence. Each publishes a release."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from skillcull.core.errors import ConflictError
from skillcull.core.ledger.releases.publication import PublishResult, publish_release
from skillcull.core.operations.outcomes import describe_episodes, list_read_skills
from skillcull.core.operations.workspace import Workspace
from skillcull.core.redaction.redactor import redact
from skillcull.core.releases.release import Release, SkillStatus
from skillcull.core.utils.text import to_single_line


def pin_skill(workspace: Workspace, name: str) -> PublishResult:
    """Exempt a skill from withholding and proposals, and list it again if it is unlisted.

    Raises:
        ConflictError: The skill is blocked or retired.
    """

    def update_status(status: SkillStatus) -> SkillStatus:
        if not status.is_available:
            raise ConflictError(f"{name} is {status}; run `skillcull restore` on it first.")
        return replace(status, pinned=True, p=None, excluded_task_types=(), unlisted=False)

    return _publish_status_update(workspace, "pin", [name], update_status)


def unpin_skill(workspace: Workspace, name: str) -> PublishResult:
    return _publish_status_update(
        workspace, "unpin", [name], lambda status: replace(status, pinned=False)
    )


def retire_skills(workspace: Workspace, names: Sequence[str], reason: str = "") -> PublishResult:
    """Retire every skill in `names`, in one release.

    Raises:
        ConflictError: One of the skills is pinned.
    """

    def update_status(status: SkillStatus) -> SkillStatus:
        _require_unpinned(status)
        if status.state == "retired":
            return status
        # A block's reason stays, since agents are shown that one.
        new_reason = status.reason if status.blocked else to_single_line(redact(reason))
        return replace(status, state="retired", p=None, unlisted=False, reason=new_reason)

    return _publish_status_update(workspace, "retire", names, update_status)


def unlist_skills(workspace: Workspace, names: Sequence[str]) -> PublishResult:
    """Remove every skill in `names` from the agents' listings, in one release.

    Raises:
        ConflictError: One of the skills is pinned, retired, blocked, under test or a rewrite.
    """

    def update_status(status: SkillStatus) -> SkillStatus:
        _require_unpinned(status)
        if status.parent:
            raise ConflictError(f"{status.name} is a rewrite. Unlist the original skill instead.")
        if not status.is_unlistable:
            raise ConflictError(f"{status.name} is {status}; run `skillcull restore` on it first.")
        return replace(status, unlisted=True)

    return _publish_status_update(workspace, "unlist", names, update_status)


def block_skill(
    workspace: Workspace, name: str, reason: str, automatic: bool = False
) -> PublishResult:
    """Exclude a skill from search and reads. A rollback does not undo an `automatic` block."""

    def update_status(status: SkillStatus) -> SkillStatus:
        redacted_reason = to_single_line(redact(reason))
        return replace(status, blocked=True, automatic=automatic, reason=redacted_reason)

    return _publish_status_update(workspace, "block", [name], update_status, automatic)


def block_for_violation(workspace: Workspace, episode_ids: list[str]) -> Iterator[PublishResult]:
    """Block every installed skill that was in the context of `episode_ids`."""
    with workspace.ledger.begin_read() as db:
        skill_names = list_read_skills(db, episode_ids)
    for name in filter(workspace.library.get, skill_names):
        yield block_skill(
            workspace,
            name,
            f"A person reported a permission violation in {describe_episodes(episode_ids)}.",
        )


def restore_skill(workspace: Workspace, name: str) -> PublishResult:
    """Remove a skill's retirement, block, unlisting, live test and task type exclusions."""

    def update_status(status: SkillStatus) -> SkillStatus:
        if status.parent:  # a rewrite returns to `trial`, since replacing files requires evidence
            state = "trial" if status.state == "retired" else status.state
            return replace(status, state=state, blocked=False, automatic=False)
        state = "active" if status.state == "retired" else status.state
        return replace(
            status,
            state=state,
            blocked=False,
            automatic=False,
            p=None,
            reason="",
            replaced_by=None,
            excluded_task_types=(),
            unlisted=False,
        )

    def build_statuses(release: Release) -> list[SkillStatus]:
        ancestors = _find_replaced_ancestors(workspace, release, name)
        return [*map(update_status, (*ancestors, _get_status(workspace, release, name)))]

    return publish_release(
        workspace.ledger, f"restore {name}", build_statuses, library=workspace.library
    )


def _find_replaced_ancestors(
    workspace: Workspace, release: Release, name: str
) -> list[SkillStatus]:
    """Return the inherited decisions that apply to no installed skill other than `name`.

    Restoring a renamed skill ends the decision on its old name. Restoring a copy does not.
    """
    if not (skill := workspace.library.get(name)):
        return []
    ancestors = [
        status
        for status, lineage in release.find_ancestors(skill)
        if status.origin != skill.origin
        and not any(os.path.exists(o) for o in lineage.origins if o != skill.origin)
    ]
    others = (
        (s for s in workspace.library.list_skills() if s.name != skill.name) if ancestors else ()
    )
    still_needed = {status for other in others for status, _ in release.find_ancestors(other)}
    return [status for status in ancestors if status not in still_needed]


def _require_unpinned(status: SkillStatus) -> None:
    if status.pinned:
        raise ConflictError(f"{status.name} is pinned; run `skillcull pin --remove` on it first.")


def _get_status(workspace: Workspace, release: Release, name: str) -> SkillStatus:
    published_status = next((s for s in release.statuses if s.name == name), None)
    if published_status and not workspace.library.get(name):
        return published_status
    return release.get_skill_status(workspace.get_skill(name))


def _publish_status_update(
    workspace: Workspace,
    action: str,
    names: Sequence[str],
    update_status: Callable[[SkillStatus], SkillStatus],
    automatic: bool = False,
) -> PublishResult:
    def build_statuses(release: Release) -> list[SkillStatus]:
        # Two of `names` may be aliases of one skill.
        statuses = dict.fromkeys(_get_status(workspace, release, name) for name in names)
        return [*map(update_status, statuses)]

    return publish_release(
        workspace.ledger,
        f"{action} {', '.join(dict.fromkeys(names))}",
        build_statuses,
        library=workspace.library,
        automatic=automatic,
    )
