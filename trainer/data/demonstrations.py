"""Build SFT demonstrations from successful trajectories that read no retired skill."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from skillcull.core.config.home import Home
from skillcull.core.models.episode import Episode
from skillcull.plugin.selector.tool_calls import READ_TOOL
from skillcull.trainer.data.examples import SftDemonstration, SlateExample
from skillcull.trainer.data.labels import get_verified_reward, normalize_task

NO_SKILL_FITS = "No skill fits."


def build_demonstrations(
    home: Home,
    examples: Sequence[SlateExample],
    episodes: Iterable[Episode],
    retired_names: set[str],
    full_mode: bool,
) -> Iterator[SftDemonstration]:
    """Yield each example's skill selection or, in `full_mode`, a recorded canary trajectory."""
    successes: dict[str, list[Episode]] = {}
    for episode in episodes:
        if episode.task and get_verified_reward(episode) == 1:
            successes.setdefault(normalize_task(episode.task), []).append(episode)
    for example in examples:
        passed = successes.get(normalize_task(example.task), [])
        clean = [
            episode
            for episode in passed
            if not retired_names & {read.skill for read in episode.reads}
        ]
        if passed and not clean:
            continue
        trajectories = (
            _load_turns(home, episode)
            for episode in clean
            if full_mode and {read.skill for read in episode.reads} == {example.oracle}
        )
        yield SftDemonstration(
            example=example,
            turns=next(filter(None, trajectories), [_build_selection_message(example)]),
        )


def filter_by_reverse_check(
    demonstrations: Iterable[SftDemonstration],
    passes_with_retired_skill: Callable[[SlateExample], bool],
) -> list[SftDemonstration]:
    """Keep the demonstrations that pass the check, and those with no sandbox task to replay."""
    return [
        demonstration
        for demonstration in demonstrations
        if not demonstration.example.sandbox_task
        or passes_with_retired_skill(demonstration.example)
    ]


def _build_selection_message(example: SlateExample) -> dict[str, Any]:
    if not example.oracle:
        return {"role": "assistant", "content": NO_SKILL_FITS}
    return _build_assistant_message("", [(READ_TOOL, {"name": example.oracle})])


def _load_turns(home: Home, episode: Episode) -> list[dict[str, Any]]:
    """Load a canary's ATIF trajectory. Return [] if it has no read or uses unsupported tools."""
    turns: list[dict[str, Any]] = []
    with suppress(OSError, ValueError):
        path = home.trajectories / (episode.canary or "") / f"{episode.id}.json"
        for step in json.loads(path.read_bytes())["steps"]:
            calls = [
                (call["function_name"], call["arguments"]) for call in step.get("tool_calls") or ()
            ]
            if {name for name, _ in calls} - {"shell", READ_TOOL}:
                return []
            if step["source"] == "agent":
                turns.append(_build_assistant_message(step["message"], calls))
                results = (step.get("observation") or {}).get("results", ())
                turns += [{"role": "tool", "content": result["content"]} for result in results]
    reads = (call["function"]["name"] for turn in turns for call in turn.get("tool_calls", ()))
    return turns if READ_TOOL in reads else []


def _build_assistant_message(text: str, calls: list[tuple[str, Any]]) -> dict[str, Any]:
    functions = [
        {"type": "function", "function": {"name": name, "arguments": arguments}}
        for name, arguments in calls
    ]
    return {"role": "assistant", "content": text} | ({"tool_calls": functions} if calls else {})
