"""The base class of presets that run a coding agent's CLI, in a container or on the host."""

import json
import re
import shlex
import shutil
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, cast

from skillcull.core.errors import ConfigurationError
from skillcull.sandboxes.agents.base import AgentContext, SandboxAgent
from skillcull.sandboxes.agents.logins import CLIENT_LOGINS
from skillcull.sandboxes.agents.token_refresh import wait_for_token_refresh
from skillcull.sandboxes.agents.transcript import RunTranscript, TranscriptRedactor
from skillcull.sandboxes.agents.usage_limits import USAGE_LIMIT_PATTERN
from skillcull.sandboxes.arm import Arm, SkillFileMap
from skillcull.sandboxes.backends.local.launch import ClientLaunch, ScratchLayout
from skillcull.sandboxes.backends.local.process import STOPPED_BY_CALLER, RunInterruptedError
from skillcull.sandboxes.backends.local.sandbox import (
    LocalSandbox,
    SandboxOptions,
    open_local_sandbox,
)
from skillcull.sandboxes.backends.protocol import CommandResult
from skillcull.sandboxes.errors import EngineError, ModelFaultError, UsageLimitError

if TYPE_CHECKING:
    from skillcull.sandboxes.backends.docker.sandbox import DockerSandbox

CliEvent = dict[str, Any]

TEXT_TIMEOUT_SECONDS = 600
MAX_RETRY_SECONDS = 60

_MAX_OUTPUT_BYTES = 2**24
_LOGIN_FAILURE = re.compile(r"\b401\b|authoriz|authenticat|api key|sign in|log ?in", re.IGNORECASE)
_SECRET_NAME = re.compile("KEY|TOKEN$|SECRET|PASSWORD|HEADERS")


@dataclass(frozen=True, kw_only=True)
class CliAgent(SandboxAgent):
    """`name` is the executable's name."""

    package: ClassVar[str]
    skills_directory: ClassVar[str]
    """Where a container run installs skills. The shell expands it."""
    launch_command: ClassVar[str]
    """A shell command that reads the instruction from stdin and prints JSON Lines events."""
    usage_limit_pattern: ClassVar[re.Pattern[str]] = USAGE_LIMIT_PATTERN
    """Matches a result of `parse_events` that is raised as `UsageLimitError`."""

    @abstractmethod
    def build_local_launch(self, layout: ScratchLayout) -> ClientLaunch:
        """Return how to run a task on the host with the user's login, including `--model`."""

    @abstractmethod
    def build_text_launch(self, layout: ScratchLayout) -> ClientLaunch:
        """Like `build_local_launch`, with no tools, skills, hooks, MCP servers or instructions."""

    @abstractmethod
    def parse_events(
        self, events: list[CliEvent], skills: SkillFileMap, transcript: RunTranscript
    ) -> str | None:
        """Append `events` to `transcript`. Return the model error that ended the run, if any.

        It is also called with single events, to detect the first read of a skill.
        """

    def get_stop_delay(self, events: list[CliEvent]) -> float | None:
        """Return the seconds of silence after `events` that end a run on the host, or None."""
        # A client obeys `Retry-After`, even if that is hours.
        failure = self.parse_events(events[-1:], {}, RunTranscript())
        return MAX_RETRY_SECONDS if self.usage_limit_pattern.search(failure or "") else None

    @property
    def identity_settings(self) -> list[str]:
        """The user's default model and provider, unless their settings cannot be read."""
        with suppress(ConfigurationError):
            return CLIENT_LOGINS[self.name].read_account().model_settings
        return []

    @property
    def secrets(self) -> list[str]:
        variables = {}
        with suppress(ConfigurationError):
            variables = CLIENT_LOGINS[self.name].read_account().variables
        return super().secrets + [
            value for name, value in variables.items() if _SECRET_NAME.search(name)
        ]

    def find_executable(self) -> Path:
        """Return the client's path on the host. Raises `ConfigurationError` if it is missing."""
        if not (path := shutil.which(self.name)):
            raise ConfigurationError(
                f"`{self.name}` is not on PATH. Install it with `npm install -g {self.package}`."
            )
        return Path(path).absolute()

    def solve_task(self, context: AgentContext) -> None:
        sandbox, task = context.sandbox, context.task
        if isinstance(sandbox, LocalSandbox):
            launch = self.build_local_launch(sandbox.layout)
            prompt, timeout_seconds = task.instruction, task.agent_timeout_seconds
            self._run_launch(
                sandbox, launch, prompt, timeout_seconds, context.transcript, context.arm
            )
        else:
            self._run_in_container(cast("DockerSandbox", sandbox), context)

    def complete_text(self, prompt: str) -> str:
        transcript = RunTranscript()
        self.run_on_host(self.build_text_launch, prompt, TEXT_TIMEOUT_SECONDS, transcript)
        if transcript.stop_detail or not transcript.turns[-1].text.strip():
            raise ModelFaultError(
                f"{self.name} returned no complete reply. {transcript.stop_detail}"
            )
        return transcript.turns[-1].text

    def run_on_host(
        self,
        build_launch: Callable[[ScratchLayout], ClientLaunch],
        prompt: str,
        timeout_seconds: float,
        transcript: RunTranscript,
        stopped: threading.Event | None = None,
    ) -> None:
        """Run a launch that has no tools on the host, and append its events to `transcript`.

        It needs no local sandbox, but uses one that works. Setting `stopped` ends it normally.

        Raises:
            FaultError: The model is unreachable, or its usage limit is reached.
            ConfigurationError: The client is not installed, or not logged in.
        """
        options = SandboxOptions(
            programs=(self.find_executable(),), stopped=stopped or threading.Event()
        )
        with open_local_sandbox(options) as sandbox, suppress(RunInterruptedError):
            launch = build_launch(sandbox.layout)
            self._run_launch(sandbox, launch, prompt, timeout_seconds, transcript, arm=None)

    def _run_launch(
        self,
        sandbox: LocalSandbox,
        launch: ClientLaunch,
        prompt: str,
        timeout_seconds: float,
        transcript: RunTranscript,
        arm: Arm | None,
    ) -> None:
        """Run the client on the host. `arm` is None for a launch that has no tools there."""
        events: list[CliEvent] = []

        def record_line(line: str) -> float | None:
            for event in _parse_json_lines(line):
                events.append(event)
                return 0 if arm and self._is_first_read(event, arm) else self.get_stop_delay(events)
            return None

        wait_for_token_refresh(self.name, sandbox.stopped)
        try:
            result = sandbox.run_client(
                self.find_executable(),
                launch,
                prompt,
                timeout_seconds,
                record_line,
                has_tools=arm is not None,
            )
        finally:
            failure = self.parse_events(events, arm.skills if arm else {}, transcript)
        self._record_outcome(result, failure, transcript)

    def _run_in_container(self, sandbox: "DockerSandbox", context: AgentContext) -> None:
        task, transcript = context.task, context.transcript
        if not sandbox.run_in_supervisor(f"command -v {self.name}"):
            raise EngineError(
                f"The image of {task.name} has no `{self.name}`. Install it in the task's "
                f"Dockerfile, for example with `RUN npm install -g {self.package}`."
            )
        result = sandbox.run_command(
            self._build_script(),
            task.agent_timeout_seconds,
            self.build_variables(task),
            max_output_bytes=_MAX_OUTPUT_BYTES,
        )
        events = list(_parse_json_lines(result.output))
        failure = self.parse_events(events, context.skills, transcript)
        hint = "" if self.grants.network else " It was not granted network access."
        self._record_outcome(result, failure, transcript, hint)

    def _is_first_read(self, event: CliEvent, arm: Arm) -> bool:
        transcript = RunTranscript()
        if arm.stop_at_first_read:
            self.parse_events([event], arm.skills, transcript)
        return bool(transcript.reads)

    def _record_outcome(
        self, result: CommandResult, failure: str | None, transcript: RunTranscript, hint: str = ""
    ) -> None:
        transcript.model_call_count = len(transcript.turns)
        if failure or not transcript.turns:
            redactor = TranscriptRedactor(self.secrets)
            reason = redactor.redact_text(failure or "").strip()
            if self.usage_limit_pattern.search(reason):
                raise UsageLimitError(f"{self.name} reached a usage limit: {reason}")
            if _LOGIN_FAILURE.search(reason):
                hint += f" If the login has expired, run `{CLIENT_LOGINS[self.name].command}`."
            output = redactor.redact_text(result.output)[-2000:]
            reason = reason or f"it {result.exit_description}. {output}".strip()
            raise ModelFaultError(
                f"{self.name} received no response from its model: {reason}{hint}"
            )
        if result.exit_code != 0 and result.stop_reason != STOPPED_BY_CALLER:
            transcript.stop_detail = f"The agent {result.exit_description}."

    def _build_script(self) -> str:
        model_option = f" --model {shlex.quote(self.model)}" if self.model else ""
        return (
            f'mkdir -p "{self.skills_directory}" && '
            f'cp -R "$SKILLS_DIR/." "{self.skills_directory}" && '
            f'printf %s "$INSTRUCTION" | {{ {self.launch_command}{model_option}; }}'
        )


def _parse_json_lines(output: str) -> Iterator[CliEvent]:
    for line in output.split("\n"):
        if line.startswith("{"):
            with suppress(ValueError, RecursionError):
                yield json.loads(line)
