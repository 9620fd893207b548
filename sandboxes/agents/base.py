"""The base class of sandbox agents."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from skillcull.core.errors import ConfigurationError
from skillcull.sandboxes.agents.skill_files import SKILLS_DIRECTORY
from skillcull.sandboxes.agents.transcript import RunTranscript
from skillcull.sandboxes.arm import Arm, SkillFileMap
from skillcull.sandboxes.backends.protocol import Sandbox
from skillcull.sandboxes.cases.case import CanaryTask


@dataclass(frozen=True)
class ContainerGrants:
    """The environment variables and network access that the user grants to the container."""

    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    network: bool = False


@dataclass(frozen=True)
class AgentContext:
    """The inputs of one run, and the transcript that the agent appends to."""

    sandbox: Sandbox
    task: CanaryTask
    arm: Arm
    transcript: RunTranscript

    @property
    def skills(self) -> SkillFileMap:
        return self.arm.skills


@dataclass(frozen=True, kw_only=True)
class SandboxAgent(ABC):
    home_skills_directory: ClassVar[str] = ".agents/skills"
    """Where a local run installs skills, relative to its private `HOME`."""
    instruction_file_names: ClassVar[tuple[str, ...]] = ()
    """The workspace files that the agent loads as instructions, the preferred name first."""

    name: str
    model: str | None = None
    grants: ContainerGrants = ContainerGrants()

    @abstractmethod
    def solve_task(self, context: AgentContext) -> None:
        """Attempt the task within its timeout. Raises `FaultError` on an infrastructure failure."""

    def complete_text(self, prompt: str) -> str:
        """Return the model's reply to `prompt`, with no tools, skills or instruction files.

        Raises:
            FaultError: The model is unreachable, or its usage limit is reached.
            ConfigurationError: The agent has no model that skillcull can call.
        """
        raise ConfigurationError(
            f"The agent `{self.name}` cannot answer a prompt. "
            "Use claude, codex, gemini, opencode or an OpenAI-compatible endpoint for that."
        )

    @property
    def identity_settings(self) -> list[str]:
        """Settings other than the name, model and grants that affect the agent's behaviour."""
        return []

    @property
    def secrets(self) -> list[str]:
        return list(self.grants.variables.values())

    @property
    def key(self) -> str:
        """A digest shared by agents whose runs are comparable. It excludes secret values."""
        granted = [sorted(self.grants.variables), self.grants.network]
        identity = json.dumps([self.name, self.model, self.identity_settings, granted])
        return hashlib.sha256(identity.encode()).hexdigest()[:16]

    def build_variables(
        self, task: CanaryTask, skills_directory: str = SKILLS_DIRECTORY
    ) -> dict[str, str]:
        return {
            **self.grants.variables,
            "INSTRUCTION": task.instruction,
            "SKILLS_DIR": skills_directory,
        }
