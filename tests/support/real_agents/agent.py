"""The base class of real agents: an isolated environment, and running a script."""

import copy
import json
import os
import shutil
import sys
from pathlib import Path

from .isolation import run_isolated
from .steps import ErrorStep, SubagentStep, TextStep, ToolCallStep

DUMMY_KEY = "not-a-real-key"


class RealAgent:
    """One real client, with its own home directory.

    A subclass sets `program` and the `session_key` of its JSON output, and defines
    `get_environment`, `get_settings_files`, `build_arguments`, `format_mcp_tool_name` and
    `build_tool_call`.
    """

    program = None
    session_key = "session_id"
    prompt_on_stdin = False

    def __init__(self, home, project, extra_env=None):
        self.home, self.project = Path(home), Path(project)
        self.session_id = None
        bin_directory = Path(os.environ["SKILLCULL_TEST_AGENTS"]).absolute()
        # An absolute path, so that a client installed on the machine is never used.
        self.executable = str(bin_directory / self.program)
        tool_directories = [Path(path).parent for path in map(shutil.which, ["node", "rg"]) if path]
        directories = dict.fromkeys(
            map(str, [bin_directory, *tool_directories, "/usr/bin", "/bin"])
        )
        self.env = {
            "HOME": str(self.home),
            "PATH": os.pathsep.join(directories),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "TMPDIR": str(self.home / "tmp"),
            **self.get_environment(),
            **(extra_env or {}),
        }

    def prepare(self):
        """Write the settings of a user who has started the client once."""
        self.project.mkdir(parents=True, exist_ok=True)
        (self.home / "tmp").mkdir(parents=True, exist_ok=True)
        for name, text in self.get_settings_files().items():
            path = self.home / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def run(self, prompt, steps=(), resume=False, flags=()):
        """Send one prompt, with `steps` as the replies. Asserts that all were consumed.

        `resume` is True for this agent's last conversation, or the id of another.
        """
        session_id = self.session_id if resume is True else resume
        assert session_id is not None, "There is no conversation to resume."
        command = [self.executable, *self.build_arguments(prompt, session_id, flags)]
        replies = list(self._iter_replies(steps))
        stdin = prompt if self.prompt_on_stdin else ""
        run = run_isolated(command, cwd=self.project, env=self.env, replies=replies, stdin=stdin)
        assert (run.returncode, run.unused) == (0, []), (
            f"{self.program} exited with {run.returncode} and {len(run.unused)} unused steps:\n"
            f"{run.stdout[-3000:]}\n{run.stderr[-3000:]}"
        )
        events = [json.loads(line) for line in run.stdout.splitlines() if line.startswith("{")]
        ids = [event[self.session_key] for event in events if self.session_key in event]
        run.session_id = self.session_id = ids[0]
        return run

    def run_subcommand(self, *arguments):
        """Run any other subcommand. The caller checks `returncode`."""
        command = [self.executable, *map(str, arguments)]
        return run_isolated(command, cwd=self.project, env=self.env)

    def run_skillcull(self, *arguments, respond, **options):
        """Run the `skillcull` CLI as this client's user. See `run_program`."""
        program = Path(sys.executable).with_name("skillcull")
        return self.run_program([program, *arguments], respond, **options)

    def run_program(self, command, respond, **options):
        """Run a program that starts this client any number of times, also concurrently.

        `respond` maps a `ModelRequest` to a step. The path of a `WriteStep` is relative to the
        client's working directory. The caller checks `returncode`.
        """
        translator = copy.copy(self)
        translator.project = Path()

        def build_reply(request):
            step = respond(request)
            is_reply = isinstance(step, TextStep | ToolCallStep | ErrorStep)
            return step if is_reply else translator.build_tool_call(step)

        return run_isolated(command, cwd=self.project, env=self.env, respond=build_reply, **options)

    def _iter_replies(self, steps):
        for step in steps:
            reply = (
                step if isinstance(step, TextStep | ToolCallStep) else self.build_tool_call(step)
            )
            if reply is None:
                raise NotImplementedError(f"{self.program} has no script for {step}")
            yield reply
            if isinstance(step, SubagentStep):
                # The parent waits, so the next requests are the subagent's, until a text reply.
                yield from self._iter_replies(step.steps)
                if not (step.steps and isinstance(step.steps[-1], TextStep)):
                    yield TextStep("done")


def format_json(settings):
    return json.dumps(settings, indent=2) + "\n"
