"""Run a task's verifier after the agent, and grade its report."""

import json
from collections.abc import Callable
from typing import NamedTuple

from skillcull.core.redaction.redactor import redact
from skillcull.core.utils.text import to_single_line
from skillcull.sandboxes.backends.docker.archive import TarArchive
from skillcull.sandboxes.backends.docker.sandbox import (
    DockerSandbox,
    SandboxLostError,
)
from skillcull.sandboxes.backends.docker.storage import StorageLimitError, StorageMonitor
from skillcull.sandboxes.backends.protocol import CommandResult
from skillcull.sandboxes.errors import VerifierError
from skillcull.sandboxes.graders.grade import RunGrade
from skillcull.sandboxes.graders.integrity import IntegritySnapshot, describe_tampering
from skillcull.sandboxes.graders.verifier_launch import (
    PRIVATE_OWNER,
    PUBLIC_DIRECTORY,
    VerifierLaunch,
)
from skillcull.sandboxes.tasks.loader import SandboxTask

_LOG_DIRECTORIES = ("/logs/agent", "/logs/artifacts", PUBLIC_DIRECTORY)
_REWARD_NAMES = ("reward.json", "reward.txt")
_MAX_OUTPUT_LENGTH = 16_000

# Anomalies other than a modified path. They do not count as tampering.
UNFINISHED = "unfinished"
_KILLED = "killed"
_OUT_OF_STORAGE = "out of storage"
_SIGNAL_EXIT_CODES = range(129, 160)

_LIST_PUBLIC_REWARDS = f"""
[ -L /logs ] || [ -L {PUBLIC_DIRECTORY} ] && echo {PUBLIC_DIRECTORY}
for name in {" ".join(_REWARD_NAMES)}; do
  path={PUBLIC_DIRECTORY}/$name
  if [ -L $path ] || [ -e $path -a ! -f $path ]; then echo "the type of $path"
  elif [ -e $path ]; then echo $path; fi
done
"""


class VerifierReport(NamedTuple):
    reward_text: str | None
    exit_description: str
    """The verifier's exit status and output, reported if there is no reward."""
    anomalies: list[str]
    """Modified paths and abnormal exits, caused by the verifier or by the agent's code."""
    output: str = ""
    """The tail of the verifier's stdout and stderr."""


def add_log_directories(archive: TarArchive) -> None:
    for directory in _LOG_DIRECTORIES:
        archive.add_empty_directory(directory)


def run_verifier(
    sandbox: DockerSandbox,
    task: SandboxTask,
    snapshot: IntegritySnapshot,
    storage: StorageMonitor,
    *,
    has_servers: bool,
) -> VerifierReport:
    """Upload the tests and run the verifier.

    Args:
        has_servers: Whether processes of the agent may still be running.

    Raises:
        VerifierError: The container exited during the run.
    """
    verifier = task.config.verifier
    user = verifier.user or sandbox.engine.get_image(task).user
    launch = VerifierLaunch(task, user, has_servers=has_servers)

    def upload_tests() -> None:
        sandbox.upload_archive(launch.archive)
        snapshot.watch_test_files(launch.watched_paths)

    storage.allow_bytes(launch.extra_bytes)
    try:
        with storage.enforce_limit({launch.user, sandbox.user}):
            result = sandbox.run_command(
                launch.command,
                verifier.timeout_sec,
                verifier.variables,
                user=launch.user,
                prepare=upload_tests,
                stdin=launch.stdin,
            )
        anomalies = sandbox.run_in_supervisor(_LIST_PUBLIC_REWARDS).splitlines()
        anomalies += snapshot.find_changes_after_verifier()
        anomalies += snapshot.find_replaced_paths(launch.protected_paths, PRIVATE_OWNER)
        text = None if result.stop_reason else _read_reward(sandbox, launch.private_directory)
    except StorageLimitError as error:
        return VerifierReport(None, f"{error} The verifier was running.", [_OUT_OF_STORAGE])
    except SandboxLostError:
        raise VerifierError("The container stopped while the verifier ran.") from None
    if result.exit_code in _SIGNAL_EXIT_CODES:
        anomalies.append(_KILLED)
    elif result.stop_reason:
        anomalies.append(UNFINISHED)
    output = _get_output_tail(result, launch)
    excerpt = to_single_line(redact(output))[-500:]
    description = f"The verifier {result.exit_description} and gave no reward. {excerpt}".strip()
    return VerifierReport(text, description, anomalies, output)


def grade_report(report: VerifierReport, get_baseline: Callable[[], frozenset[str]]) -> RunGrade:
    """Score 0 for any anomaly outside the baseline, which is computed only if needed.

    The grade has a fault if there is no valid reward, and the agent caused no anomaly.
    """
    baseline = get_baseline() if report.anomalies else frozenset()
    try:
        grade = _compute_grade(report, baseline)
    except VerifierError as error:
        grade = RunGrade(None, str(error), error.fault)
    return grade._replace(verifier_output=report.output)


def _compute_grade(report: VerifierReport, baseline: frozenset[str]) -> RunGrade:
    match [anomaly for anomaly in report.anomalies if anomaly not in baseline]:
        case []:
            if not report.reward_text:
                raise VerifierError(report.exit_description)
            return RunGrade(parse_reward(report.reward_text), "")
        case [anomaly] if anomaly in (_OUT_OF_STORAGE, UNFINISHED):
            return RunGrade(0.0, report.exit_description)
        case [anomaly] if anomaly == _KILLED:
            return RunGrade(0.0, "A signal ended the verifier while it ran the agent's code.")
        case anomalies:
            violation = describe_tampering(anomalies[0])
            return RunGrade(0.0, violation, violation=violation)


def _read_reward(sandbox: DockerSandbox, private_directory: str) -> str | None:
    for name in _REWARD_NAMES:
        paths = [f"{PUBLIC_DIRECTORY}/{name}", f"{private_directory}/{name}"]
        if sandbox.run_in_supervisor(f"[ {paths[1]} -nt {paths[0]} ] && echo newer"):
            paths.reverse()
        if text := next(filter(None, map(sandbox.read_text, paths)), None):
            return text
    return None


def _get_output_tail(result: CommandResult, launch: VerifierLaunch) -> str:
    output = result.output.replace(launch.private_directory, PUBLIC_DIRECTORY)
    if len(output) <= _MAX_OUTPUT_LENGTH:
        return output
    # Cut at a word boundary, since redaction would not recognise a partial secret.
    return "".join(redact(output)[-_MAX_OUTPUT_LENGTH:].split(maxsplit=1)[1:])


def parse_reward(text: str) -> float:
    """Parse a number, or a JSON object with the key `reward` or with a single key.

    Raises:
        VerifierError: `text` has no reward between 0 and 1.
    """
    try:
        value = json.loads(text) if text.lstrip().startswith("{") else float(text)
    except (ValueError, RecursionError):
        value = None
    if isinstance(value, dict):
        value = next(iter(value.values())) if len(value) == 1 else value.get("reward")
    if not (isinstance(value, int | float) and 0 <= value <= 1):
        excerpt = to_single_line(redact(text))[:100]
        raise VerifierError(f"The verifier gave no reward from 0 to 1: {excerpt}")
    return float(value)
