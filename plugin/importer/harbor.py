"""Parse Harbor trials: an ATIF trajectory, and the verifier's reward in `result.json`."""

import os
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path

from skillcull.plugin.harnesses.claude_code import transcript as claude_code
from skillcull.plugin.importer.atif import (
    create_prompt,
    list_subagents,
    parse_steps,
    read_trajectory_file,
)
from skillcull.plugin.transcripts.events import (
    ConversationThreads,
    PromptEvent,
    RevertEvent,
    RewardEvent,
    TestSummaryEvent,
    TranscriptEvent,
    UngradedEvent,
)
from skillcull.plugin.transcripts.files import (
    FileHead,
    TranscriptReader,
    TranscriptSource,
    create_empty_source,
)
from skillcull.plugin.transcripts.json_values import (
    JsonObject,
    as_object,
    get_object,
    get_objects,
    get_string,
    parse_timestamp,
)

_TRAJECTORY_PATH = "agent/trajectory.json"
_RESULT_FILE = "result.json"
_STREAM_PATH = "agent/claude-code.txt"
_METADATA_FILES = (
    _RESULT_FILE,
    "config.json",
    "lock.json",
    "job.log",
    "trial.log",
    "exception.txt",
)
_LOG_DIRECTORIES = ("agent", "artifacts", "verifier")
_ATIF = re.compile(rb'"schema_version"\s*:\s*"ATIF')
_NONZERO_EXIT = "NonZeroAgentExitCodeError"
_AGENT_FAILURES = (
    *("AgentTimeoutError", "AgentSafetyRefusalError"),
    *("ContextLengthExceededError", "ContextWindowExceededError"),
    *("OutputLengthExceededError", "OutputTokenExceededError"),
)
"""Exceptions that the agent's own behaviour causes. The verifier's grade is valid after them."""


def detect_transcript(head: FileHead) -> TranscriptSource | None:
    path = head.path
    if path.name in _METADATA_FILES and _has_result_key(path.parent, b'"n_total_trials"'):
        return create_empty_source(path)  # a job's files only aggregate its trials
    if trial := _find_trial_directory(path):
        return TranscriptSource(trial / _RESULT_FILE, _read_trial, _list_agent_logs(trial))
    if b"ATIF" in head.prefix and _ATIF.search(head.prefix) and "id" not in head.first_row:
        return TranscriptSource(path, read_trajectory_file)
    return None


def _find_trial_directory(path: Path) -> Path | None:
    directories = [path.parent] if path.name in _METADATA_FILES else []
    directories += [
        ancestor.parent for ancestor in path.parents if ancestor.name in _LOG_DIRECTORIES
    ]
    for directory in directories:
        if directory.parent.name == "steps" and _has_trial_result(directory.parent.parent):
            return directory.parent.parent
        if os.path.isfile(directory / _TRAJECTORY_PATH) or _has_trial_result(directory):
            return directory
    return None


def _has_trial_result(directory: Path) -> bool:
    return _has_result_key(directory, b'"trial_name"')


def _has_result_key(directory: Path, key: bytes) -> bool:
    path = directory / _RESULT_FILE
    return os.path.isfile(path) and key in FileHead(path).prefix


def _list_agent_logs(trial: Path) -> list[Path]:
    patterns = ("agent/trajectory*.json", _STREAM_PATH, "steps/*/agent/trajectory*.json")
    return sorted(path for pattern in patterns for path in trial.glob(pattern))


def _read_trial(result_file: Path, reader: TranscriptReader) -> Iterator[ConversationThreads]:
    """Yield one episode for a trial, or one for each step of a multi-step trial."""
    trial = result_file.parent
    result = reader.read_document(result_file) if result_file.exists() else {}
    trial_name = get_string(result, "trial_name") or trial.name
    steps = {Path(get_string(s, "step_name")).name: s for s in get_objects(result, "step_results")}
    phases = [(trial / "steps" / name, name, step) for name, step in steps.items()]
    earlier_steps: list[JsonObject] = []
    for directory, key, phase_result in phases or [(trial, trial_name, result)]:
        trajectory, *others = _read_trajectories(directory, reader) or [{}]
        own_trajectory = _drop_resumed_steps(trajectory, earlier_steps)
        earlier_steps = get_objects(trajectory, "steps")
        prompt = create_prompt(own_trajectory, key, trial_name)
        prompt.task_id = get_string(result, "task_name") + (f"/{key}" if phases else "")
        prompt.time = prompt.time or parse_timestamp(result.get("started_at"))
        prompt.harness = prompt.harness or get_string(get_object(result, "agent_info"), "name")
        threads = [parse_steps(other) for other in (*others, *list_subagents(trajectory))]
        agent_events = (
            parse_steps(own_trajectory) if trajectory else _read_stream(directory, reader)
        )
        main, *subagents = map(_filter_trial_events, (agent_events, *threads))
        grade = _parse_grade(phase_result, parse_timestamp(result.get("finished_at")), bool(main))
        if main or trajectory or grade:
            yield ConversationThreads([prompt, *main, *filter(None, [grade])], subagents)
        if not main and not trajectory:
            action = "only its grade was imported" if grade else "it was skipped"
            reader.warnings.append(f"{key} has no {_TRAJECTORY_PATH}, so {action}")


def _filter_trial_events(events: Iterable[TranscriptEvent]) -> list[TranscriptEvent]:
    """A trial has a single prompt, and no inferred outcome: only its verifier grades it."""
    excluded_types = (PromptEvent, TestSummaryEvent, RevertEvent)
    return [event for event in events if not isinstance(event, excluded_types)]


def _read_trajectories(directory: Path, reader: TranscriptReader) -> list[JsonObject]:
    """Return the agent's trajectory, then its continuations and its subagents'."""
    if not (directory / _TRAJECTORY_PATH).exists():
        return []
    paths = [directory / _TRAJECTORY_PATH, *sorted(directory.glob("agent/trajectory.*.json"))]
    return [reader.read_document(path) for path in paths]


def _read_stream(directory: Path, reader: TranscriptReader) -> Iterator[TranscriptEvent]:
    """An agent that is killed on timeout may leave only its raw output."""
    if (directory / _STREAM_PATH).is_file():
        yield from claude_code.read_stream(directory / _STREAM_PATH, reader)


def _drop_resumed_steps(trajectory: JsonObject, earlier_steps: list[JsonObject]) -> JsonObject:
    """A resumed session's trajectory starts with the `earlier_steps` of the previous phase."""
    steps = get_objects(trajectory, "steps")
    if len(steps) > len(earlier_steps) and steps[: len(earlier_steps)] == earlier_steps:
        return trajectory | {"steps": steps[len(earlier_steps) :]}
    return trajectory


def _parse_grade(
    result: JsonObject, time: datetime | None, has_replies: bool
) -> RewardEvent | UngradedEvent | None:
    rewards = get_object(get_object(result, "verifier_result"), "rewards")
    reward = next(iter(rewards.values())) if len(rewards) == 1 else rewards.get("reward")
    if not isinstance(reward, int | float) or not 0 <= reward <= 1:
        return None
    if not (exception := result.get("exception_info")):
        return RewardEvent(time, reward)
    exception_type = get_string(as_object(exception), "exception_type")
    # An agent that exits with an error before its first reply was not started correctly.
    if exception_type in _AGENT_FAILURES or (exception_type == _NONZERO_EXIT and has_replies):
        return RewardEvent(time, reward)
    return UngradedEvent(
        time, f"The trial's infrastructure failed with {exception_type or 'an error'}"
    )
