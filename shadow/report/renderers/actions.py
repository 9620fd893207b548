"""What to do now, as a few items however many proposals there are."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from skillcull.core.models.enums import ProposalAction
from skillcull.core.utils.text import format_count
from skillcull.shadow.lifecycle.proposals import Proposal
from skillcull.shadow.report.model import ShadowReport
from skillcull.shadow.report.renderers import formatters
from skillcull.shadow.report.totals import sum_savings
from skillcull.shadow.usage.read_patterns import ReadProblem

_MAX_IDS = 5
_MAX_WORDS = 4
_ACTION_EFFECTS: dict[ProposalAction, str] = {
    "retire": "Agents no longer get a retired skill. Nothing is deleted.",
    "narrow": "That withholds a skill from the types of task that it hurts.",
    "demote": "That moves a skill from stable back to active.",
    "promote": "That ends a trial, and makes the version active.",
    "stabilise": "That marks a skill as proven.",
    "test": "That withholds a skill from some conversations, to compare success.",
    "unlist": "An unlisted skill leaves the listing, and still works by name.",
    "rewrite": "A rewrite goes on trial beside its parent.",
}


class ReportItem(NamedTuple):
    """Reads as "title: skills. text", followed by the command. Any part may be empty."""

    title: str = ""
    skills: Sequence[str] = ()
    text: str = ""
    command: str = ""
    names_all: bool = False
    """Whether `skills` must be shown in full, even in a short view."""
    is_nested: bool = False
    """Whether it is a detail of the preceding item that is not nested."""
    example_prompts: Sequence[str] = ()
    """Task text, which only the terminal may show: documents are shared."""


def list_actions(report: ShadowReport) -> list[ReportItem]:
    """Return the items, most urgent first."""
    groups: dict[ProposalAction, list[Proposal]] = {action: [] for action in _ACTION_EFFECTS}
    for proposal in report.proposals:
        groups[proposal.action].append(proposal)
    unlistings = groups.pop("unlist")
    items = [_describe_proposals(report, group) for group in groups.values() if group]
    removal_count = bool(groups["retire"]) + bool(groups["narrow"])
    return [
        *items[:removal_count],
        *_list_unaddressed_harm(report),
        *_list_unlistings(report, unlistings),
        *_list_duplicates(report),
        *items[removal_count:],
        *_list_read_problems(report.read_problems),
        *(
            ReportItem("Test first", [test.skill], test.reason, test.command)
            for test in report.suggested_tests[:1]
        ),
    ]


def _describe_proposals(report: ShadowReport, proposals: list[Proposal]) -> ReportItem:
    """Describe `proposals`, which all have the same action."""
    action, names = proposals[0].action, [proposal.skill for proposal in proposals]
    noun = "selector" if all(proposal.selector for proposal in proposals) else "skill"
    verb = "Start a live test of" if action == "test" else action.capitalize()
    title = f"{verb} {format_count(len(names), noun)}"
    harmful = {skill.name for skill in report.skills if skill.verdict == "hurts"}
    if action == "retire" and (count := len(harmful.intersection(names))):
        title += " that" if count == len(names) else f", of which {count:,}"
        title += " hurts" if count == 1 else " hurt"
    ids = [proposal.id for proposal in proposals if proposal.applicable]
    if len(ids) > _MAX_IDS and action != "test":
        ids = [action]
    return ReportItem(
        title + _format_saving(report, proposals),
        names,
        _ACTION_EFFECTS[action] if ids else "A teacher model writes a repair.",
        f"skillcull apply {' '.join(ids)}" if ids else "skillcull forge",
        names_all=action in ("retire", "narrow"),
    )


def _format_saving(report: ShadowReport, proposals: list[Proposal]) -> str:
    tokens = sum_savings(report.costs, proposals).tokens
    return f", saving {tokens:,} tokens" if tokens else ""


def _list_unaddressed_harm(report: ShadowReport) -> Iterator[ReportItem]:
    addressed = {p.skill for p in report.proposals if p.action in ("retire", "narrow")}
    names = [
        skill.name
        for skill in report.skills
        if (
            skill.verdict == "hurts"
            or skill.harmed_task_types.keys() - set(skill.excluded_task_types)
        )
        and not (skill.name in addressed or skill.blocked or skill.state == "retired")
    ]
    if names:
        pinned = sum(skill.pinned for skill in report.skills if skill.name in names)
        reason = f" ({pinned:,} pinned)" * bool(pinned)
        yield ReportItem(
            f"Decide on {format_count(len(names), 'harmful skill')}",
            names,
            f"No proposal retires {'it' if len(names) == 1 else 'them'}{reason}. "
            "`skillcull show SKILL` gives the evidence, and `skillcull retire SKILL` acts on it.",
            names_all=True,
        )


def _list_unlistings(report: ShadowReport, proposals: list[Proposal]) -> Iterator[ReportItem]:
    if not proposals:
        return
    item = _describe_proposals(report, sorted(proposals, key=lambda p: -p.tokens_saved))
    unread = {skill.name for skill in report.skills if skill.category == "unread"}

    def get_cause(proposal: Proposal) -> str:
        if proposal.duplicate_of:
            return "covered by a duplicate"
        # With filters, a skill's category does not tell whether it was ever read.
        is_never_read = proposal.skill in unread and not report.scope
        return "never read" if is_never_read else "unread for a long time"

    counts = Counter(map(get_cause, proposals)).most_common()
    causes = ", ".join(f"{count:,} {cause}" for cause, count in counts)
    if len(counts) == 1:
        causes = ("All " if len(proposals) > 1 else "It is ") + counts[0][0]
    yield item._replace(text=f"{causes}. {item.text}")


def _list_duplicates(report: ShadowReport) -> Iterator[ReportItem]:
    actions = {proposal.skill: proposal.action for proposal in report.proposals}
    groups = [group for group in report.duplicates if actions.get(group.keep) != "retire"]
    if not groups:
        return
    # If a whole group is unread, the skill to keep is proposed for unlisting too.
    keep = "keep at most" if any(actions.get(g.keep) == "unlist" for g in groups) else "keep"
    if len(groups) == 1:
        group = groups[0]
        text = f"{keep.capitalize()} {group.keep}: {group.keep_reason}."
        yield ReportItem(f"Choose among {len(group.skills):,} duplicates", group.skills, text)
    else:
        skill_count = sum(len(group.skills) for group in groups)
        title = f"Of {skill_count:,} duplicates in {len(groups):,} groups, {keep}"
        yield ReportItem(title, [group.keep for group in groups])


def _list_read_problems(problems: list[ReadProblem]) -> Iterator[ReportItem]:
    if not problems:
        return
    first = problems[0]
    title = f"Reword {format_count(len(problems), 'description')}"
    share = f"{first.episodes:,} of {format_count(first.total_episodes, 'episode')}"
    subject = "It" if len(problems) == 1 else "The first"
    if first.kind == "over-read":
        text = f"{subject} was read in {share}, far more often than its subject came up."
    else:
        text = f"{subject} was not read in {share} that it fits."
    if words := [f'"{word}"' for word in first.words]:
        label = "Words at fault" if first.kind == "over-read" else "Words that it lacks"
        text += f" {label}: {formatters.format_names(words, _MAX_WORDS)}."
    names = [problem.skill for problem in problems]
    yield ReportItem(title, names, text, example_prompts=first.example_prompts[:1])
