"""Offer, with each prompt, the skills that the harness no longer lists."""

import os
from pathlib import Path

from skillcull.contracts.probes.environment import AgentEnvironment
from skillcull.core.config.home import Home
from skillcull.core.ledger.ingest.outbox import write_pending_event
from skillcull.plugin.common.hook_event import HookEvent
from skillcull.plugin.harnesses.registry import load_settings_adapter
from skillcull.plugin.harnesses.visibility import NativeVisibility

SLATE_SIZE = 5

# Claude Code accepts 9,000 characters from a hook, and Codex about 2,500 tokens.
_MAX_CONTEXT_CHARACTERS = 7_500
_TIMEOUT_SECONDS = 3
_MAX_SKILLS_TO_REFRESH = 500
_MAX_SMALL_TALK_LENGTH = 1_000


def offer_slate(
    home: Home, harness: str, event: HookEvent, episode: str, environment: AgentEnvironment
) -> str | None:
    """Record the offers for `episode`, and return the slate's text, or None if it is empty.

    An unlisted skill is offered only if the prompt names it, so that it costs nothing otherwise.
    Exits the process with status 0 if the search exceeds `_TIMEOUT_SECONDS`.
    """
    visibility = NativeVisibility(home, harness)
    if not visibility.has_unlisted_skills:
        return None

    from skillcull.core.search.text.small_talk import is_small_talk

    if len(event.prompt) <= _MAX_SMALL_TALK_LENGTH and is_small_talk(event.prompt):
        return None

    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # starting a thread pool takes longer than the search
    import threading

    from skillcull.core.library.skill_library import SkillLibrary
    from skillcull.core.releases.active_release import ActiveRelease

    # Another process may be building the index, which must not block the agent.
    watchdog = threading.Timer(_TIMEOUT_SECONDS, os._exit, [0])
    watchdog.daemon = True
    watchdog.start()
    with SkillLibrary(home, Path(event.cwd)) as library:
        # A larger library is refreshed by the server, and after each episode.
        if len(library) <= _MAX_SKILLS_TO_REFRESH:
            library.refresh()
        release = ActiveRelease(home).load_release()
        ranker = None
        if release.ranker:
            from skillcull.core.search.ranker.model import load_ranker

            ranker = load_ranker(library.store, release.ranker)
        ranked = [
            skill
            for skill in library.search(event.prompt, ranker, relevant_only=True)
            if not release.get_skill_status(skill).unlisted
            or _requests_unlisted_skill(event.prompt, skill.name, harness)
        ]
        if not ranked:
            watchdog.cancel()
            return None

        # Most prompts return above, without the cost of these imports.
        from skillcull.contracts.evaluator import ContractEvaluator
        from skillcull.contracts.probes.probe import EnvironmentProbe
        from skillcull.core.releases.slate import select_slate
        from skillcull.plugin.common import responses
        from skillcull.plugin.harnesses.enablement import EnablementFilter

        enablement = EnablementFilter(home, Path(event.cwd))
        evaluator = ContractEvaluator(library, EnvironmentProbe(home, environment), harness)
        slate = select_slate(
            enablement.filter_skills(ranked, library, release, harness),
            release,
            library.store,
            task=event.prompt,
            conversation=event.conversation,
            limit=SLATE_SIZE,
            check_contract=evaluator.evaluate_skill,
            is_listed_natively=visibility.is_listed_natively,
        )
    watchdog.cancel()
    slate = [candidate for candidate in slate if visibility.should_offer(candidate.skill)]
    slate = responses.truncate_slate(slate, _MAX_CONTEXT_CHARACTERS)
    if slate:
        write_pending_event(home, {"id": episode, "offers": [c.to_offer() for c in slate]})
    offered = [candidate.skill for candidate in slate if candidate.offered]
    return responses.format_prompt_slate(offered) if offered else None


def _requests_unlisted_skill(prompt: str, name: str, harness: str) -> bool:
    """Whether `prompt` names the skill, other than by a command that `harness` expands itself."""
    from skillcull.core.search.text.mentions import is_requested_by_name

    is_command = prompt.split(maxsplit=1)[:1] == [f"/{name}"]
    if is_command and load_settings_adapter(harness).HIDDEN_SKILLS_KEEP_COMMAND:
        return False
    return is_requested_by_name(name, prompt)
