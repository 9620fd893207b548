"""Determine from its transcript which files an episode can have written."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from skillcull.core.utils.shell import split_commands
from skillcull.plugin.importer.pipeline import parse_episodes
from skillcull.plugin.transcripts.events import EditEvent, ToolUseEvent, TranscriptEvent, TurnEvent
from skillcull.plugin.verification.intervals import EpisodeInterval

# An edit tool reports its paths as `Edit` events, and a subagent's calls are listed separately.
_TOOLS_WITHOUT_OTHER_WRITES = re.compile(
    r"edit|multiedit|notebookedit|write|write_file|replace|apply_patch|task|agent"
    r"|read|read_file|read_many_files|glob|grep|grep_search|search_file_content|ls|list|lsp"
    r"|list_directory|view_image|web_?(fetch|search)|google_web_search|toolsearch"
    r"|skill|activate_skill|todo(read|write)|write_todos|update_plan|task(create|update|list|get)"
    r"|askuserquestion|ask_user|question|(enter|exit)_?plan_?mode"
    r"|.*skillcull.*|mcp_.*_(get|list|search|read|query|fetch)[\w-]*"
)
_READ_ONLY_COMMAND = re.compile(
    r"(cd|ls|pwd|cat|head|tail|wc|nl|grep|rg|tree|stat|file|which|echo|printf|date|diff|du|cut|tr"
    r"|jq|true|sleep|test|basename|dirname|realpath|sort(?!.* -o)|sed -n"
    r"|find(?!.* -(delete|exec|ok|fprint))"
    r"|git (status|log|diff|show|blame|grep|branch|ls-files|rev-parse|remote|add|commit|push))( |$)"
)
_TEST_COMMAND = re.compile(
    r"((uv|poetry) run |npx )?(python[\d.]* (-B )?-m )?"
    r"(pytest|unittest|jest|vitest|mocha|rspec|(go|cargo|npm|pnpm|yarn|mvn|gradlew?|make) test)"
    r"(?!.* (-u|--\S*(update|snapshot)))( |$)"
)
_NON_FILE_REDIRECTION = re.compile(r"\d?>&\d|(\d|&)?>\s*/dev/null")


@dataclass
class FileActivity:
    edited_paths: set[str] = field(default_factory=set)
    """Paths relative to the project root."""
    ran_tests: bool = False
    has_unknown_writes: bool = False
    """Whether a call can have written files that the transcript does not name."""


def read_activity(interval: EpisodeInterval, since_ns: int = 0) -> FileActivity | None:
    """Summarise the episode's tool calls since `since_ns`. Returns None without a transcript."""
    path = Path(interval.transcript) if interval.transcript else None
    parsed_episodes = parse_episodes(interval.harness, interval.conversation, path)
    matching = [parsed for parsed in parsed_episodes if parsed.episode.id == interval.episode]
    events = [
        event
        for parsed in matching or parsed_episodes
        for event in parsed.events
        # A transcript without prompt ids is matched by time.
        if matching or (event.time and interval.contains_time(int(event.time.timestamp() * 1e9)))
    ]
    if not any(isinstance(event, TurnEvent | ToolUseEvent) for event in events):
        return None
    activity = FileActivity()
    project = Path(os.path.realpath(interval.project))
    for event in events:
        if not event.time or event.time.timestamp() * 1e9 >= since_ns:
            _add_event(activity, event, project)
    return activity


def _add_event(activity: FileActivity, event: TranscriptEvent, project: Path) -> None:
    if isinstance(event, EditEvent):
        path = Path(os.path.realpath(project / event.path))
        if path.is_relative_to(project):
            activity.edited_paths.add(path.relative_to(project).as_posix())
    elif isinstance(event, ToolUseEvent) and event.script:
        script = _NON_FILE_REDIRECTION.sub(" ", event.script)
        activity.has_unknown_writes |= "$(" in script or "`" in script
        for program, *arguments in split_commands(script):
            command = " ".join((os.path.basename(program), *arguments))
            runs_tests = bool(_TEST_COMMAND.match(command))
            is_known = runs_tests or _READ_ONLY_COMMAND.match(command)
            redirects = any(re.fullmatch(r"\d?>>?&?", argument) for argument in arguments)
            activity.ran_tests |= runs_tests
            activity.has_unknown_writes |= redirects or not is_known
    elif isinstance(event, ToolUseEvent):
        activity.has_unknown_writes |= not _TOOLS_WITHOUT_OTHER_WRITES.fullmatch(event.tool)
