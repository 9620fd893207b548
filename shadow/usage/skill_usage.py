"""What each skill costs, and how it is used."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from pydantic import BaseModel, PrivateAttr
from sqlalchemy import Connection

from skillcull.core.config.harness_paths import find_project_root, list_project_directories
from skillcull.core.ledger.queries.read_counts import ReadCountRow, count_reads, load_index_times
from skillcull.core.ledger.releases.publication import load_current_release
from skillcull.core.ledger.tokens import load_token_owners
from skillcull.core.library.discovery.roots import get_configured_directories
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.models.native_listing import NativeListing
from skillcull.core.models.skill import Skill
from skillcull.core.utils.frontmatter import split_frontmatter
from skillcull.shadow.statistics.episode_log import CategoricalColumn, VersionEpisodes
from skillcull.shadow.statistics.lift import FloatArray, IntArray
from skillcull.shadow.usage.exposure import ConversationTable, SkillReach
from skillcull.shadow.usage.install_times import find_install_times
from skillcull.shadow.usage.listings import (
    PLAIN_LISTING,
    ListingCost,
    build_plain_listing,
    list_skill_names,
)
from skillcull.shadow.usage.scope import UNFILTERED, ReportScope, ScopedLog, load_scoped_log
from skillcull.shadow.usage.tokens import ESTIMATE_METHOD, estimate_tokens

_SECONDS_PER_DAY = 86_400


class UseCount(BaseModel):
    reads: int = 0
    last_read: datetime | None = None


class SkillUsage(BaseModel):
    listing_tokens: int = 0
    """What it adds to each conversation, in the agent in use where that is most."""
    listing_tokens_by_agent: dict[str, int] = {}
    """Only the agents that list it."""
    read_tokens: int = 0
    """The size of `SKILL.md` without its frontmatter."""
    reads: int = 0
    """The episodes in which the agent or the user loaded it. Canary runs do not count."""
    read_conversations: int = 0
    last_read: datetime | None = None
    by_agent: dict[str, UseCount] = {}
    by_project: dict[str, UseCount] = {}
    listed_conversations: int = 0
    """The conversations in which it is known to have been listed."""
    listed_days: float = 0
    """The time from the first of those conversations to the last."""
    conversations_since_read: int = 0
    """Those of `listed_conversations` after its last read in any scope, or its reinstallation."""
    days_since_read: float = 0
    """The time from the first of `conversations_since_read` to the last."""
    first_seen: datetime | None = None
    """The earliest time at which it is known to have been installed."""
    total_tokens: int = 0
    """Its listing in `listed_conversations`, plus its reads."""


class AgentListing(BaseModel):
    skill_count: int = 0
    tokens: int = 0
    budget: int | None = None
    """In tokens, as the agent counts them. None if it has no limit."""
    truncated: list[str] = []
    """The skills whose description is shortened."""
    dropped: list[str] = []
    """The skills that lose their whole description, or their line, to the budget."""
    conversations: int = 0


class ScopeMatch(BaseModel):
    """What a scope matched."""

    episodes: int = 0
    total_episodes: int = 0
    models: list[str] = []
    projects: list[str] = []


class LibraryUsage(BaseModel):
    skills: dict[str, SkillUsage] = {}
    """The installed skills, then those that occur only in the ledger."""
    agents: dict[str, AgentListing] = {}
    """Only the agents that the user has."""
    listing_tokens: int = 0
    """What the library adds to each conversation, in the agent in use where that is most."""
    conversations: int = 0
    first_episode: datetime | None = None
    last_episode: datetime | None = None
    history_days: float = 0
    matched: ScopeMatch = ScopeMatch()
    estimate_method: str = ESTIMATE_METHOD
    _listing_costs: dict[str, ListingCost] = PrivateAttr(default_factory=dict)
    """By agent. `PLAIN_LISTING` has the skills whose agent is unknown."""


def summarize_library_usage(
    db: Connection,
    library: SkillLibrary,
    scope: ReportScope = UNFILTERED,
    listings: Sequence[NativeListing] = (),
    scoped_log: ScopedLog | None = None,
) -> LibraryUsage:
    """Return the cost of the library as it is now, and its use in `scope`.

    Args:
        listings: Those of the user's agents. With none, a name and a description are counted.
        scoped_log: The log of `scope`, if the caller has already loaded it.
    """
    scoped_log = scoped_log or load_scoped_log(db, scope)
    log, table = scoped_log.log, ConversationTable(scoped_log)
    episodes = np.flatnonzero(scoped_log.in_scope & log.is_live)
    skills, times = library.list_skills(), log.time[episodes]
    usage = LibraryUsage(
        skills={skill.name: SkillUsage() for skill in skills},
        conversations=table.in_scope.sum(),
        first_episode=_to_datetime(times.min(initial=math.inf)),
        last_episode=_to_datetime(times.max(initial=-math.inf)),
        history_days=_compute_span_days(times),
        matched=ScopeMatch(
            episodes=scoped_log.in_scope.sum(),
            total_episodes=len(log),
            models=_list_names(log.labels["model"], np.flatnonzero(scoped_log.in_scope)),
            projects=_list_names(log.labels["project"], episodes),
        ),
    )
    for listing in [*listings, build_plain_listing(_select_plain_skills(db, skills, listings))]:
        agent = listing.harness
        own = episodes[log.labels["harness"].match_name(agent)[episodes]] if agent else episodes
        model = log.labels["model"].find_most_common(own)
        is_claude = agent == "claude-code" or (_is_claude(model) if model else not agent)
        cost = ListingCost(listing, model if scope.model else None, is_claude)
        usage._listing_costs[agent] = cost
        if agent != PLAIN_LISTING:
            usage.agents[agent] = AgentListing(
                skill_count=len(+cost.tokens_by_skill),
                tokens=cost.tokens_by_skill.total(),
                budget=cost.rendered.budget,
                truncated=list_skill_names(cost.rendered.truncated),
                dropped=list_skill_names(cost.rendered.dropped),
                conversations=(table.in_scope & table.harnesses.match_name(agent)).sum(),
            )
    _add_costs(usage, library, skills)
    rows = count_reads(db, scope)
    if load_token_owners(db):  # a team's report must not reveal its members' paths
        rows = [row._replace(project=None) for row in rows]
    _add_reads(usage, rows)
    _add_exposure(usage, db, library.project, skills, scoped_log, table)
    return usage


def compute_listing_savings(usage: LibraryUsage, names: Collection[str]) -> dict[str, int]:
    """Return the tokens that leave each agent's request if the skills in `names` do.

    Past an agent's budget the savings of skills do not add up, so pass them as one set.
    """
    return {agent: usage._listing_costs[agent].compute_savings(names) for agent in usage.agents}


def compute_tokens_saved(usage: LibraryUsage, names: Collection[str]) -> int:
    """Return the saving for each conversation as one figure, comparable to `listing_tokens`."""
    costs = usage._listing_costs
    agents = [a for a, cost in costs.items() if any(cost.tokens_by_skill[name] for name in names)]
    return select_agent_figure(usage, {a: costs[a].compute_savings(names) for a in agents})


def select_agent_figure(usage: LibraryUsage, tokens_by_agent: Mapping[str, int]) -> int:
    """Return the highest figure of the agents that have conversations, or else of all."""
    in_use = [
        tokens
        for agent, tokens in tokens_by_agent.items()
        if agent == PLAIN_LISTING or usage.agents[agent].conversations
    ]
    return max(in_use or tokens_by_agent.values(), default=0)


def _select_plain_skills(
    db: Connection, skills: Sequence[Skill], listings: Sequence[NativeListing]
) -> Iterable[Skill]:
    """Select the skills whose agent is unknown: in `SKILLCULL_SKILLS`, or with no agent here."""
    if listings and not get_configured_directories():
        return
    release, agents = load_current_release(db), [listing.harness for listing in listings]
    for skill in skills:
        status = release.get_skill_status(skill)
        is_listed = skill.model_invocable and status.is_available and not status.unlisted
        if is_listed and not any(map(skill.get_locations, agents)):
            yield skill


def _add_costs(usage: LibraryUsage, library: SkillLibrary, skills: Sequence[Skill]) -> None:
    costs = usage._listing_costs
    for skill in skills:
        entry = usage.skills[skill.name]
        tokens = {a: count for a, c in costs.items() if (count := c.tokens_by_skill[skill.name])}
        entry.listing_tokens = select_agent_figure(usage, tokens)
        entry.listing_tokens_by_agent = {a: tokens[a] for a in usage.agents if a in tokens}
        _, body = split_frontmatter(library.read_skill_text(skill))
        entry.read_tokens = estimate_tokens(body, is_claude=costs[PLAIN_LISTING].is_claude)
    totals = {agent: c.tokens_by_skill.total() for agent, c in costs.items() if c.tokens_by_skill}
    usage.listing_tokens = select_agent_figure(usage, totals)


def _add_reads(usage: LibraryUsage, rows: Iterable[ReadCountRow]) -> None:
    for row in sorted(rows, key=lambda row: row.last_read):
        entry = usage.skills.setdefault(row.skill, SkillUsage())
        counts: list[SkillUsage | UseCount] = [entry]
        for by_name, name in ((entry.by_agent, row.harness), (entry.by_project, row.project)):
            if name:
                counts.append(by_name.setdefault(name, UseCount()))
        for count in counts:
            count.reads += row.episode_count
            count.last_read = _to_datetime(row.last_read)


def _add_exposure(
    usage: LibraryUsage,
    db: Connection,
    project: Path,
    skills: Sequence[Skill],
    scoped_log: ScopedLog,
    table: ConversationTable,
) -> None:
    versions: dict[str, dict[str | None, VersionEpisodes]] = defaultdict(dict)
    for (name, version), episodes in scoped_log.log.versions.items():
        versions[name][version] = episodes
    mentions = {name: table.find_first_mentions(v.values()) for name, v in versions.items()}
    install_times = find_install_times(skills, load_index_times(db), mentions)
    skills_by_name, root = {skill.name: skill for skill in skills}, str(find_project_root(project))
    project_prefixes = tuple(
        f"{p}/." for p in list_project_directories(project) if p != Path.home()
    )
    for name, entry in usage.skills.items():
        skill, reaches = skills_by_name.get(name), []
        is_plain = name in usage._listing_costs[PLAIN_LISTING].tokens_by_skill
        for location in skill.locations if skill else ():
            agents = tuple(a for a in entry.listing_tokens_by_agent if a in location.harnesses)
            own_project = root if location.path.startswith(project_prefixes) else None
            install_time = install_times[name][location.path]
            reaches.append(SkillReach(None if is_plain else agents, own_project, install_time))
        exposure = table.find_exposure(versions[name], skill.version if skill else None, reaches)
        entry.read_conversations = table.count_read_conversations(versions[name].values())
        entry.listed_conversations = len(exposure.times)
        entry.listed_days = _compute_span_days(exposure.times)
        entry.conversations_since_read = int(exposure.is_unread.sum())
        entry.days_since_read = _compute_span_days(exposure.times[exposure.is_unread])
        known_times = [*install_times.get(name, {}).values(), *mentions.get(name, {}).values()]
        entry.first_seen = _to_datetime(min(known_times, default=math.inf))
        tokens_by_harness = [
            entry.listing_tokens_by_agent.get(harness or "", entry.listing_tokens)
            for harness in table.harnesses.names
        ]
        listing_total = np.array(tokens_by_harness)[
            table.harnesses.codes[exposure.conversations]
        ].sum()
        entry.total_tokens = int(listing_total) + entry.reads * entry.read_tokens


def _is_claude(model: str) -> bool:
    return any(name in model.lower() for name in ("claude", "opus", "sonnet", "haiku"))


def _list_names(column: CategoricalColumn, episodes: IntArray) -> list[str]:
    """Return the values that `episodes` have in `column`, most frequent first."""
    counts = np.bincount(column.codes[episodes])
    codes = np.argsort(-counts, kind="stable")
    return [name for code in codes if counts[code] and (name := column.names[code])]


def _compute_span_days(times: FloatArray) -> float:
    return round(float(np.ptp(times)) / _SECONDS_PER_DAY, 2) if len(times) else 0


def _to_datetime(timestamp: float) -> datetime | None:
    return datetime.fromtimestamp(timestamp, UTC) if math.isfinite(timestamp) else None
