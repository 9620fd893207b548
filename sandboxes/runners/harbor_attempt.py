"""Run the agent's phase and the verifier's phase of a Harbor task in one container."""

from skillcull.sandboxes.agents.base import AgentContext, SandboxAgent
from skillcull.sandboxes.agents.skill_files import add_skills
from skillcull.sandboxes.agents.transcript import RunTranscript
from skillcull.sandboxes.arm import Arm, SkillFileMap
from skillcull.sandboxes.backends.docker.apt import configure_apt
from skillcull.sandboxes.backends.docker.archive import TarArchive
from skillcull.sandboxes.backends.docker.container import is_root
from skillcull.sandboxes.backends.docker.engine import DockerEngine
from skillcull.sandboxes.backends.docker.sandbox import (
    DEFAULT_SETUP,
    DockerSandbox,
    SandboxLostError,
    SandboxSetup,
    open_sandbox,
)
from skillcull.sandboxes.backends.docker.storage import StorageLimitError, StorageMonitor
from skillcull.sandboxes.graders.grade import RunGrade
from skillcull.sandboxes.graders.integrity import IntegritySnapshot
from skillcull.sandboxes.graders.verifier import VerifierReport, add_log_directories, run_verifier
from skillcull.sandboxes.tasks.loader import SandboxTask

_LOOPBACK_HOSTS = b"127.0.0.1 localhost sandbox\n::1 localhost\n"


def run_attempt(
    engine: DockerEngine,
    task: SandboxTask,
    agent: SandboxAgent,
    arm: Arm,
    transcript: RunTranscript,
    setup: SandboxSetup = DEFAULT_SETUP,
    *,
    keep_servers: bool,
) -> RunGrade | VerifierReport:
    """Run the agent and the verifier. Return a grade if the run fails before the verifier."""
    network = agent.grants.network or engine.verifier_network
    is_verifier_only = network and not agent.grants.network
    with open_sandbox(engine, task, network=network, setup=setup) as sandbox:
        if is_verifier_only:
            sandbox.disconnect_network()
        storage = StorageMonitor(sandbox, task)
        if network:
            configure_apt(sandbox)
        prepare_sandbox(sandbox, task, arm, setup)
        snapshot = IntegritySnapshot(sandbox, task)
        try:
            with storage.enforce_limit({sandbox.user}, keep_processes=keep_servers):
                agent.solve_task(AgentContext(sandbox, task, arm, transcript))
            violation = snapshot.find_violation()
        except StorageLimitError as error:
            return RunGrade(0.0, str(error))
        except SandboxLostError:
            return RunGrade(0.0, "The container exited during the agent's phase.")
        if violation:
            return RunGrade(0.0, violation, violation=violation)
        if is_verifier_only:
            sandbox.connect_network()
        return run_verifier(sandbox, task, snapshot, storage, has_servers=keep_servers)


def prepare_sandbox(
    sandbox: DockerSandbox, task: SandboxTask, arm: Arm, setup: SandboxSetup
) -> None:
    """Give a new container the files that the agent starts with."""
    sandbox.upload_archive(_build_initial_archive(sandbox, task, arm.skills))
    if setup.prepare:
        setup.prepare(sandbox)
    sandbox.write_files(arm.workspace_files)


def _build_initial_archive(
    sandbox: DockerSandbox, task: SandboxTask, skills: SkillFileMap
) -> TarArchive:
    archive = TarArchive()
    if not sandbox.read_text("/etc/hosts"):  # Docker leaves it empty without a network.
        archive.add_file("/etc/hosts", _LOOPBACK_HOSTS, 0o644)
    if not task.has_dockerfile:
        if task.config.environment.workdir and sandbox.workdir != "/" and not is_root(sandbox.user):
            # The engine creates it writable only by root.
            archive.add_directory(sandbox.workdir, 0o777)
        archive.add_tree(task.directory / "environment", sandbox.workdir)
    add_log_directories(archive)
    add_skills(archive, skills)
    return archive
