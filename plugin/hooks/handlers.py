"""Handle each kind of hook event. Events are queued in `pending/`, without opening the ledger."""

import os
import time
from pathlib import Path

from skillcull.contracts.probes.environment import AgentEnvironment
from skillcull.core.config.home import Home
from skillcull.core.ledger.ingest.outbox import write_pending_event
from skillcull.plugin.common import ids
from skillcull.plugin.common.agent_environment import save_environment
from skillcull.plugin.common.call_notes import CallNote, save_call_note
from skillcull.plugin.common.conversation_state import ConversationState, EpisodeStart
from skillcull.plugin.common.hook_event import HookEvent
from skillcull.plugin.verification.intervals import EpisodeInterval, save_interval

MAX_STORED_PROMPT_LENGTH = 200_000

_MAX_CLASSIFIED_PROMPT_LENGTH = 10_000
# A slower snapshot finishes in the background, while the model produces its first tool call.
_SNAPSHOT_WAIT_SECONDS = 0.05


def handle_event(
    home: Home, harness: str, event: HookEvent, now_ns: int, is_retry: bool = False
) -> str | None:
    """Record `event`, and return any text to add to the model's context.

    With `is_retry`, the agent has already continued, so no snapshot is taken and no slate offered.
    """
    if event.is_notice and event.kind == "prompt":
        return None
    conversation = ConversationState(home, harness, event.conversation)
    if event.kind == "prompt":
        from skillcull.plugin.hooks.prompt_slate import offer_slate

        is_new = not conversation.has_episode(conversation.derive_next_episode_id(event))
        start = _open_episode(home, harness, event, conversation, now_ns)
        if is_retry:
            return None
        if is_new:
            _save_start_snapshot(home, start)
        return offer_slate(home, harness, event, start.episode, _capture_environment(home, event))
    # Hooks installed during a conversation have received no prompt event.
    start = conversation.find_episode_start(event, now_ns) or _open_episode(
        home, harness, event, conversation, now_ns
    )
    if event.kind == "call":
        note = CallNote(start.episode, event.conversation, harness)
        save_call_note(home, event.tool, event.arguments, event.call_id, note)
    elif event.kind == "read":
        reads = [
            {"skill": skill, "via": "native", "time": time.time()}
            | {"id": ids.derive_read_id(event.call_id, skill)}
            for skill in event.skills
        ]
        fields = {"id": start.episode, "harness": harness, "project": start.project}
        write_pending_event(home, fields | {"model": event.model, "reads": reads})
    else:
        from skillcull.plugin.hooks.subprocesses import spawn_module

        if event.kind == "denial":
            spawn_module("denial", [start.project, event.conversation, event.denied_commands])
        else:
            interval = _save_interval(home, harness, event, start, now_ns)
            spawn_module("finalizer", [start, interval, event.model])
    return None


def _open_episode(
    home: Home, harness: str, event: HookEvent, conversation: ConversationState, now_ns: int
) -> EpisodeStart:
    from skillcull.core.config.harness_paths import find_project_root
    from skillcull.core.utils.git import read_head
    from skillcull.core.utils.text import replace_surrogates
    from skillcull.plugin.verification.prompts import is_question, requests_passing_tests

    project = find_project_root(Path(event.cwd))
    commit, branch = read_head(project)
    prompt = event.prompt[:_MAX_CLASSIFIED_PROMPT_LENGTH]
    start = EpisodeStart(
        episode=conversation.derive_next_episode_id(event),
        time_ns=now_ns,
        project=str(project),
        commit=commit,
        is_read_only=event.read_only or is_question(prompt),
        is_repair=requests_passing_tests(prompt),
    )
    fields = {
        "id": start.episode,
        "time": now_ns / 1e9,
        "conversation": event.conversation,
        "task": replace_surrogates(event.prompt[:MAX_STORED_PROMPT_LENGTH]) or None,
        "task_type": os.environ.get("SKILLCULL_TASK_TYPE"),
        "harness": harness,
        "model": event.model,
        "project": start.project,
        "commit": commit,
        "branch": branch,
    }
    write_pending_event(home, fields)
    if not conversation.has_episode(start.episode):
        _save_interval(home, harness, event, start, None)
    conversation.add_episode(start)  # last, so that a retry derives the same id
    return start


def _save_interval(
    home: Home, harness: str, event: HookEvent, start: EpisodeStart, stop_ns: int | None
) -> EpisodeInterval:
    source = (harness, event.conversation, start.project, event.transcript)
    interval = EpisodeInterval(start.episode, *source, start.time_ns, stop_ns)
    save_interval(home, interval)
    return interval


def _save_start_snapshot(home: Home, start: EpisodeStart) -> None:
    from skillcull.plugin.verification.lookup import has_verifier

    project = Path(start.project)
    if has_verifier(home, project):
        from skillcull.plugin.hooks.subprocesses import run_detached
        from skillcull.plugin.verification.snapshots import save_start_snapshot

        arguments = (home, project, start.commit, start.episode, time.time_ns())
        run_detached(lambda: save_start_snapshot(*arguments), _SNAPSHOT_WAIT_SECONDS)


def _capture_environment(home: Home, event: HookEvent) -> AgentEnvironment:
    environment = AgentEnvironment.from_current_process(event.cwd, is_agent_process=True)
    if event.read_only:
        environment.permissions["write"] = False
    save_environment(home, event.conversation, environment)
    return environment
