"""The `show` use case: the part of the report that concerns one skill, and its history."""

import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from pydantic import BaseModel, field_serializer
from sqlalchemy import Connection

from skillcull.core.ledger.queries import episode_search
from skillcull.core.ledger.releases.versions import load_first_seen_times
from skillcull.core.models.episode import Episode
from skillcull.core.models.episode_file import serialize_episode
from skillcull.core.models.native_listing import NativeListing
from skillcull.core.models.skill import Skill
from skillcull.core.operations.workspace import Workspace
from skillcull.core.utils.text import replace_unprintable
from skillcull.shadow.lifecycle.proposals import Proposal
from skillcull.shadow.report.builder import build_review_and_report
from skillcull.shadow.report.model import SkillReport
from skillcull.shadow.usage.canary_command import format_canary_command, format_command
from skillcull.shadow.usage.duplicates.model import DuplicateGroup
from skillcull.shadow.usage.read_patterns import ReadProblem

_RECENT_EPISODE_COUNT = 5


class SkillSource(BaseModel):
    path: str
    plugin: str | None
    agents: list[str]
    """The agents that find the skill at `path`."""


class VersionSummary(BaseModel):
    version: str
    first_seen: datetime


class CanarySummary(BaseModel):
    id: str
    time: datetime
    version: str | None
    agent: str | None
    model: str | None
    runs: int
    success_with: float | None
    success_without: float | None


class SkillDetails(SkillReport):
    """The field names are the keys of `show --json`."""

    description: str | None
    sources: list[SkillSource]
    file_count: int
    reason: str
    """The reason for the latest decision on it."""
    truncated_by: list[str]
    dropped_by: list[str]
    proposals: list[Proposal]
    duplicates: DuplicateGroup | None
    read_problems: list[ReadProblem]
    canaries: list[CanarySummary]
    versions: list[VersionSummary]
    episodes: list[Episode]
    """The latest episodes that read it. Like `canaries` and `versions`, newest first."""
    logged_episodes: int
    """The size of the whole ledger."""
    next_command: str | None = None

    @field_serializer("episodes")
    def _serialize_episodes(self, episodes: list[Episode]) -> list[object]:
        return [json.loads(serialize_episode(episode)) for episode in episodes]


def build_skill_details(
    workspace: Workspace, name: str, listings: Sequence[NativeListing], unimported_count: int
) -> SkillDetails:
    """Describe the installed skill, rewrite on trial or logged skill that `name` refers to.

    The whole library is assessed, since a verdict is corrected for the number of skills.

    Raises:
        NotFoundError: There is no such skill.
    """
    review, report = build_review_and_report(
        workspace, listings=listings, unimported_count=unimported_count
    )
    entries = {entry.name: entry for entry in report.skills}
    entry = entries.get(name) or entries[workspace.get_skill(name).name]
    name, skill, agents = entry.name, review.skills.get(entry.name), report.costs.agents
    status = next(each.status for each in review.assessed_skills if each.status.name == name)
    with workspace.ledger.begin_read() as db:
        first_seen_times = load_first_seen_times(db, {*entry.lineage, entry.version or ""})
        canaries = _summarize_canaries(db, name, list(first_seen_times))
        has_read = episode_search.build_read_condition(name)
        page = episode_search.search_episodes(db, has_read, limit=_RECENT_EPISODE_COUNT)
    details = SkillDetails(
        **vars(entry),
        description=skill.description if skill else None,
        sources=_list_sources(skill) if skill else [],
        file_count=len(skill.files) if skill else 0,
        reason=status.reason,
        truncated_by=[agent for agent, listing in agents.items() if name in listing.truncated],
        dropped_by=[agent for agent, listing in agents.items() if name in listing.dropped],
        proposals=[p for p in report.proposals if p.skill == name and not p.selector],
        duplicates=next((group for group in report.duplicates if name in group.skills), None),
        read_problems=[problem for problem in report.read_problems if problem.skill == name],
        canaries=canaries,
        versions=[
            VersionSummary(version=version, first_seen=datetime.fromtimestamp(time, UTC))
            for version, time in reversed(first_seen_times.items())
        ],
        episodes=page.episodes,
        logged_episodes=report.episodes,
    )
    needs_import = unimported_count and not report.episodes
    details.next_command = "skillcull import" if needs_import else _choose_command(details)
    return details


def _list_sources(skill: Skill) -> list[SkillSource]:
    return [
        SkillSource(
            path=replace_unprintable(location.path),
            plugin=location.plugin and replace_unprintable(location.plugin),
            agents=list(location.harnesses),
        )
        for location in skill.locations
    ]


def _summarize_canaries(db: Connection, name: str, versions: list[str]) -> list[CanarySummary]:
    canaries: dict[str, list[episode_search.CanaryArmRow]] = defaultdict(list)
    for arm in episode_search.load_canary_arms(db, name, versions):
        canaries[arm.canary].append(arm)
    summaries = []
    for canary_id, arms in canaries.items():
        success = {arm.treated: arm.success for arm in arms}
        summaries.append(
            CanarySummary(
                id=canary_id,
                time=datetime.fromtimestamp(max(arm.time for arm in arms), UTC),
                version=arms[0].version,
                agent=arms[0].harness,
                model=arms[0].model,
                runs=sum(arm.run_count for arm in arms),
                success_with=success.get(True),
                success_without=success.get(False),
            )
        )
    return sorted(summaries, key=lambda summary: summary.time, reverse=True)


def _choose_command(skill: SkillDetails) -> str | None:
    """Return the most useful command to run next, or None if the skill needs nothing."""
    for proposal in skill.proposals:
        if not proposal.applicable:
            return format_command("forge", skill.name)
        if not proposal.starts_withholding:
            return f"skillcull apply {proposal.id}"
    if not skill.installed or skill.blocked or skill.state == "retired" or skill.unlisted:
        return None
    if skill.verdict == "hurts":
        return format_command("retire", skill.name)
    if skill.read_problems:
        return skill.read_problems[0].command
    return format_canary_command(skill.name) if skill.verdict == "undecided" else None
