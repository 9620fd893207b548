"""Run an arbitrary shell command as the agent."""

import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

from skillcull.sandboxes.agents.base import AgentContext, SandboxAgent
from skillcull.sandboxes.agents.skill_files import INITIAL_ACCESS_TIME, SKILLS_DIRECTORY
from skillcull.sandboxes.agents.transcript import AgentAction, AgentTurn
from skillcull.sandboxes.arm import SkillFileMap
from skillcull.sandboxes.backends.local.sandbox import LocalSandbox

if TYPE_CHECKING:
    from skillcull.sandboxes.backends.docker.sandbox import DockerSandbox

_ACCESS_LOG = "/logs/agent/skills-opened"

# Appended to the command, to save a slow call to the engine.
_RECORD_ACCESS_TIMES = f"""
code=$?
{{ find {SKILLS_DIRECTORY} -type f -exec stat -c '%X %n' {{}} + > {_ACCESS_LOG}; }} 2>/dev/null
exit $code
"""


@dataclass(frozen=True, kw_only=True)
class CommandAgent(SandboxAgent):
    command: str

    @property
    def identity_settings(self) -> list[str]:
        return [self.command]

    def solve_task(self, context: AgentContext) -> None:
        sandbox, task, transcript = context.sandbox, context.task, context.transcript
        action = AgentAction("command", "shell", {"command": self.command}, is_command=True)
        transcript.turns.append(AgentTurn(actions=[action]))
        if isinstance(sandbox, LocalSandbox):
            variables = self.build_variables(task, str(sandbox.skills_directory))
            result = sandbox.run_command(self.command, task.agent_timeout_seconds, variables)
        else:
            script = f"/bin/sh -c {shlex.quote(self.command)}{_RECORD_ACCESS_TIMES}"
            variables = self.build_variables(task)
            result = sandbox.run_command(script, task.agent_timeout_seconds, variables)
        action.result = result.output
        if result.exit_code != 0:
            transcript.stop_detail = f"The agent {result.exit_description}."
        if isinstance(sandbox, LocalSandbox):
            sandbox.kill_processes()
            transcript.reads += [
                name
                for name, files in context.skills.items()
                if any(_was_accessed(sandbox.skills_directory / name / path) for path in files)
            ]
        else:
            access_times = cast("DockerSandbox", sandbox).read_text(_ACCESS_LOG) or ""
            transcript.reads += _find_accessed_skills(access_times, context.skills)


def _was_accessed(path: Path) -> bool:
    with suppress(OSError):
        return path.lstat().st_atime != INITIAL_ACCESS_TIME
    return False


def _find_accessed_skills(access_times: str, skills: SkillFileMap) -> list[str]:
    accessed_lines = [
        line for line in access_times.splitlines() if not line.startswith(f"{INITIAL_ACCESS_TIME} ")
    ]
    return [
        name
        for name in skills
        if any(f" {SKILLS_DIRECTORY}/{name}/" in line for line in accessed_lines)
    ]
