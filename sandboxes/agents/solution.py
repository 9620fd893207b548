"""Run a task's reference solution as the agent."""

from skillcull.core.errors import ConfigurationError
from skillcull.sandboxes.agents.base import AgentContext, SandboxAgent
from skillcull.sandboxes.agents.transcript import AgentAction, AgentTurn
from skillcull.sandboxes.backends.docker.archive import TarArchive
from skillcull.sandboxes.backends.docker.sandbox import DockerSandbox
from skillcull.sandboxes.tasks.loader import SandboxTask

_SOLUTION_PATH = "/solution/solve.sh"


class SolutionAgent(SandboxAgent):
    def solve_task(self, context: AgentContext) -> None:
        sandbox, task, transcript = context.sandbox, context.task, context.transcript
        if not (isinstance(sandbox, DockerSandbox) and isinstance(task, SandboxTask)):
            raise ConfigurationError("Only a Harbor task in a container has a solution to run.")
        archive = TarArchive()
        archive.add_empty_directory("/solution")
        archive.add_tree(task.directory / "solution", "/solution")
        script = (task.directory / "solution/solve.sh").read_bytes()
        archive.add_file(_SOLUTION_PATH, script, 0o755)
        sandbox.upload_archive(archive)
        # Harbor runs a script without a shebang under bash, which an image may lack.
        shell = "" if script.startswith(b"#!") else "$(command -v bash) "
        result = sandbox.run_command(
            shell + _SOLUTION_PATH, task.agent_timeout_seconds, task.config.solution.variables
        )
        action = AgentAction(
            "solve", "shell", {"command": _SOLUTION_PATH}, result.output, is_command=True
        )
        transcript.turns.append(AgentTurn(actions=[action]))
        if result.exit_code != 0:
            transcript.stop_detail = f"It {result.exit_description}."
