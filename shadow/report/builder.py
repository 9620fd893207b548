"""Assemble the report from the library review and the analyses."""

from collections.abc import Sequence
from datetime import UTC, datetime

from skillcull.contracts.evaluator import ContractEvaluator
from skillcull.contracts.probes.environment import REMOTE_ENVIRONMENT
from skillcull.contracts.probes.probe import EnvironmentProbe
from skillcull.core.ledger.episodes.ungraded import count_ungraded
from skillcull.core.ledger.tokens import load_token_owners
from skillcull.core.models.enums import PolicyName
from skillcull.core.models.native_listing import NativeListing
from skillcull.core.operations.workspace import Workspace
from skillcull.core.releases.rewrites import is_rewrite
from skillcull.core.releases.slate import is_offerable
from skillcull.core.utils.text import replace_unprintable
from skillcull.shadow.lifecycle.proposals import (
    Proposal,
    describe_proposal_obstacles,
    generate_proposals,
    load_policy_settings,
    resolve_owner,
)
from skillcull.shadow.lifecycle.review import LibraryReview, review_library
from skillcull.shadow.lifecycle.transitions import AssessedSkill
from skillcull.shadow.lifecycle.unlisting import find_review_duplicates, list_unlisting_notes
from skillcull.shadow.report.analyses.advice import list_advice
from skillcull.shadow.report.analyses.contracts import ContractReporter
from skillcull.shadow.report.analyses.teachers import summarize_teachers
from skillcull.shadow.report.analyses.usage import summarize_usage
from skillcull.shadow.report.model import ScopeSummary, ShadowReport, SkillReport
from skillcull.shadow.report.totals import classify_skill, count_skills, sum_savings
from skillcull.shadow.usage.read_patterns import ReadProblem, find_read_problems
from skillcull.shadow.usage.scope import ReportScope
from skillcull.shadow.usage.test_priority import SuggestedTest, rank_tests


def build_report(
    workspace: Workspace, policy: PolicyName | None = None, pre_retire: bool = False
) -> ShadowReport:
    return build_review_and_report(workspace, policy, pre_retire)[1]


def build_review_and_report(
    workspace: Workspace,
    policy: PolicyName | None = None,
    pre_retire: bool = False,
    *,
    scope: ReportScope | None = None,
    listings: Sequence[NativeListing] = (),
    unimported_count: int = 0,
) -> tuple[LibraryReview, ShadowReport]:
    """Return the report and its review, which the alerts and the HTML page reuse.

    Args:
        workspace: The library and the ledger.
        policy: Overrides the setting `lifecycle.policy`.
        pre_retire: Propose only SkillForge's retirements before training.
        scope: Filters the figures. Proposals change every project and model, so they ignore it.
        listings: Those of the user's agents. A team server has none.
        unimported_count: The number of the agents' transcripts that the ledger lacks.

    Raises:
        InvalidInputError: `pre_retire` is set and the policy is not `fitness`.
    """
    library, settings = workspace.library, load_policy_settings(workspace, policy, pre_retire)
    with workspace.ledger.begin_read() as db:
        review = full_review = review_library(db, library, listings=listings)
        installed = review.skills.values()
        all_problems = find_read_problems(db, library, installed, review.usage, review.scope)
        read_problems = all_problems
        if scope and scope.is_filtered:
            review = review_library(db, library, scope, listings)
            read_problems = find_read_problems(db, library, installed, review.usage, scope)
        # No agent runs on a team server, so contract statuses come from the members' offers.
        if load_token_owners(db):
            probe = EnvironmentProbe(workspace.home, REMOTE_ENVIRONMENT)
        else:
            probe = EnvironmentProbe.from_local_process(workspace.home, library.project)
        contracts = ContractReporter(db, ContractEvaluator(library, probe))
        skills = [
            _build_skill_report(skill, review, contracts, settings.owners, not unimported_count)
            for skill in review.assessed_skills
        ]
        offerable = [
            skill
            for skill in review.skills.values()
            if not is_rewrite(skill.version)
            and is_offerable(skill, review.release.get_skill_status(skill))
        ]
        usage = summarize_usage(offerable, {skill.name: skill for skill in skills}, read_problems)
        teachers, ungraded = summarize_teachers(db), count_ungraded(db)
    duplicates = find_review_duplicates(library, full_review)
    proposals = generate_proposals(
        workspace,
        full_review,
        settings,
        pre_retire,
        is_history_complete=not unimported_count,
        duplicates=duplicates,
        read_problems=all_problems,
    )
    notes = describe_proposal_obstacles(proposals)
    if len(full_review.log) and not unimported_count:
        notes += list_unlisting_notes(full_review, settings.lifecycle)
    models = review.assessor.models
    return review, ShadowReport(
        release=review.release.number,
        policy=settings.lifecycle.policy,
        selector=review.release.selector,
        ranker=review.release.ranker,
        episodes=len(review.log),
        outcomes=review.assessor.count_outcomes(),
        ungraded=ungraded,
        models=models.list_names(models.shares),
        scope=_summarize_scope(review.scope, full_review) if review.scope.is_filtered else None,
        counts=count_skills(skills),
        costs=review.usage,
        savings=sum_savings(full_review.usage, proposals),
        unimported_transcripts=unimported_count,
        proposal_notes=notes,
        proposals=proposals,
        duplicates=duplicates,
        read_problems=read_problems,
        suggested_tests=_suggest_tests(review, proposals, read_problems),
        skills=skills,
        usage=usage,
        teachers=teachers,
        messages=[replace_unprintable(str(each)) for each in library.list_diagnostics()],
    )


def _summarize_scope(scope: ReportScope, full_review: LibraryReview) -> ScopeSummary:
    return ScopeSummary(
        since=None if scope.since is None else datetime.fromtimestamp(scope.since, UTC),
        model=scope.model and replace_unprintable(scope.model),
        project=scope.project and replace_unprintable(scope.project),
        ledger=full_review.usage.matched,
        last_episode=full_review.usage.last_episode,
    )


def _suggest_tests(
    review: LibraryReview, proposals: list[Proposal], read_problems: list[ReadProblem]
) -> list[SuggestedTest]:
    """Rank the skills that stay listed once `proposals` are applied."""
    removed = {proposal.skill for proposal in proposals if proposal.action in ("retire", "unlist")}
    assessments = {
        skill.status.name: skill.assessment
        for skill in review.assessed_skills
        if skill.status.is_available and skill.is_seed and skill.status.name not in removed
    }
    skills = [skill for name, skill in review.skills.items() if name in assessments]
    return rank_tests(skills, review.usage, assessments, read_problems)


def _build_skill_report(
    assessed: AssessedSkill,
    review: LibraryReview,
    contracts: ContractReporter,
    owners: dict[str, str],
    is_history_complete: bool,
) -> SkillReport:
    status, skill = assessed.status, review.skills.get(assessed.status.name)
    contract = contracts.build_report(skill) if skill else None
    return SkillReport(
        **vars(assessed.assessment),
        name=status.name,
        state=status.state,
        pinned=status.pinned,
        blocked=status.blocked,
        unlisted=status.unlisted,
        p=status.p,
        excluded_task_types=list(status.excluded_task_types),
        owner=resolve_owner(status.name, skill, owners),
        installed=skill is not None,
        folder=replace_unprintable(skill.directory) if skill else None,
        version=status.version,
        lineage=review.lineages.get(status.name, []),
        parent=status.parent,
        contract=contract,
        failures=dict(assessed.failures),
        advice=list_advice(assessed, contract) if status.is_available else [],
        usage=review.usage.skills.get(status.name),
        category=classify_skill(assessed, review, is_history_complete),
    )
