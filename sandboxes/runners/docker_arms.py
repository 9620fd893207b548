"""Make a task's container valid for an arm: the tested skill comes only from `arm.skills`."""

import posixpath
from dataclasses import dataclass, field

from skillcull.core.config.home import Home
from skillcull.core.utils.hashing import compute_digest
from skillcull.sandboxes.agents.base import AgentContext, SandboxAgent
from skillcull.sandboxes.agents.skill_files import SKILLS_DIRECTORY
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.backends.docker.engine import DockerEngine
from skillcull.sandboxes.backends.docker.git_history import remove_workspace_history
from skillcull.sandboxes.backends.docker.preinstalled_skills import (
    PreinstalledSkills,
    create_symlinks,
    load_preinstalled_skills,
    remove_preinstalled_skills,
    restore_paths,
    save_paths,
    scan_preinstalled_skills,
)
from skillcull.sandboxes.backends.docker.sandbox import DEFAULT_SETUP, DockerSandbox, open_sandbox
from skillcull.sandboxes.backends.docker.skill_scan import MAX_DOCUMENT_BYTES, SkillMatcher
from skillcull.sandboxes.runners.harbor import prepare_sandbox
from skillcull.sandboxes.tasks.file_tree import hash_directory, list_tree
from skillcull.sandboxes.tasks.loader import SandboxTask


def get_preinstalled_skills(
    engine: DockerEngine, task: SandboxTask, arm: Arm
) -> PreinstalledSkills:
    """Return what the task's container has of `arm.tested_skills`. Each image is scanned once."""
    tested = [
        (name, sorted(files), files.get("SKILL.md")) for name, files in arm.tested_skills.items()
    ]

    def build_key() -> str:
        uploaded = "" if task.has_dockerfile else hash_directory(task.directory / "environment")
        image_id, workdir = engine.get_image(task).id, task.config.environment.workdir
        return (
            f"preinstalled-skills-{compute_digest(image_id, workdir, uploaded, tested, length=32)}"
        )

    def scan() -> PreinstalledSkills:
        cache_path = Home.locate().cache / key
        if preinstalled := load_preinstalled_skills(cache_path):
            return preinstalled
        with open_sandbox(engine, task) as sandbox:
            prepare_sandbox(sandbox, task, Arm(), DEFAULT_SETUP)
            return scan_preinstalled_skills(sandbox, SkillMatcher(arm.tested_skills), cache_path)

    key = engine.compute_once(compute_digest(task.digest, tested), build_key)
    return engine.compute_once(key, scan)


@dataclass
class ArmPreparer:
    """The changes to the container of one run."""

    task: SandboxTask
    arm: Arm
    preinstalled: PreinstalledSkills
    client_skills_directory: str | None = None
    """The directory, relative to `HOME`, into which a client in the container installs skills."""
    _verifier_copies: dict[str, bytes] = field(default_factory=dict)

    def prepare_container(self, sandbox: DockerSandbox) -> None:
        copies = self.preinstalled.copies
        variables = copies and sandbox.run_in_supervisor("export -p")
        verifier_text = f"{variables} {self._read_verifier_text()}" if copies else ""
        self._verifier_copies = save_paths(
            sandbox, [path for path in copies if _is_referenced(path, verifier_text)]
        )
        remove_preinstalled_skills(sandbox, self.preinstalled)
        create_symlinks(sandbox, self._list_links(f"{self.task.instruction} {variables}"))
        if self.arm.workspace_files:
            remove_workspace_history(sandbox, list(self.arm.workspace_files))

    def restore_verifier_copies(self, sandbox: DockerSandbox) -> None:
        """Restore the copies that the tests use, or the arm without the skill could never pass."""
        restore_paths(sandbox, self._verifier_copies)

    def _list_links(self, agent_text: str) -> dict[str, str]:
        """Return a link to the installed skill for each removed copy that the agent is told of."""
        return {
            path: f"{SKILLS_DIRECTORY}/{name}"
            for path, name in self.preinstalled.copies.items()
            if name in self.arm.skills
            and path in self.preinstalled.directories
            and posixpath.dirname(path).split("/", 2)[-1] in agent_text
            and not posixpath.dirname(path).endswith(f"/{self.client_skills_directory}")
        }

    def _read_verifier_text(self) -> str:
        files = [
            path
            for path in list_tree(self.task.directory / "tests")
            if path.is_file() and not path.is_symlink() and path.stat().st_size < MAX_DOCUMENT_BYTES
        ]
        variables = self.task.config.verifier.variables.values()
        return " ".join([*variables, *(path.read_text("latin-1") for path in files)])


def _is_referenced(path: str, text: str) -> bool:
    """Whether `text` has the name of `path` as a path segment or as a string literal."""
    name = posixpath.basename(path)
    return any(f"{delimiter}{name}" in text for delimiter in "/'\"")


@dataclass(frozen=True, kw_only=True)
class RestoringAgent(SandboxAgent):
    """Runs `agent`, and then restores the copies of the skill that the verifier needs."""

    agent: SandboxAgent
    preparer: ArmPreparer

    @property
    def secrets(self) -> list[str]:
        return self.agent.secrets

    def solve_task(self, context: AgentContext) -> None:
        self.agent.solve_task(context)
        assert isinstance(context.sandbox, DockerSandbox)
        self.preparer.restore_verifier_copies(context.sandbox)
