"""Formats the output of `episodes`."""

from collections.abc import Iterable, Iterator
from pathlib import PurePath

from rich.cells import cell_len, set_cell_size

from skillcull.cli.rendering.layout import format_fields, get_line_width
from skillcull.core.ledger.queries.skill_usage import FAILURE_THRESHOLD
from skillcull.core.models.episode import Episode, Outcome
from skillcull.core.utils.text import to_single_line
from skillcull.shadow.usage.canary_command import format_command

_MAX_TASK_LENGTH = 4_000


def format_episode_summaries(episodes: Iterable[Episode], indent: str = "") -> Iterator[str]:
    """Yield each episode's id and outcome, its skills and its prompt. The id is never truncated."""
    for episode in episodes:
        outcome = _format_outcome(episode.outcomes[-1]) if episode.outcomes else "no outcome"
        context = _describe_arm(episode) or PurePath(episode.project or "").name
        details = "  ".join(filter(None, (_format_time(episode), outcome, to_single_line(context))))
        prefix = f"{indent}{to_single_line(episode.id)}  "
        yield prefix + _truncate(details, len(prefix))
        reads = _join_names(read.skill for read in episode.reads if read.is_direct)
        for text in filter(None, (episode.task, reads and f"Read: {reads}")):
            yield f"{indent}    {_truncate(to_single_line(text), len(indent) + 4)}"


def format_episode(episode: Episode) -> list[str]:
    task = episode.task or ""
    if len(task) > _MAX_TASK_LENGTH:
        task = f"{task[:_MAX_TASK_LENGTH]}... (--json prints all of it)"
    costs = {"turns": episode.turns, "tokens": episode.tokens, "tool errors": episode.tool_errors}
    outcomes = [
        "; ".join(filter(None, (_format_outcome(outcome), outcome.failure, outcome.note)))
        for outcome in reversed(episode.outcomes)
    ]
    read_names = [read.skill for read in episode.reads if read.is_direct]
    carried_names = [read.skill for read in episode.reads if read.via == "carried"]
    fields = [
        ("Task", task),
        ("Time", _format_time(episode)),
        ("Agent", ", ".join(filter(None, (episode.harness, episode.model)))),
        ("Conversation", episode.conversation),
        ("Canary", episode.canary and f"{episode.canary} {_describe_arm(episode)}"),
        ("Member", episode.member),
        ("Project", episode.project),
        ("Branch", episode.branch),
        ("Commit", " to ".join(filter(None, (episode.commit, episode.end_commit)))),
        ("Cost", ", ".join(f"{name} {n:,}" for name, n in costs.items() if n is not None)),
        ("Offered", _join_names(offer.skill for offer in episode.offers if offer.offered)),
        ("Not offered", _join_names(offer.skill for offer in episode.offers if not offer.offered)),
        ("Read", _join_names(read_names) or "no skill"),
        ("Read earlier", _join_names(name for name in carried_names if name not in read_names)),
        ("Outcome", outcomes[0] if outcomes else "missing"),
        *(("Superseded", outcome) for outcome in outcomes[1:]),
        ("Ungraded", episode.ungraded_reason),
    ]
    lines = [f"Episode {to_single_line(episode.id)}", *format_fields(fields)]
    if not episode.canary:
        episode_id = to_single_line(episode.id)
        lines += ["", f"Record a pass:   {format_command('outcome', episode_id, '--reward 1')}"]
        if episode.commit and episode.task and not episode_id.startswith("-"):
            command = format_command("canary new --from-episode", episode_id)
            lines.append(f"Make it a task:  {command}")
    return lines


def _describe_arm(episode: Episode) -> str:
    """Return which arm a canary run is in, or an empty string for a live episode."""
    if not episode.canary or "treated" not in episode.extra:
        return ""
    return "treated" if episode.extra["treated"] else "control"


def _format_outcome(outcome: Outcome) -> str:
    result = "failed" if outcome.reward < FAILURE_THRESHOLD else "passed"
    reward = "" if outcome.reward in (0, 1) else f"{outcome.reward:.2f}, "
    return f"{result} ({reward}{outcome.source})"


def _format_time(episode: Episode) -> str:
    return f"{episode.time.astimezone():%Y-%m-%d %H:%M}" if episode.time else ""


def _join_names(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))


def _truncate(text: str, used_width: int) -> str:
    width = max(get_line_width() - used_width, 40)
    return text if cell_len(text) <= width else f"{set_cell_size(text, width - 3)}..."
