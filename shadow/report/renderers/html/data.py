"""The JSON that the page's script renders. It is computed only for the HTML report."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from skillcull.core.ledger.releases.publication import load_release_history
from skillcull.core.operations.workspace import Workspace
from skillcull.core.releases.release import SkillStatus
from skillcull.core.releases.rewrites import get_content_version
from skillcull.core.utils.text import to_single_line
from skillcull.shadow.exports.releases import get_change_reason
from skillcull.shadow.lifecycle.diffs import diff_versions
from skillcull.shadow.lifecycle.review import LibraryReview
from skillcull.shadow.report.analyses.library_size import count_released_skills, find_skills_in_use
from skillcull.shadow.report.analyses.skill_pairs import count_skill_pairs
from skillcull.shadow.report.analyses.success_curves import (
    ChartPoint,
    SuccessCurves,
    find_model_changes,
    get_midpoint,
    split_periods,
)
from skillcull.shadow.report.model import ShadowReport, SkillReport
from skillcull.shadow.report.renderers import formatters
from skillcull.shadow.report.renderers.html.tags import ALL_TAGS, get_badge, list_tags
from skillcull.shadow.statistics.verdict import LiftEstimate
from skillcull.shadow.usage.skill_usage import SkillUsage, UseCount

JsonObject = dict[str, Any]

_TIMESTAMP_COUNT = 201
_MAX_DIFFS = 5
_MAX_STATUS_CHANGES = 20
_MAX_REASON_LENGTH = 500
_MAX_PAIRED_SKILLS = 5


class PageDataBuilder:
    def __init__(self, workspace: Workspace, review: LibraryReview) -> None:
        self._ledger, self._store = workspace.ledger, workspace.library.store
        self._installed_skills = review.skills
        self._log = log = review.log
        self._curves = SuccessCurves(log)
        self._versions = {name: h.current + h.earlier for name, h in review.histories.items()}
        self._uses = {name: log.select_uses(versions) for name, versions in self._versions.items()}
        self.skill_pairs = count_skill_pairs(self._uses)
        self._paired_skills: dict[str, list[tuple[str, int]]] = defaultdict(list)
        for first, second, count in self.skill_pairs:
            self._paired_skills[first].append((to_single_line(second), count))
            self._paired_skills[second].append((to_single_line(first), count))
        self._status_changes = self._load_status_changes()
        self._pending_versions = {
            skill.status.name: skill.pending_rewrite.child.version
            for skill in review.assessed_skills
            if skill.pending_rewrite
        }

    def build_data(self, report: ShadowReport) -> JsonObject:
        log = self._log
        indices = np.linspace(0, len(log) - 1, _TIMESTAMP_COUNT if len(log) else 0).astype(int)
        skills = formatters.sort_skills(formatters.sort_by_cost(report.skills))
        return {
            "episodeCount": len(log),
            "timestamps": log.time[indices].round().tolist(),
            "isVerified": self._curves.is_verified,
            "modelChanges": [(i, to_single_line(model)) for i, model in find_model_changes(log)],
            "library": self._build_library_series(),
            "tags": ALL_TAGS,
            "skills": [*map(self._serialize_skill, skills)],
        }

    def _build_library_series(self) -> JsonObject:
        log, live = self._log, self._log.select_live()
        in_use: list[ChartPoint] = []
        released: list[ChartPoint] = []
        if periods := split_periods(live):
            sizes = find_skills_in_use(log, periods).sum(axis=0).tolist()
            with self._ledger.begin_read() as db:
                for period, size in zip(periods, sizes, strict=True):
                    episode = get_midpoint(period)
                    in_use.append(ChartPoint(episode, size, len(period)))
                    count = count_released_skills(db, self._store, log.time[episode])
                    if count is not None:
                        released.append(ChartPoint(episode, count, len(period)))
        return {"success": self._curves.compute_curve(live), "inUse": in_use, "released": released}

    def _serialize_skill(self, skill: SkillReport) -> JsonObject:
        installed, lift = self._installed_skills.get(skill.name), skill.deciding_lift
        token_effect = formatters.format_token_effect(skill)
        paragraphs = [formatters.describe_evidence(skill), *skill.advice]
        return _serialize_usage(skill) | {
            "name": to_single_line(skill.name),
            "description": to_single_line(installed.description) if installed else "",
            "owner": to_single_line(skill.owner or ""),
            "state": formatters.format_state(skill),
            "verdict": skill.verdict,
            "badge": get_badge(skill),
            "tags": list_tags(skill),
            "lift": _serialize_lift(lift, formatters.format_skill_lift(skill)) if lift else None,
            "tokens": skill.tokens.estimate if skill.tokens and token_effect != "-" else None,
            "tokensText": token_effect,
            "neededEpisodes": skill.needed and skill.needed.episodes,
            "paragraphs": [*map(to_single_line, paragraphs)],
            "properties": _list_properties(skill),
            "byModel": _serialize_lifts(formatters.list_model_lifts(skill)),
            "harmedTaskTypes": _serialize_lifts(skill.harmed_task_types.items()),
            "failures": sorted(skill.failures.items(), key=lambda item: -item[1]),
            "pairedSkills": self._paired_skills[skill.name][:_MAX_PAIRED_SKILLS],
            "successSeries": self._build_success_series(skill.name),
            "statusChanges": self._status_changes[skill.name][-_MAX_STATUS_CHANGES:],
            "diffs": [
                {
                    "oldVersion": old,
                    "newVersion": new,
                    "lines": diff_versions(self._store, old, new),
                }
                for old, new in self._list_version_pairs(skill)
            ],
        }

    def _list_version_pairs(self, skill: SkillReport) -> list[tuple[str, str]]:
        """Return the latest edits, then a rewrite that is pending or on trial."""
        if skill.parent:
            return [(skill.parent, get_content_version(skill.version))]
        pairs = list(pairwise(skill.lineage[-_MAX_DIFFS - 1 :]))
        if skill.version and (pending_version := self._pending_versions.get(skill.name)):
            pairs.append((skill.version, get_content_version(pending_version)))
        return pairs

    def _build_success_series(self, name: str) -> dict[str, list[ChartPoint]]:
        """Prefer the two arms to the reads, which the agent's choice confounds."""
        offered, withheld = (
            self._curves.compute_curve(self._log.select_arm(self._versions[name], is_offered))
            for is_offered in (True, False)
        )
        if offered and withheld:
            return {"offered": offered, "withheld": withheld}
        return {"read": read} if (read := self._curves.compute_curve(self._uses[name])) else {}

    def _load_status_changes(self) -> dict[str, list[JsonObject]]:
        with self._ledger.begin_read() as db:
            history = load_release_history(db)
        changes = defaultdict(list)
        for previous, release in pairwise(history):
            time = datetime.fromisoformat(release.time).timestamp()
            for change in release.list_changes_since(previous):
                if (label := _format_status(change.after)) != _format_status(change.before):
                    reason = to_single_line(get_change_reason(change, release))
                    entry = {
                        "episode": int(np.searchsorted(self._log.time, time)),
                        "time": time,
                        "label": label,
                        "source": to_single_line(f"release {release.number}, {release.author}"),
                        "reason": reason[:_MAX_REASON_LENGTH],
                    }
                    changes[change.after.name].append(entry)
        return changes


def _format_status(status: SkillStatus) -> str:
    """Omit the value of `p`, which a live test changes too often to mark on a chart."""
    return str(replace(status, p=None)) + ", in test" * (status.p is not None)


def _serialize_usage(skill: SkillReport) -> JsonObject:
    usage = skill.usage or SkillUsage(reads=skill.reads)
    has_cost = skill.category is not None
    return {
        "listingTokens": usage.listing_tokens if has_cost else None,
        "readTokens": usage.read_tokens if has_cost else None,
        "reads": usage.reads,
        "lastRead": usage.last_read and usage.last_read.timestamp(),
        "listingByAgent": [
            (formatters.format_agent(agent), tokens)
            for agent, tokens in usage.listing_tokens_by_agent.items()
        ],
        "readsByAgent": _serialize_use_counts(usage.by_agent, usage.reads, formatters.format_agent),
        "readsByProject": _serialize_use_counts(usage.by_project, usage.reads, _format_project),
    }


def _serialize_use_counts(
    counts: dict[str, UseCount], total_reads: int, format_label: Callable[[str], str]
) -> list[tuple[str, int, float | None]]:
    items = sorted(counts.items(), key=lambda item: -item[1].reads)
    if counts and (remainder := total_reads - sum(count.reads for count in counts.values())) > 0:
        items.append(("", UseCount(reads=remainder)))
    return [
        (
            to_single_line(format_label(key)) or "unknown",
            count.reads,
            count.last_read.timestamp() if count.last_read else None,
        )
        for key, count in items
    ]


def _format_project(project: str) -> str:
    """Omit the parent directories, which can identify the user on a page that is shared."""
    return PureWindowsPath(project).name  # It splits on both kinds of separator.


def _serialize_lift(lift: LiftEstimate, text: str) -> JsonObject:
    fields = lift.model_dump(include={"estimate", "low", "high", "evidence"})
    return fields | {"verdict": lift.verdict, "text": text}


def _serialize_lifts(lifts: Iterable[tuple[str, LiftEstimate]]) -> list[tuple[str, JsonObject]]:
    return [
        (to_single_line(label), _serialize_lift(lift, formatters.format_lift(lift)))
        for label, lift in lifts
    ]


def _list_properties(skill: SkillReport) -> list[tuple[str, str]]:
    fitness = f"{skill.fitness:.2f}, lately {skill.recent_fitness:.2f}"
    usage = skill.usage or SkillUsage()
    properties = {
        "Status": formatters.list_cost_cells(skill)[-1],
        "Conversations that listed it": f"{usage.listed_conversations:,}" if skill.usage else None,
        "Conversations that read it": f"{usage.read_conversations:,}" if usage.reads else None,
        "Tokens spent on it so far": f"{usage.total_tokens:,}" if usage.total_tokens else None,
        "Episodes that showed it": f"{skill.shown:,}" if skill.shown else None,
        "Episodes that withheld it": f"{skill.withheld:,}" if skill.withheld else None,
        "Fitness": None if skill.measured_fitness is None else fitness,
        "Current models": ", ".join(skill.models),
        "Not for task types": ", ".join(skill.excluded_task_types),
        "Lifetime lift": str(skill.lift) if skill.recent_lift else None,
        "Effect on tokens": formatters.format_interval(skill.tokens) if skill.tokens else None,
        "Effect on turns": formatters.format_interval(skill.turns, 1) if skill.turns else None,
        "Contract": skill.contract.status if skill.contract else None,
        "Owner": skill.owner,
        "Version": skill.version,
    }
    return [(label, to_single_line(value)) for label, value in properties.items() if value]
