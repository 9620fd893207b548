"""The details that follow the summary in every view. The renderer escapes the text."""

from collections.abc import Iterator
from typing import NamedTuple

from skillcull.core.utils.text import format_count
from skillcull.shadow.lifecycle.proposals import Proposal
from skillcull.shadow.report.model import ShadowReport
from skillcull.shadow.report.renderers import formatters
from skillcull.shadow.report.renderers.actions import ReportItem
from skillcull.shadow.usage.duplicates.model import DuplicateGroup

_MAX_MESSAGES_BY_DEFAULT = 2


class ReportSection(NamedTuple):
    key: str
    title: str
    items: list[ReportItem]
    is_essential: bool = False
    """Whether the terminal shows it without `--all`."""


def list_sections(report: ShadowReport) -> list[ReportSection]:
    """Return the sections that have an item. The table of skills is the renderer's."""
    proposals = [_describe_proposal(p) for p in report.proposals if p.action != "unlist"]
    unlistings = [_describe_proposal(p) for p in report.proposals if p.action == "unlist"]
    duplicates = [item for group in report.duplicates for item in _describe_duplicates(group)]
    read_problems = [
        ReportItem("", [p.skill], p.message, p.command, example_prompts=p.example_prompts)
        for p in report.read_problems
    ]
    tests = [ReportItem("", [t.skill], t.reason, t.command) for t in report.suggested_tests]
    advice = [
        ReportItem(skills=[skill.name], text=" ".join(skill.advice))
        for skill in formatters.list_skills_with_advice(report)
    ]
    unlisted_names = {name for item in unlistings for name in item.skills}
    has_urgent_advice = any(unlisted_names.isdisjoint(item.skills) for item in advice)
    messages = [ReportItem(text=message) for message in report.messages]
    sections = [
        ReportSection("proposals", "Reasons for the proposals", proposals, is_essential=True),
        ReportSection("advice", "Worth a look", advice, is_essential=has_urgent_advice),
        ReportSection("duplicates", "Duplicates", duplicates),
        ReportSection("descriptions", "Read too often, or not where they fit", read_problems),
        ReportSection("tests", "What to test first", tests),
        ReportSection("budgets", "Descriptions that agents cut", list(_list_cuts(report))),
        ReportSection("unlist", "Proposals to unlist", unlistings),
        ReportSection("unread", "Other unread skills", list(_list_unread(report))),
        ReportSection(
            "messages",
            "Problems with skills' files",
            messages,
            is_essential=len(messages) <= _MAX_MESSAGES_BY_DEFAULT,
        ),
    ]
    return [section for section in sections if section.items]


def _describe_proposal(proposal: Proposal) -> ReportItem:
    owner = ", owner `{}`".format(proposal.owner.replace("`", "'")) if proposal.owner else ""
    title = f"{proposal.id} {proposal.action}{owner}"
    return ReportItem(title, [proposal.skill], " ".join(proposal.reasons))


def _describe_duplicates(group: DuplicateGroup) -> Iterator[ReportItem]:
    text = f"Keep {group.keep}: {group.keep_reason}."
    if group.tokens_saved:
        names = ", ".join(group.removable)
        text += f" Unlisting {names} saves about {group.tokens_saved:,} tokens a conversation."
    yield ReportItem(f"Group of {len(group.skills):,}", group.skills, text)
    for name, difference in group.differences.items():
        yield ReportItem(skills=[name], text=difference, is_nested=True)


def _list_cuts(report: ShadowReport) -> Iterator[ReportItem]:
    for name, agent in report.costs.agents.items():
        budget = f"Its budget for the listing is {agent.budget:,} tokens." if agent.budget else ""
        for verb, names in (("drops", agent.dropped), ("shortens", agent.truncated)):
            if names:
                count = format_count(len(names), "description")
                yield ReportItem(f"{formatters.format_agent(name)} {verb} {count}", names, budget)


def _list_unread(report: ShadowReport) -> Iterator[ReportItem]:
    """Yield the unread skills that have no proposal."""
    proposed = {proposal.skill for proposal in report.proposals}
    if names := [
        s.name for s in report.skills if s.category == "unread" and s.name not in proposed
    ]:
        title = "Unread with these filters" if report.scope else "Unread, without a proposal"
        yield ReportItem(title, names, "`skillcull unlist SKILL` unlists one by hand.")
