"""Store a library experiment's runs and conclusion as episodes, and load the runs back."""

from collections.abc import Iterable, Iterator

from skillcull.core.ledger.queries.canary_runs import CONCLUSION_FIELD
from skillcull.core.models.episode import Episode, Offer, Read, generate_id, get_utc_now
from skillcull.core.models.library_conclusion import LibraryConclusion, SkillConclusion
from skillcull.core.utils.hashing import compute_digest
from skillcull.sandboxes.runners.result import RunResult
from skillcull.shadow.canary.library.plan import LibraryPlan
from skillcull.shadow.canary.records import build_run_episode
from skillcull.shadow.statistics.library.models import (
    LibraryResult,
    PlannedRun,
    RunRecord,
    SkillResult,
)

_RUN_FIELD = "library_run"


def build_library_episode(
    plan: LibraryPlan, run: PlannedRun, task_id: str, result: RunResult
) -> Episode:
    """Only a screening run has offers: the other kinds install or withhold skills together."""
    members, task = plan.library.members, plan.tasks[run.task]
    fields = {
        "pair_id": run.pair_id,
        "kind": run.kind,
        "task_digest": plan.compute_task_digest(task),
        "installed": sorted(members[name].version for name in run.installed),
        "varied": sorted(run.varied),
    }
    episode = build_run_episode(
        plan.id, plan.comparison, task, task_id, result, {_RUN_FIELD: fields}
    )
    if result.reward is not None and run.kind == "screening":
        episode.offers = _build_offers(plan, run)
        episode.reads = [
            Read(skill=name, version=members[name].version)
            for name in sorted(run.installed)
            if members[name].directory_name in result.reads
        ]
    return episode


def copy_partner_episode(plan: LibraryPlan, run: PlannedRun, partner: Episode) -> Episode | None:
    """Return `partner` as the control run of the skills that were edited after it ran.

    Their new versions would otherwise have only the half of the pair that was run again.
    """
    versions = {offer.version for offer in partner.offers}
    offers = [o for o in _build_offers(plan, run) if o.version not in versions and not o.offered]
    if not partner.offers or not offers:
        return None
    extra = {key: value for key, value in partner.extra.items() if key != _RUN_FIELD}
    fields = {
        "id": compute_digest(partner.id, [offer.version for offer in offers]),
        "time": get_utc_now(),
        "offers": offers,
        "reads": [],
        "extra": extra | {"reused_from": [partner.canary, partner.id]},
    }
    return partner.model_copy(update=fields)


def parse_current_runs(
    plan: LibraryPlan, episodes: Iterable[Episode]
) -> Iterator[tuple[RunRecord, Episode]]:
    """Yield the graded runs whose task, judge and installed skills are unchanged."""
    task_names = {plan.compute_task_digest(task): name for name, task in plan.tasks.items()}
    skill_names = {member.version: name for name, member in plan.library.members.items()}
    for episode in episodes:
        if not episode.outcomes or not (fields := episode.extra.get(_RUN_FIELD)):
            continue
        task = task_names.get(fields["task_digest"])
        if task and skill_names.keys() >= set(fields["installed"]):
            installed = frozenset(skill_names[version] for version in fields["installed"])
            run = PlannedRun(
                fields["pair_id"], fields["kind"], task, installed, frozenset(fields["varied"])
            )
            yield RunRecord(run, episode.outcomes[-1].reward, episode.tokens), episode


def build_conclusion_episode(plan: LibraryPlan, result: LibraryResult) -> Episode:
    skills = [_build_skill_conclusion(plan, result, skill) for skill in result.skills]
    fields = LibraryConclusion(experiment_id=plan.id, skills=skills).model_dump(mode="json")
    return Episode(
        id=generate_id(),
        time=get_utc_now(),
        canary=plan.id,
        task_id=CONCLUSION_FIELD,
        extra={CONCLUSION_FIELD: fields},
    )


def _build_offers(plan: LibraryPlan, run: PlannedRun) -> list[Offer]:
    return [
        Offer(
            skill=name,
            version=member.version,
            offered=name in run.installed,
            p=run.get_probability(name),
        )
        for name, member in plan.library.members.items()
        if name in run.varied
    ]


def _build_skill_conclusion(
    plan: LibraryPlan, result: LibraryResult, skill: SkillResult
) -> SkillConclusion:
    members, drop, lift = plan.library.members, result.drop, skill.lift
    conclusion = SkillConclusion(
        version=members[skill.name].version,
        verdict=skill.verdict,
        lift=(lift.estimate, lift.low, lift.high) if lift else None,
        partners=[
            members[name].version
            for pair in result.interactions
            if pair.kind != "complementary" and skill.name in pair.skills
            for name in pair.skills
            if name != skill.name
        ],
    )
    if drop and drop.status == "passed" and skill.name in drop.skills:
        tasks = set(plan.relevance[skill.name])
        harmful = {other.name for other in result.skills if other.has_verdict("hurts")}
        conclusion.substitutes = [
            members[name].version
            for name, other_tasks in plan.relevance.items()
            if name not in {*drop.skills, *harmful} and not tasks.isdisjoint(other_tasks)
        ]
    return conclusion
