"""Turn planned transitions into proposals with stable ids."""

import logging
import time
from collections.abc import Sequence
from fnmatch import fnmatchcase

from pydantic import BaseModel, Field, SkipValidation

from skillcull.core.config.settings import Settings, load_settings
from skillcull.core.errors import InvalidInputError
from skillcull.core.ledger.queries.proposals import (
    ProposalKey,
    load_proposal_keys,
    set_open_proposals,
)
from skillcull.core.ledger.releases.selectors import TrainedSelector, list_proposed_selectors
from skillcull.core.models.enums import PolicyName, ProposalAction
from skillcull.core.models.hide_obstacle import HideObstacle, describe_obstacles
from skillcull.core.models.native_listing import NativeListing
from skillcull.core.models.skill import Skill
from skillcull.core.operations.workspace import Workspace
from skillcull.core.releases.release import SkillStatus, StatusChange
from skillcull.core.releases.rewrites import get_content_version
from skillcull.shadow.lifecycle.diffs import format_full_diff
from skillcull.shadow.lifecycle.planner import plan_transitions
from skillcull.shadow.lifecycle.review import LibraryReview, review_library
from skillcull.shadow.lifecycle.savings import SkillSavings, compute_savings
from skillcull.shadow.lifecycle.transitions import StateTransition
from skillcull.shadow.lifecycle.unlisting import (
    find_review_duplicates,
    has_unlist_candidates,
    suggest_unlistings,
)
from skillcull.shadow.usage.duplicates.model import DuplicateGroup
from skillcull.shadow.usage.read_patterns import ReadProblem, find_read_problems
from skillcull.shadow.usage.skill_usage import select_agent_figure

logger = logging.getLogger(__name__)


class Proposal(BaseModel):
    id: str
    skill: str
    version: str | None
    action: ProposalAction
    reasons: list[str]
    owner: str | None
    diff: str | None
    """A rewrite's diff against its parent."""
    selector: bool = False
    """Whether `skill` names a trained selector instead of a skill."""
    duplicate_of: str | None = None
    """The skill that stays listed, if `unlist` is for a duplicate."""
    tokens_saved: int = 0
    """One agent's figure, chosen as for `listing_tokens`. It may be of `tokens_after_install`."""
    tokens_saved_by_agent: dict[str, int] = {}
    """Its share of the tokens that leave each conversation if all the proposals are applied."""
    tokens_after_install: dict[str, int] = {}
    """The same, for the agents that hide the skill only once they are connected."""
    obstacles: list[HideObstacle] = Field(default=[], exclude=True)
    transition: SkipValidation[StateTransition] = Field(exclude=True)

    @property
    def change(self) -> StatusChange:
        transition = self.transition
        return StatusChange(transition.status, transition.compute_next_status(time.time()))

    @property
    def writes_files(self) -> bool:
        return self.action == "promote" and self.transition.status.parent is not None

    @property
    def starts_withholding(self) -> bool:
        return self.action == "test"

    @property
    def applicable(self) -> bool:
        """False for a request for a rewrite that does not exist yet."""
        return self.action != "rewrite" or self.transition.child is not None


def load_policy_settings(
    workspace: Workspace, policy: PolicyName | None = None, pre_retire: bool = False
) -> Settings:
    """Return the settings, with `lifecycle.policy` overridden by `policy`.

    Raises:
        InvalidInputError: `pre_retire` is set and the policy is not `fitness`.
    """
    settings = load_settings(workspace.home)
    policy = policy or settings.lifecycle.policy
    if pre_retire and policy != "fitness":
        raise InvalidInputError("--pre-retire uses success rates, so it needs --policy fitness.")
    lifecycle = settings.lifecycle.model_copy(update={"policy": policy})
    return settings.model_copy(update={"lifecycle": lifecycle})


def list_proposals(
    workspace: Workspace,
    policy: PolicyName | None = None,
    pre_retire: bool = False,
    *,
    listings: Sequence[NativeListing] = (),
    is_history_complete: bool = True,
) -> list[Proposal]:
    """Review the library, and return the proposals that a report would show.

    Without `listings`, there are no `unlist` proposals.
    """
    settings = load_policy_settings(workspace, policy, pre_retire)
    with workspace.ledger.begin_read() as db:
        review = review_library(db, workspace.library, listings=listings)
    return generate_proposals(
        workspace, review, settings, pre_retire, is_history_complete=is_history_complete
    )


def generate_proposals(
    workspace: Workspace,
    review: LibraryReview,
    settings: Settings,
    pre_retire: bool = False,
    *,
    is_history_complete: bool = True,
    duplicates: Sequence[DuplicateGroup] | None = None,
    read_problems: Sequence[ReadProblem] | None = None,
) -> list[Proposal]:
    """Return the proposals for `review`, and record them as the open ones.

    The same action on the same version always has the same id.

    Args:
        review: Must have no scope, so that `apply` plans the same proposals.
        is_history_complete: False if some transcripts are not imported. A skill may have been
            read in those, so none is proposed for unlisting.
        duplicates: The result of `find_review_duplicates`, if the caller has it.
        read_problems: The result of `find_read_problems` with no scope, if the caller has it.
    """
    lifecycle = settings.lifecycle
    transitions = plan_transitions(
        review.assessed_skills,
        lifecycle,
        cycle=review.release.number,
        pre_retire=pre_retire,
        include_all_harmful=True,
    )
    may_unlist = lifecycle.policy == "lift" and is_history_complete
    if may_unlist and has_unlist_candidates(review, lifecycle):
        if duplicates is None:
            duplicates = find_review_duplicates(workspace.library, review)
        if read_problems is None:
            with workspace.ledger.begin_read() as db:
                skills = review.skills.values()
                read_problems = find_read_problems(db, workspace.library, skills, review.usage)
        missed_names = {problem.skill for problem in read_problems if problem.kind == "missed"}
        transitions += suggest_unlistings(review, lifecycle, transitions, duplicates, missed_names)
    logger.debug("Policy %s proposes %d changes", settings.lifecycle.policy, len(transitions))
    keys = [
        ProposalKey(t.status.name, (t.child or t.status).version, t.action) for t in transitions
    ]
    with workspace.ledger.begin_read() as db:
        open_keys = load_proposal_keys(db, None)
        selectors = list_proposed_selectors(db, review.release)
    if set(keys) != set(open_keys.values()):
        with workspace.ledger.begin_write() as db:
            open_keys = set_open_proposals(db, keys)
    numbers = {key: number for number, key in open_keys.items()}
    proposals = [
        Proposal(
            id=f"p{numbers[key]}",
            skill=key.skill,
            version=transition.status.version,
            action=key.action,
            reasons=transition.reasons,
            owner=resolve_owner(key.skill, review.skills.get(key.skill), settings.owners),
            diff=_format_rewrite_diff(workspace, transition.child or transition.status),
            duplicate_of=transition.duplicate_of,
            transition=transition,
        )
        for key, transition in zip(keys, transitions, strict=True)
    ]
    return [*assign_savings(review, proposals), *map(_build_selector_proposal, selectors)]


def assign_savings(review: LibraryReview, proposals: Sequence[Proposal]) -> list[Proposal]:
    """Return `proposals` with the savings that they have if exactly these are applied."""
    savings_by_name = compute_savings(review, [proposal.transition for proposal in proposals])

    def add_savings(proposal: Proposal) -> Proposal:
        savings = savings_by_name.get(proposal.skill) or SkillSavings()
        fields = {
            "tokens_saved": select_agent_figure(
                review.usage, savings.by_agent or savings.after_install
            ),
            "tokens_saved_by_agent": savings.by_agent,
            "tokens_after_install": savings.after_install,
            "obstacles": savings.obstacles,
        }
        return proposal.model_copy(update=fields)

    return [*map(add_savings, proposals)]


def describe_proposal_obstacles(proposals: Sequence[Proposal]) -> list[str]:
    """Return a sentence on each reason why an agent would keep listing skills of `proposals`."""
    obstacles = ((p.skill, obstacle) for p in proposals for obstacle in p.obstacles)
    return describe_obstacles(obstacles, "will keep listing")


def resolve_owner(name: str, skill: Skill | None, owners: dict[str, str]) -> str | None:
    """Return the last matching pattern's owner, as in CODEOWNERS, or else the frontmatter's."""
    matches = (owner for pattern, owner in reversed(owners.items()) if fnmatchcase(name, pattern))
    match skill.frontmatter if skill else {}:
        case {"owner": str(declared)} | {"metadata": {"owner": str(declared)}}:
            return next(matches, declared)
    return next(matches, None)


def _build_selector_proposal(selector: TrainedSelector) -> Proposal:
    """A trained selector uses the same report, `apply` and `rollback` as a skill."""
    status = SkillStatus(selector.name, state="trial")
    return Proposal(
        id=selector.name,
        skill=selector.name,
        version=None,
        action="promote",
        reasons=[selector.reason],
        owner=None,
        diff=None,
        selector=True,
        transition=StateTransition(status, "promote", [selector.reason]),
    )


def _format_rewrite_diff(workspace: Workspace, status: SkillStatus) -> str | None:
    if not status.parent:
        return None
    version = get_content_version(status.version)
    return format_full_diff(workspace.library.store, status.parent, version)
