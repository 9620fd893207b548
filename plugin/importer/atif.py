"""Convert trajectories in ATIF, Harbor's agent-independent format, to events."""

from collections.abc import Iterator
from pathlib import Path

from skillcull.core.models.prompt_text import strip_injected_context
from skillcull.core.utils.hashing import compute_digest
from skillcull.plugin.transcripts.events import (
    ConversationThreads,
    PromptEvent,
    SkillReadEvent,
    TranscriptEvent,
    TurnEvent,
)
from skillcull.plugin.transcripts.files import TranscriptReader
from skillcull.plugin.transcripts.json_values import (
    JsonObject,
    extract_text,
    get_object,
    get_objects,
    get_string,
    parse_timestamp,
    sum_counts,
)
from skillcull.plugin.transcripts.skill_bodies import (
    assign_read_directory,
    filter_unlocated_reads,
    parse_skill_body,
)
from skillcull.plugin.transcripts.tool_events import (
    RecordedToolCall,
    has_nonzero_exit_code,
    parse_tool_call,
)

_ERROR_PREFIXES = ("<tool_use_error>", "Unknown skill", "Error:")


def list_subagents(trajectory: JsonObject) -> list[JsonObject]:
    subagents = get_objects(trajectory, "subagent_trajectories")
    for subagent in subagents:  # extended during iteration, to include nested subagents
        subagents.extend(get_objects(subagent, "subagent_trajectories"))
    return subagents


def read_trajectory_file(path: Path, reader: TranscriptReader) -> Iterator[ConversationThreads]:
    trajectory = reader.read_document(path)
    key = get_string(trajectory, "trajectory_id") or compute_digest(
        get_objects(trajectory, "steps")[:1]
    )
    subagents = [parse_steps(other) for other in list_subagents(trajectory)]
    yield ConversationThreads(
        [create_prompt(trajectory, key, key), *parse_steps(trajectory)], subagents
    )


def create_prompt(trajectory: JsonObject, key: str, default_conversation: str) -> PromptEvent:
    """Create the trial's only prompt. Its other user steps come from the harness."""
    steps = get_objects(trajectory, "steps")
    user_steps = [step for step in steps if step.get("source") == "user"]
    own_steps = [step for step in user_steps if not step.get("is_copied_context")] or user_steps
    messages = (strip_injected_context(extract_text(step.get("message"))) for step in own_steps)
    texts = [message for message in messages if message and not parse_skill_body(message)]
    instructions = (text for text in texts if not text.startswith(("<", "# AGENTS.md")))
    session = get_string(trajectory, "session_id")
    return PromptEvent(
        time=parse_timestamp(steps[0].get("timestamp")) if steps else None,
        harness=get_string(get_object(trajectory, "agent"), "name"),
        conversation=default_conversation if session in ("", "unknown") else session,
        key=key,
        text=next(instructions, texts[0] if texts else ""),
    )


def parse_steps(trajectory: JsonObject) -> Iterator[TranscriptEvent]:
    default_model = get_string(get_object(trajectory, "agent"), "model_name")
    steps = get_objects(trajectory, "steps")
    thread = compute_digest(
        trajectory.get("trajectory_id"), trajectory.get("session_id"), steps[-1:]
    )
    unlocated_reads: list[SkillReadEvent] = []
    for index, step in enumerate(steps):
        time = parse_timestamp(step.get("timestamp"))
        if step.get("is_copied_context"):
            continue
        if step.get("source") == "agent":
            tokens = sum_counts(step.get("metrics"), "prompt_tokens", "completion_tokens")
            model = get_string(step, "model_name") or default_model
            yield TurnEvent(time, f"{thread}:{index}", tokens, model)
            events = list(_parse_tool_calls(step))
            unlocated_reads += filter_unlocated_reads(events)
            yield from events
        elif (body := parse_skill_body(extract_text(step.get("message")))) and (
            body.is_preloaded or not assign_read_directory(unlocated_reads, body.directory)
        ):
            yield SkillReadEvent(time, body.name, body.via, directory=body.directory)


def _parse_tool_calls(step: JsonObject) -> Iterator[TranscriptEvent]:
    results = get_objects(get_object(step, "observation"), "results")
    by_call = {get_string(result, "source_call_id"): result for result in results}
    for tool_call in get_objects(step, "tool_calls"):
        id_ = get_string(tool_call, "tool_call_id")
        call = RecordedToolCall(
            id_, get_string(tool_call, "function_name"), get_object(tool_call, "arguments"), "/"
        )
        # A terminal agent receives one result, without an id, for all calls of a step.
        if result := by_call.get(id_) or by_call.get(""):
            output = extract_text(result.get("content"))
            extras = (get_object(result, "extra"), get_object(step, "extra"))
            has_error_flag = any(extra.get("tool_result_is_error") for extra in extras)
            failed = (
                has_error_flag
                or output.startswith(_ERROR_PREFIXES)
                or has_nonzero_exit_code(call, output)
            )
            yield from parse_tool_call(call, output, failed, parse_timestamp(step.get("timestamp")))
