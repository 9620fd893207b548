"""The tools through which a client on the host works in a container, named as in Claude Code."""

import posixpath
import shlex
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from skillcull.core.utils.frontmatter import parse_document
from skillcull.core.utils.text import decode_text, replace_surrogates, to_single_line
from skillcull.sandboxes.agents.base import AgentContext
from skillcull.sandboxes.agents.skill_files import (
    SKILL_ENTRY_FILE,
    SKILLS_DIRECTORY,
    find_referenced_skills,
)
from skillcull.sandboxes.agents.tools import MAX_COMMAND_BYTES
from skillcull.sandboxes.agents.transcript import AgentAction, truncate_middle
from skillcull.sandboxes.backends.docker.sandbox import DockerSandbox
from skillcull.sandboxes.errors import EngineError, FaultError

DEFAULT_TIMEOUT_SECONDS = 180
MAX_RESULT_LENGTH = 30_000
MAX_EDITED_BYTES = 2**22


class _ToolInputError(Exception):
    """Its message is returned to the model."""


class ContainerTools:
    """The tools of one run. No argument is ever used as a path or a command on the host."""

    def __init__(
        self,
        sandbox: DockerSandbox,
        context: AgentContext,
        variables: Mapping[str, str],
        image_skills: Mapping[str, str],
    ) -> None:
        """`image_skills` has the description of each of the image's skills, by its entry file."""
        self._sandbox, self._context, self._variables = sandbox, context, variables
        self._deadline = time.monotonic() + context.task.agent_timeout_seconds
        self._lock = threading.Lock()  # A sandbox runs one command at a time.
        self._skills = {
            path.split("/")[-2]: (path, description) for path, description in image_skills.items()
        }
        for name, files in context.skills.items():
            fields = parse_document(decode_text(files.get(SKILL_ENTRY_FILE, b"")))[0]
            path = f"{SKILLS_DIRECTORY}/{name}/{SKILL_ENTRY_FILE}"
            self._skills[name] = (path, str(fields.get("description") or "")[:1024])
        self.actions: list[AgentAction] = []
        self.fault: FaultError | None = None
        self.stopped = threading.Event()
        """Set when the client must stop: after a fault, or at the first read if the arm says so."""

    @property
    def functions(self) -> dict[str, Callable[..., str]]:
        """By tool name. Each docstring is the description that the model reads."""
        functions: dict[str, Callable[..., str]] = {
            "Bash": self.run_shell,
            "Read": self.read_file,
            "Write": self.write_file,
            "Edit": self.edit_file,
        }
        return functions | {"Skill": self.read_skill} if self._skills else functions

    def describe_skills(self) -> str:
        return "\n".join(
            f"- {name}: {to_single_line(description)}"
            for name, (_, description) in sorted(self._skills.items())
        )

    def run_shell(self, command: str, timeout_seconds: int = DEFAULT_TIMEOUT_SECONDS) -> str:
        """Run a command with bash, or sh if there is no bash. Each call starts a new shell."""

        def run() -> str:
            script = 'exec "$(command -v bash || echo sh)" -c "$SKILLCULL_COMMAND"'
            result = self._sandbox.run_command(
                script,
                max(min(timeout_seconds, self._deadline - time.monotonic()), 1),
                {**self._variables, "SKILLCULL_COMMAND": _validate_text(command)},
            )
            self._context.transcript.reads += find_referenced_skills(command, self._context.skills)
            suffix = "" if result.exit_code == 0 else f"\n[The command {result.exit_description}.]"
            return truncate_middle(result.output, MAX_RESULT_LENGTH) + suffix

        return self._record_call("Bash", {"command": command}, run)

    def read_file(self, file_path: str, offset: int = 1, limit: int = 2000) -> str:
        """Return at most `limit` lines of a text file, from the line number `offset`."""

        def read() -> str:
            lines = self._read_text(file_path).splitlines(keepends=True)
            self._context.transcript.reads += find_referenced_skills(
                posixpath.join(self._sandbox.workdir, file_path), self._context.skills
            )
            selected = lines[max(offset - 1, 0) :][:limit]
            suffix = f"\n[The file has {len(lines)} lines.]" if len(selected) < len(lines) else ""
            return truncate_middle("".join(selected), MAX_RESULT_LENGTH) + suffix

        return self._record_call("Read", {"file_path": file_path}, read)

    def write_file(self, file_path: str, content: str) -> str:
        """Create or overwrite a text file, with its parent directories."""
        arguments = {"file_path": file_path, "content": content}
        return self._record_call("Write", arguments, lambda: self._write_text(file_path, content))

    def edit_file(
        self, file_path: str, old_string: str, new_string: str, replace_all: bool = False
    ) -> str:
        """Replace `old_string` in a text file. It must occur once, unless `replace_all` is true."""

        def edit() -> str:
            text = self._read_text(file_path)
            if "\ufffd" in text:
                raise _ToolInputError("The file is not UTF-8. Edit it with Bash.")
            match_count = text.count(old_string) if old_string else 0
            if match_count == 0 or (match_count > 1 and not replace_all):
                raise _ToolInputError(f"old_string occurs {match_count} times in the file.")
            return self._write_text(file_path, text.replace(old_string, new_string))

        arguments = {"file_path": file_path, "old_string": old_string, "new_string": new_string}
        return self._record_call("Edit", arguments, edit)

    def read_skill(self, skill: str) -> str:
        """Load the instructions of one of the available skills, by name."""

        def read() -> str:
            if skill not in self._skills:
                raise _ToolInputError(f"The skills are: {', '.join(self._skills)}.")
            path = self._skills[skill][0]
            text = self._read_text(path)
            self._context.transcript.reads += self._context.skills.keys() & {skill}
            return f"Base directory for this skill: {posixpath.dirname(path)}\n\n{text}"

        return self._record_call("Skill", {"skill": skill}, read)

    def watch_engine(self) -> None:
        """Block until the run stops, and stop it when the engine shuts down."""
        while not self.stopped.wait(0.2):
            if self._sandbox.engine.stopped.is_set():
                self.fault = EngineError("The run was interrupted.")
                self.stopped.set()

    def close(self) -> None:
        """Refuse further calls, and end one that is still running."""
        self.stopped.set()
        while not self._lock.acquire(timeout=0.2):
            self._sandbox.run_probe("kill -s KILL -- -1", self._sandbox.user, 5)
        self._lock.release()

    def _record_call(self, tool: str, arguments: dict[str, Any], call: Callable[[], str]) -> str:
        with self._lock:
            if self.stopped.is_set():
                return "Error: The run has ended."
            action = AgentAction(f"call-{len(self.actions)}", tool, arguments, "", tool == "Bash")
            self.actions.append(action)
            try:
                action.result = call()
            except _ToolInputError as error:
                action.result = f"Error: {error}"
            except FaultError as error:
                self.fault = error
            has_read = self._context.arm.stop_at_first_read and self._context.transcript.reads
            if self.fault or has_read:
                self.stopped.set()
            return action.result or "[No output.]"

    def _read_text(self, path: str) -> str:
        text = self._run_file_command(f"head -c {MAX_EDITED_BYTES + 1} < {_quote_path(path)}")
        if len(text.encode()) > MAX_EDITED_BYTES or "\0" in text:
            raise _ToolInputError(f"The file is binary or over {MAX_EDITED_BYTES:,} bytes.")
        return text

    def _write_text(self, path: str, text: str) -> str:
        text = replace_surrogates(text)
        directory = _quote_path(posixpath.dirname(path) or ".")
        # Input is not followed by EOF, so the length delimits it.
        self._run_file_command(
            f"mkdir -p -- {directory} && head -c {len(text.encode())} > {_quote_path(path)}", text
        )
        return f"Wrote {path}."

    def _run_file_command(self, command: str, stdin: str | None = None) -> str:
        result = self._sandbox.run_command(
            command, 60, stdin=stdin, max_output_bytes=4 * MAX_EDITED_BYTES
        )
        if result.exit_code != 0:
            raise _ToolInputError(result.output[-500:] or f"It {result.exit_description}.")
        return result.output


def _quote_path(path: str) -> str:
    return shlex.quote(_validate_text(path, max_bytes=4096))


def _validate_text(text: str, max_bytes: int = MAX_COMMAND_BYTES) -> str:
    text = replace_surrogates(text)
    if "\0" in text or len(text.encode()) > max_bytes:
        raise _ToolInputError(f"The argument must be text of at most {max_bytes:,} bytes.")
    return text
