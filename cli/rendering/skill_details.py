"""Formats the output of `show`."""

from collections.abc import Iterator

from skillcull.cli.rendering.episodes import format_episode_summaries
from skillcull.cli.rendering.layout import (
    NO_HISTORY_HINT,
    format_columns,
    format_fields,
    wrap_text,
)
from skillcull.core.utils.dates import format_date
from skillcull.core.utils.text import format_count, to_single_line
from skillcull.shadow.operations.skill_details import CanarySummary, SkillDetails
from skillcull.shadow.report.renderers import formatters
from skillcull.shadow.usage.canary_command import format_command
from skillcull.shadow.usage.skill_usage import UseCount

_MAX_ROWS = 5
_MAX_DESCRIPTION_LENGTH = 1_024
_VERSION_LENGTH = 12

_Field = tuple[str, str | None]


def format_skill_details(skill: SkillDetails) -> list[str]:
    sections = {
        f"{to_single_line(skill.name)} ({formatters.format_state(skill)})": format_fields(
            _list_source_fields(skill)
        ),
        "Cost, in estimated tokens": format_fields(_list_cost_fields(skill)),
        "Use": _format_use(skill),
        "Evidence": format_fields(_list_evidence_fields(skill)),
        "Versions": _format_versions(skill),
        "Recent episodes": list(format_episode_summaries(skill.episodes, "  ")),
        "Findings": format_fields(_list_findings(skill)),
        "Next": [f"  {to_single_line(line)}" for line in _list_commands(skill)],
    }
    return [line for title, body in sections.items() if body for line in ("", title, *body)][1:]


def _list_source_fields(skill: SkillDetails) -> Iterator[_Field]:
    description = skill.description or ""
    ellipsis = "..." * (len(description) > _MAX_DESCRIPTION_LENGTH)
    yield "Description", description[:_MAX_DESCRIPTION_LENGTH] + ellipsis
    for source in skill.sources:
        yield "Source", source.path + (f" (plugin {source.plugin})" if source.plugin else "")
    yield "Files", f"{skill.file_count:,}" if skill.installed else "none: it is only in the log"
    yield "Owner", skill.owner
    yield "Reason", skill.reason
    yield "Not for", ", ".join(skill.excluded_task_types)
    if contract := skill.contract:
        yield "Contract", ": ".join(filter(None, (contract.status, contract.reason)))


def _list_cost_fields(skill: SkillDetails) -> Iterator[_Field]:
    if not (skill.installed and (usage := skill.usage)):
        return
    if not usage.listing_tokens_by_agent:
        yield "Listing", f"{usage.listing_tokens:,} in every conversation"
    for agent, tokens in usage.listing_tokens_by_agent.items():
        text = f"{tokens:,} in every conversation of {formatters.format_agent(agent)}"
        if agent in (*skill.dropped_by, *skill.truncated_by):
            text += (
                f", which {'drops' if agent in skill.dropped_by else 'shortens'} its description"
            )
        yield "Listing", text
    yield "Per read", f"{usage.read_tokens:,}"
    if usage.total_tokens:
        yield "So far", f"{usage.total_tokens:,}, in the logged conversations"


def _format_use(skill: SkillDetails) -> list[str]:
    if not skill.logged_episodes:
        return wrap_text(NO_HISTORY_HINT, "  ")
    if not (usage := skill.usage):
        return []
    listed = f"Listed in {format_count(usage.listed_conversations, 'logged conversation')}"
    if not usage.reads:
        return wrap_text(f"{listed}, and never read.", "  ")
    text = f"Read in {format_count(usage.reads, 'episode')}."
    text += f" {listed}." * bool(usage.listed_conversations)
    by_agent = {formatters.format_agent(name): use for name, use in usage.by_agent.items()}
    rows = [*_list_use_rows("Agent", by_agent), *_list_use_rows("Project", usage.by_project)]
    return [*wrap_text(text, "  "), *format_columns(rows, "  ")]


def _list_use_rows(heading: str, counts: dict[str, UseCount]) -> Iterator[tuple[str, str, str]]:
    if counts:
        yield "Reads", "Last read", heading
    ranked = sorted(counts.items(), key=lambda item: -item[1].reads)
    for name, use in ranked[:_MAX_ROWS]:
        yield f"{use.reads:,}", format_date(use.last_read), name
    if omitted := ranked[_MAX_ROWS:]:
        yield f"{sum(use.reads for _, use in omitted):,}", "", f"{len(omitted):,} more, in --json"


def _list_evidence_fields(skill: SkillDetails) -> Iterator[_Field]:
    yield "Verdict", f"{skill.verdict}. {formatters.describe_evidence(skill)}"
    if skill.deciding_lift:
        yield "Lift", f"{formatters.format_skill_lift(skill)}, in points, with a 95% interval"
    for model, lift in formatters.list_model_lifts(skill):
        yield "By model", f"{model}: {formatters.format_lift(lift)}"
    yield "Outcomes", ", ".join(f"{count:,} {source}" for source, count in skill.outcomes.items())
    if skill.measured_fitness is not None:
        yield "Fitness", f"{formatters.format_fitness(skill)}, the share of its uses that succeeded"
    for canary in skill.canaries[:_MAX_ROWS]:
        yield "Canary", _describe_canary(canary, skill.version)
    if omitted := skill.canaries[_MAX_ROWS:]:
        yield "Canary", f"{len(omitted):,} more, in --json"


def _describe_canary(canary: CanarySummary, current_version: str | None) -> str:
    rates = [
        f"{rate:.0%} {arm} it"
        for arm, rate in (("with", canary.success_with), ("without", canary.success_without))
        if rate is not None
    ]
    is_outdated = canary.version not in (None, current_version)
    context = (format_date(canary.time), canary.agent, canary.model, is_outdated and "old version")
    return (
        f"{canary.id} ({', '.join(text for text in context if text)}): "
        f"success {' and '.join(rates)}, in {format_count(canary.runs, 'run')}"
    )


def _format_versions(skill: SkillDetails) -> list[str]:
    lines = [
        f"  {each.version[:_VERSION_LENGTH]}  first seen {format_date(each.first_seen)}"
        + " (current)" * (each.version == skill.version)
        for each in skill.versions[:_MAX_ROWS]
    ]
    omitted = skill.versions[_MAX_ROWS:]
    return [*lines, f"  {len(omitted):,} more, in --json"] if omitted else lines


def _list_findings(skill: SkillDetails) -> Iterator[_Field]:
    for proposal in skill.proposals:
        yield f"Proposal {proposal.id}", f"{proposal.action}: {' '.join(proposal.reasons)}"
    if group := skill.duplicates:
        yield "Duplicates", f"Keep {group.keep}: {group.keep_reason}."
        yield from (("", f"{name}: {text}") for name, text in group.differences.items())
    for problem in skill.read_problems:
        yield problem.kind.capitalize(), problem.message
        yield from (("", f"> {prompt}") for prompt in problem.example_prompts)
    yield "Advice", " ".join(skill.advice)


def _list_commands(skill: SkillDetails) -> Iterator[str]:
    if skill.next_command:
        yield skill.next_command
    elif skill.blocked or skill.unlisted or skill.state == "retired":
        yield f"To undo that decision: {format_command('restore', skill.name)}"
    else:
        yield "Nothing to do."
