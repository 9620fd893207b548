"""Formats the output of `list`."""

from collections.abc import Iterator

from skillcull.cli.rendering.layout import NO_HISTORY_HINT, format_columns, wrap_text
from skillcull.core.models.harnesses import HARNESS_TITLES
from skillcull.core.utils.dates import format_date
from skillcull.core.utils.text import format_count
from skillcull.shadow.operations.skill_list import SkillList, SkillListItem
from skillcull.shadow.usage.skill_usage import LibraryUsage, ScopeMatch

_HEADINGS = ("Listing", "Per read", "Reads", "Last read", "Skill")


def format_skill_list(skill_list: SkillList, unimported_count: int) -> list[str]:
    """`unimported_count` is the number of the agents' transcripts that the ledger lacks."""
    items, usage = skill_list
    if not items:
        return wrap_text("No skills were found. Set SKILLCULL_SKILLS to their directory.")
    has_history = usage.matched.episodes > 0
    total_reads = f"{sum(item.reads for item in items):,}" if has_history else "-"
    totals = (f"{usage.listing_tokens:,}", "", total_reads, "", format_count(len(items), "skill"))
    rows = [_HEADINGS, *(_format_row(item, usage.matched) for item in items), totals]
    *table, totals_line = format_columns(rows)
    notes = [*_describe_costs(usage), *_describe_history(skill_list, unimported_count)]
    note_lines = (line for note in notes for line in wrap_text(note))
    return [*table, "-" * len(table[0]), totals_line, "", *note_lines]


def _format_row(item: SkillListItem, matched: ScopeMatch) -> tuple[str, ...]:
    flags = {
        item.state: item.state != "active",
        "pinned": item.pinned,
        "blocked": item.blocked,
        "unlisted": item.unlisted,
        "in test": item.p is not None,
    }
    state = ", ".join(flag for flag, is_set in flags.items() if is_set)
    is_never_read = not item.reads and 0 < matched.episodes == matched.total_episodes
    return (
        f"{item.listing_tokens:,}",
        f"{item.read_tokens:,}",
        f"{item.reads:,}" if matched.episodes else "-",
        "never" if is_never_read else format_date(item.last_read),
        f"{item.name} ({state})" if state else item.name,
    )


def _describe_costs(usage: LibraryUsage) -> Iterator[str]:
    yield "Estimated tokens: Listing in every conversation, and Per read when it is read."
    agents = {HARNESS_TITLES[name]: agent for name, agent in usage.agents.items()}
    if len(agents) > 1:
        totals = ", ".join(f"{title} {agent.tokens:,}" for title, agent in agents.items())
        yield f"Listing is the highest among the agents in use. Totals: {totals}."
    for title, agent in agents.items():
        if count := len(agent.dropped) + len(agent.truncated):
            yield f"{title} drops or shortens {format_count(count, 'description')}."


def _describe_history(skill_list: SkillList, unimported_count: int) -> Iterator[str]:
    items, usage = skill_list
    if not usage.matched.total_episodes:
        yield NO_HISTORY_HINT
        return
    if usage.matched.episodes:
        unread = format_count(sum(not item.reads for item in items), "skill")
        period = f"{format_date(usage.first_episode)} to {format_date(usage.last_episode)}"
        yield f"Unread in {format_count(usage.conversations, 'conversation')} ({period}): {unread}."
    else:
        yield "No episode matches the filters."
    if unimported_count:
        transcripts = format_count(unimported_count, "transcript")
        yield f"That leaves out {transcripts}: run `skillcull import`."
    yield "`skillcull show SKILL` gives details, and `skillcull report` says what can go."
