"""The answer with which every view of the report begins. The renderer escapes the text."""

from collections.abc import Iterator
from typing import NamedTuple

from skillcull.core.utils.dates import format_date
from skillcull.core.utils.text import format_count
from skillcull.shadow.report.model import ShadowReport
from skillcull.shadow.report.renderers import formatters
from skillcull.shadow.report.renderers.actions import ReportItem, list_actions

_MAX_CUT_NAMES = 2
_MAX_SCOPE_NAMES = 5


class ReportSummary(NamedTuple):
    headline: str
    overview: list[tuple[str, str]]
    """Rows of a label and a text."""
    actions: list[ReportItem]
    next_step: str
    notes: list[str]


def build_summary(report: ShadowReport) -> ReportSummary:
    if message := describe_empty_scope(report):
        next_step = "`skillcull report` without filters covers the whole history."
        return ReportSummary("Nothing matches", [("History", message)], [], next_step, [])
    return ReportSummary(
        headline=_format_headline(report),
        overview=list(_list_overview_rows(report)),
        actions=list_actions(report),
        next_step=formatters.format_next_step(report),
        notes=list(_list_notes(report)),
    )


def describe_empty_scope(report: ShadowReport) -> str | None:
    """Return a message that says what the ledger has, if the filters match no episode."""
    if not (scope := report.scope) or report.costs.matched.episodes:
        return None
    ledger = scope.ledger
    text = f"No episode matches {formatters.format_filters(scope)}."
    text += f" The log has {format_count(ledger.total_episodes, 'episode')}"
    text += f", the last on {format_date(scope.last_episode)}" * bool(scope.last_episode)
    for label, value, names in (
        ("Models", scope.model, ledger.models),
        ("Projects", scope.project, ledger.projects),
    ):
        if value and names:
            text += f". {label}: {formatters.format_names(names, _MAX_SCOPE_NAMES)}"
    return f"{text}."


def _format_headline(report: ShadowReport) -> str:
    headline = formatters.format_headline(report)
    if tokens := report.savings.tokens:
        condition = "" if any(report.savings.by_agent.values()) else ", once agents are connected"
        return f"{headline}: saves about {tokens:,} tokens in each conversation{condition}"
    if not report.proposals and (tokens := report.costs.listing_tokens):
        return f"{headline}. Your skills cost about {tokens:,} tokens in each conversation"
    return headline


def _list_overview_rows(report: ShadowReport) -> Iterator[tuple[str, str]]:
    if report.counts.installed or report.counts.log_only:
        yield "Skills", formatters.format_counts(report.counts)
    if costs := list(_describe_costs(report)):
        yield "Cost", costs[0]
        yield from (("", text) for text in costs[1:])
    yield "History", _describe_history(report)


def _describe_costs(report: ShadowReport) -> Iterator[str]:
    costs, savings = report.costs, report.savings
    agents = {name: agent for name, agent in costs.agents.items() if agent.skill_count}
    if not agents:
        if costs.listing_tokens:
            tokens = f"about {costs.listing_tokens:,} tokens"
            yield f"Listing every name and description takes {tokens} in each conversation."
        return
    yield "Tokens that the listing (names, descriptions) adds to a conversation:"
    for name, agent in sorted(agents.items(), key=lambda item: -item[1].tokens):
        text = f"{formatters.format_agent(name)} about {agent.tokens:,}"
        saved, later = savings.by_agent.get(name, 0), savings.after_install.get(name, 0)
        if saved or later:
            commands = "`skillcull apply`" + " and `skillcull install`" * bool(later)
            text += f"; {max(agent.tokens - saved - later, 0):,} after {commands}"
        cuts = [
            f"{verb} {format_count(len(names), 'description')} "
            f"({formatters.format_names(names, _MAX_CUT_NAMES, ellipsis=True)})"
            for verb, names in (("drops", agent.dropped), ("shortens", agent.truncated))
            if names
        ]
        if cuts:
            text += f". Over its limit, it {' and '.join(cuts)}"
            text += "; freed space goes to those first" if saved or later else ""
        yield f"{text}."


def _describe_history(report: ShadowReport) -> str:
    costs = report.costs
    if not report.episodes:
        return "No episodes (an episode is one prompt and the agent's work on it)."
    text = f"{format_count(report.episodes, 'episode')} (prompts)"
    if costs.conversations:
        text += f" in {format_count(costs.conversations, 'conversation')}"
    if days := round(costs.history_days):
        text += f" over {format_count(days, 'day')}"
    if report.scope:
        filters = formatters.format_filters(report.scope)
        return (
            f"{text}, with {filters}. Proposals use the whole history, as `skillcull apply` does."
        )
    return f"{text}."


def _list_notes(report: ShadowReport) -> Iterator[str]:
    if count := report.unimported_transcripts:
        yield (
            f"The history lacks {format_count(count, 'transcript')}, so no skill is called unread "
            "or proposed for unlisting."
        )
    yield from report.proposal_notes
    if report.ungraded:
        yield formatters.describe_ungraded(report.ungraded)
    if report.costs.listing_tokens:
        yield report.costs.estimate_method
