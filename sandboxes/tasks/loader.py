"""Load tasks from Harbor task directories."""

import logging
import re
from collections import Counter, deque
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from skillcull.core.errors import InvalidInputError, LimitExceededError, NotFoundError
from skillcull.core.utils.text import decode_text
from skillcull.sandboxes.tasks.file_tree import hash_directory, list_tree
from skillcull.sandboxes.tasks.harbor_config import TaskConfig, read_task_config

logger = logging.getLogger(__name__)

SUITE_DIRECTORY = Path(__file__).parents[1] / "suite"

# The instruction is passed in an environment variable, which Linux limits to 128 KB.
MAX_INSTRUCTION_BYTES = 120_000
MAX_DIRECTORY_COUNT = 20_000


@dataclass(frozen=True)
class SandboxTask:
    name: str
    directory: Path
    instruction: str
    digest: str
    """The hash of all files in `directory`."""
    config: TaskConfig

    def __hash__(self) -> int:
        return hash(self.digest)

    @property
    def agent_timeout_seconds(self) -> float:
        return self.config.agent.timeout_sec

    @property
    def has_dockerfile(self) -> bool:
        return (self.directory / "environment/Dockerfile").is_file()

    @property
    def has_solution(self) -> bool:
        return (self.directory / "solution/solve.sh").is_file()

    @cached_property
    def verifier_script(self) -> str:
        """The text of all the verifier's shell scripts."""
        scripts = [path for path in list_tree(self.directory / "tests") if path.suffix == ".sh"]
        return "\n".join(path.read_text("latin-1") for path in scripts if path.is_file())

    @cached_property
    def verifier_words(self) -> frozenset[str]:
        """The words of the verifier's shell scripts, any of which may name a program."""
        return frozenset(re.findall(r"[a-z][\w+-]*", self.verifier_script, re.ASCII))


class TaskSuite(NamedTuple):
    tasks: list[SandboxTask]
    skipped: dict[str, str]
    """Why each unreadable, incomplete or unsupported task was not loaded, by name."""


def load_task_suite(directory: Path) -> TaskSuite:
    """Load the task in `directory`, or those at any depth below it, sorted by name.

    A task is named after its directory, or by its relative path if that name is not unique.

    Raises:
        NotFoundError: `directory` does not exist or contains no task.
        InvalidInputError: No task can be loaded.
        LimitExceededError: `directory` has over `MAX_DIRECTORY_COUNT` directories to search.
    """
    if not directory.is_dir():
        raise NotFoundError(f"{directory} is not a directory.")
    paths = _find_task_directories(directory)
    if not paths:
        raise NotFoundError(
            f"{directory} contains no task. A task is a directory with instruction.md, "
            "task.toml and tests/test.sh."
        )
    name_counts = Counter(path.resolve().name for path in paths)
    suite = TaskSuite([], {})
    for path in paths:
        name = path.resolve().name
        name = name if name_counts[name] == 1 else path.relative_to(directory).as_posix()
        try:
            suite.tasks.append(_load_task(name, path.resolve()))
        except InvalidInputError as error:
            suite.skipped[name] = str(error)
        except OSError as error:
            suite.skipped[name] = f"{error.filename}: {error.strerror}"
    if not suite.tasks:
        raise InvalidInputError("\n".join(list(suite.skipped.values())[:10]))
    suite.tasks.sort(key=lambda task: task.name)
    return suite


def load_tasks(directory: Path) -> list[SandboxTask]:
    """Like `load_task_suite`, but log a warning for each skipped task."""
    suite = load_task_suite(directory)
    for name, reason in suite.skipped.items():
        logger.warning("Skipping task %s: %s", name, reason)
    return suite.tasks


def _find_task_directories(root: Path) -> list[Path]:
    """Search breadth-first, but not inside tasks, hidden directories or `node_modules`."""
    paths, queue, visited = [], deque([root]), set()
    while queue:
        path = queue.popleft()
        if path.resolve() in visited:
            continue
        visited.add(path.resolve())
        if len(visited) > MAX_DIRECTORY_COUNT:
            raise LimitExceededError(
                f"{root} has over {MAX_DIRECTORY_COUNT:,} directories. Give the one with the tasks."
            )
        try:
            if (path / "task.toml").exists() or (path / "instruction.md").exists():
                paths.append(path)
            else:
                queue.extend(sorted(filter(_is_searched, path.iterdir())))
        except OSError:
            paths.append(path)  # Loading it reports the error.
    return paths


def _is_searched(path: Path) -> bool:
    return path.is_dir() and not path.name.startswith(".") and path.name != "node_modules"


def _load_task(name: str, directory: Path) -> SandboxTask:
    config = read_task_config(directory)
    for required in ("instruction.md", "tests/test.sh"):
        if not (directory / required).is_file():
            raise InvalidInputError(f"{directory} has no {required}.")
    task = SandboxTask(
        name, directory, _read_instruction(directory), hash_directory(directory), config
    )
    if not (config.environment.docker_image or task.has_dockerfile):
        raise InvalidInputError(f"{directory} needs environment/Dockerfile, or a docker_image.")
    return task


def _read_instruction(directory: Path) -> str:
    path = directory / "instruction.md"
    if not path.resolve().is_relative_to(directory):
        raise InvalidInputError(f"{path} is a symlink to a file outside the task.")
    text = decode_text(path.read_bytes()).replace("\0", "").strip()
    if not 0 < len(text.encode()) <= MAX_INSTRUCTION_BYTES:
        raise InvalidInputError(f"{path} must contain 1 to {MAX_INSTRUCTION_BYTES:,} bytes.")
    return text
