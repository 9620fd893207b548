"""Rerank search results with a trained selector model."""

import json
import logging
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice

from skillcull.core.config.home import Home
from skillcull.core.models.skill import Skill
from skillcull.plugin.selector import selector_prompt
from skillcull.plugin.selector.tool_calls import parse_read_skill_names

logger = logging.getLogger(__name__)

_MAX_COMPLETION_TOKENS = 64


def rerank_skills(home: Home, model: str, task: str, ranked: Iterable[Skill]) -> Iterator[Skill]:
    """Move the skills that `model` selects to the front. On any error, keep the order."""
    remaining = iter(ranked)
    candidates = list(islice(remaining, selector_prompt.MAX_CANDIDATES))
    try:
        selected = _request_selection(home, model, task, candidates) if len(candidates) > 1 else []
    except Exception as error:
        logger.warning("The request to selector %s failed (%s).", model, type(error).__name__)
        selected = []
    logger.debug("Selector %s chose %d of %d candidates", model, len(selected), len(candidates))
    return chain(sorted(candidates, key=lambda skill: skill.name not in selected), remaining)


def _request_selection(home: Home, model: str, task: str, candidates: list[Skill]) -> list[str]:
    from skillcull.core.config.settings import load_settings

    settings = load_settings(home).selector
    if not settings.url:
        return []

    from skillcull.core.llm.client import ChatClient
    from skillcull.core.utils.daemon_thread import run_in_daemon_thread

    request = partial(
        ChatClient(settings.url, model, timeout_seconds=settings.seconds).request_completion_once,
        selector_prompt.build_messages(task, candidates),
        [selector_prompt.get_read_tool_schema()],
        tool_choice="none",  # request raw text, so that the model server needs no tool parser
        temperature=0,
        max_tokens=_MAX_COMPLETION_TOKENS,
    )
    completion = run_in_daemon_thread(request).result(settings.seconds)
    # Ollama ignores `tool_choice`, and parses the call.
    calls = [{"name": call.name, "arguments": call.arguments} for call in completion.tool_calls]
    return parse_read_skill_names("\n".join([completion.text, *map(json.dumps, calls)]))
