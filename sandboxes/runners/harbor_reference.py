"""Learn how a task behaves from its reference runs: an idle agent's, and its solution's."""

import logging
from dataclasses import dataclass
from typing import NamedTuple

from skillcull.sandboxes.agents.base import ContainerGrants, SandboxAgent
from skillcull.sandboxes.agents.command import CommandAgent
from skillcull.sandboxes.agents.solution import SolutionAgent
from skillcull.sandboxes.agents.transcript import RunTranscript
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.backends.docker.engine import DockerEngine
from skillcull.sandboxes.graders.grade import RunGrade
from skillcull.sandboxes.graders.verifier import UNFINISHED, VerifierReport, grade_report
from skillcull.sandboxes.graders.verifier_diagnosis import (
    find_download_command,
    has_network_error,
    has_test_summary,
    may_use_servers,
    requests_server,
)
from skillcull.sandboxes.runners.harbor_attempt import run_attempt
from skillcull.sandboxes.tasks.loader import SandboxTask

logger = logging.getLogger(__name__)


class ReferenceRun(NamedTuple):
    grade: RunGrade
    anomalies: frozenset[str]
    transcript: RunTranscript


@dataclass(frozen=True)
class TaskReference:
    """Each run happens on demand, and the engine caches it. Methods raise `FaultError`."""

    engine: DockerEngine
    task: SandboxTask
    agent_network: bool

    @property
    def verifier_has_network(self) -> bool:
        return self.agent_network or self.engine.verifier_network

    def build_agent(self, *, is_solution: bool) -> SandboxAgent:
        grants = ContainerGrants(network=self.agent_network)
        if is_solution:
            return SolutionAgent(name="solution", grants=grants)
        return CommandAgent(name="idle", command=":", grants=grants)

    def get_run(self, *, is_solution: bool) -> ReferenceRun:
        return self._get_run(is_solution, self.needs_servers())

    def needs_servers(self) -> bool:
        """Whether the agent's processes must keep running while the verifier does."""
        if isinstance(setting := self.task.config.metadata.keep_servers, bool):
            return setting
        if not may_use_servers(self.task):
            return False
        if not self.task.has_solution:
            return requests_server(self.task)
        return self._get_run(is_solution=True, keep_servers=False).grade.reward != 1

    def get_baseline(self) -> frozenset[str]:
        """Return the anomalies of the reference runs, such as a program that apt upgrades."""
        anomalies = self.get_run(is_solution=False).anomalies
        if self.task.has_solution:
            return anomalies | self.get_run(is_solution=True).anomalies
        # Only a solution proves that correct work can be verified within the timeout.
        return anomalies | {UNFINISHED}

    def lacks_network(self) -> bool:
        """Whether the verifier needs the network and has none. Some downloads are optional."""
        if self.verifier_has_network:
            return False
        grade = self.get_run(is_solution=self.task.has_solution).grade
        if grade.reward == 1 or grade.violation:
            return False
        return has_network_error(grade.verifier_output) or bool(
            find_download_command(self.task) and not has_test_summary(grade.verifier_output)
        )

    def _get_run(self, is_solution: bool, keep_servers: bool) -> ReferenceRun:
        runs: dict[object, ReferenceRun] = self.engine.compute_once("reference runs", dict)
        key = (self.task, self.agent_network, is_solution, keep_servers)
        if key not in runs:
            agent, transcript = self.build_agent(is_solution=is_solution), RunTranscript()
            logger.debug("Running task %s with the agent %s", self.task.name, agent.name)
            outcome = run_attempt(
                self.engine, self.task, agent, Arm(), transcript, keep_servers=keep_servers
            )
            anomalies: frozenset[str] = frozenset()
            if isinstance(outcome, VerifierReport):
                anomalies = frozenset(outcome.anomalies)
                outcome = grade_report(outcome, lambda: anomalies)
            runs.setdefault(key, ReferenceRun(outcome, anomalies, transcript))
        return runs[key]
