"""Print the proposals that `apply` is about to publish."""

import shutil
import textwrap
from collections import defaultdict

from skillcull.cli.rendering.console import print_stdout
from skillcull.core.utils.text import format_count, to_single_line
from skillcull.plugin.harnesses.registry import HARNESS_TITLES
from skillcull.shadow.lifecycle.proposals import Proposal, describe_proposal_obstacles
from skillcull.shadow.lifecycle.savings import sum_by_agent

_INDENT = "    "
_MAX_WIDTH = 100


def print_proposals(proposals: list[Proposal]) -> None:
    """Print each proposal with its reasons, but several unlistings as lists, then the savings."""
    unlistings = [proposal for proposal in proposals if proposal.action == "unlist"]
    is_summarized = len(unlistings) > 1
    for proposal in proposals:
        if proposal.action != "unlist" or not is_summarized:
            print_stdout(to_single_line(f"{proposal.id} {proposal.action} {proposal.change}"))
            print_stdout(f"{_INDENT}{' '.join(proposal.reasons)}")
        if proposal.diff:
            print_stdout(proposal.diff)
    if is_summarized:
        _print_unlistings(unlistings)
    if unlistings:
        print_stdout("An unlisted skill keeps its files, and stays reachable by name.")
    if saved := sum_by_agent(proposal.tokens_saved_by_agent for proposal in proposals):
        print_stdout(f"Each conversation saves about {_format_savings(saved)}.")
    for sentence in describe_proposal_obstacles(proposals):
        print_stdout(to_single_line(sentence))
    if later := sum_by_agent(proposal.tokens_after_install for proposal in proposals):
        print_stdout(f"After `skillcull install`, each saves about {_format_savings(later)}.")


def _print_unlistings(proposals: list[Proposal]) -> None:
    names_by_keeper: dict[str | None, list[str]] = defaultdict(list)
    for proposal in proposals:
        names_by_keeper[proposal.duplicate_of].append(proposal.skill)
    if unread := names_by_keeper.pop(None, []):
        print_stdout(f"unlist {format_count(len(unread), 'unread skill')}:")
        _print_wrapped(", ".join(unread))
    if duplicate_count := len(proposals) - len(unread):
        print_stdout(f"unlist {format_count(duplicate_count, 'duplicate')}:")
    for keeper, names in names_by_keeper.items():
        _print_wrapped(f"{', '.join(names)} (keep {keeper})")


def _print_wrapped(text: str) -> None:
    width = min(shutil.get_terminal_size().columns, _MAX_WIDTH) - len(_INDENT)
    for line in textwrap.wrap(
        to_single_line(text), max(width, 1), break_long_words=False, break_on_hyphens=False
    ):
        print_stdout(f"{_INDENT}{line}")


def _format_savings(tokens_by_agent: dict[str, int]) -> str:
    return ", ".join(
        f"{format_count(tokens, 'token')} in {HARNESS_TITLES[agent]}"
        for agent, tokens in tokens_by_agent.items()
    )
