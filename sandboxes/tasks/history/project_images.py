"""Adapt a project's own Dockerfile or dev container to a task's build context."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

import json5

from skillcull.sandboxes.tasks.history.git_tree import GitTree, get_field
from skillcull.sandboxes.tasks.history.recipe import is_image_name

_DOCKERFILE_PATHS = (
    "Dockerfile.test", "test.Dockerfile", "Dockerfile.dev", "dev.Dockerfile", "Dockerfile",
    "Containerfile", "docker/Dockerfile",
)  # fmt: skip
_DEV_CONTAINER_PATH = re.compile(r"\.devcontainer(/([^/]+/)?devcontainer)?\.json")
_STAGE_START = re.compile(r"^(?=[ \t]*FROM\s)", re.IGNORECASE | re.MULTILINE)
_STAGE_NAME = re.compile(r"[^\n]*\sAS\s+(\S+)", re.IGNORECASE)
_TEST_STAGES = ("test", "tests", "testing", "ci", "dev", "development", "build", "builder")
_COPY = re.compile(
    r"^[ \t]*((?:COPY|ADD)(?:[ \t]+--\S+)*)[ \t]+([^\n]+)", re.IGNORECASE | re.MULTILINE
)


class ProjectImage(NamedTuple):
    origin: str
    dockerfile: str
    """Ends with the stage in which tests may run."""
    setup_commands: tuple[str, ...] = ()
    """They install dependencies, and need the project's files."""

    @property
    def has_workdir(self) -> bool:
        stage = _STAGE_START.split(self.dockerfile)[-1]
        return bool(re.search(r"^\s*WORKDIR\s+(?!/\s*$)", stage, re.IGNORECASE | re.MULTILINE))


def find_dockerfile(tree: GitTree) -> ProjectImage | None:
    for path in _DOCKERFILE_PATHS:
        if dockerfile := _adapt_dockerfile(tree.read_text(path), ".", _TEST_STAGES):
            return ProjectImage(path, dockerfile)
    return None


def find_dev_container(tree: GitTree) -> ProjectImage | None:
    """Return the first dev container with an image or a Dockerfile. Features are not installed."""
    for path in sorted(filter(_DEV_CONTAINER_PATH.fullmatch, tree.paths), key=len):
        config, directory = _parse_jsonc(tree.read_text(path)), posixpath.dirname(path)
        image, build = get_field(config, "image"), get_field(config, "build")
        if name := get_field(build, "dockerfile") or get_field(config, "dockerFile"):
            context = get_field(build, "context") or get_field(config, "context") or "."
            text = tree.read_text(posixpath.normpath(posixpath.join(directory, str(name))))
            dockerfile = _adapt_dockerfile(
                _set_arguments(text, get_field(build, "args")),
                posixpath.join(directory, str(context)),
                (str(get_field(build, "target")).lower(),),
            )
        else:
            dockerfile = (
                f"FROM {image}\n" if isinstance(image, str) and is_image_name(image) else ""
            )
        if dockerfile:
            keys = ("onCreateCommand", "updateContentCommand", "postCreateCommand")
            commands = (command for key in keys for command in _list_commands(config.get(key)))
            return ProjectImage(path, dockerfile, tuple(commands))
    return None


def _adapt_dockerfile(text: str, context: str, stage_names: tuple[str, ...]) -> str:
    """Cut `text` after the first of `stage_names` that it has, and move its context.

    Returns "" if it has no stage, or has here-documents, which the edits could corrupt.
    """
    text = re.sub(r"^[ \t]*#.*\n?", "", text, flags=re.MULTILINE)
    preamble, *stages = _STAGE_START.split(re.sub(r"\\[ \t]*\n+", "", text))
    if not stages or re.search(r"""<<-?["']?[A-Za-z_]""", text):
        return ""
    names = [(match[1].lower() if (match := _STAGE_NAME.match(stage)) else "") for stage in stages]
    index = next((names.index(name) for name in stage_names if name in names), len(stages) - 1)

    def move_sources(match: re.Match[str]) -> str:
        instruction, arguments = match.groups()
        if "--from" in instruction.lower():
            return match[0]
        words = re.findall(r'"([^"]*)"', arguments) if arguments[0] == "[" else arguments.split()
        sources = [
            source
            if re.match(r"\w+://|git@", source)
            else posixpath.normpath("repository/" + context + "/" + source.strip("\"'"))
            for source in words[:-1]
        ]
        return f"{instruction} {json.dumps(sources + words[-1:], ensure_ascii=False)}"

    return _COPY.sub(move_sources, "".join([preamble, *stages[: index + 1]])).strip() + "\n"


def _set_arguments(text: str, arguments: Any) -> str:
    def set_default(match: re.Match[str]) -> str:
        value = get_field(arguments, match[1])
        is_literal = isinstance(value, str) and "$" not in value
        return f"ARG {match[1]}={json.dumps(value)}" if is_literal else match[0]

    return re.sub(r"^ARG +(\w+)(=.*)?$", set_default, text, flags=re.MULTILINE)


def _list_commands(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for command in value.values():
            yield from _list_commands(command)
    elif value:
        yield shlex.join(map(str, value)) if isinstance(value, list) else str(value)


def _parse_jsonc(text: str) -> Any:
    """Parse JSON with comments and trailing commas. Return None if it is malformed."""
    try:
        return json5.loads(text.lstrip("\ufeff"))
    except (ValueError, RecursionError):
        return None
