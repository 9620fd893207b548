"""Name, pull and build task images."""

import hashlib
import logging
import os
import re
import tarfile
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from docker import APIClient
from docker.errors import APIError, ImageNotFound
from docker.utils.build import tar

from skillcull.core.config.home import Home
from skillcull.core.redaction.redactor import redact
from skillcull.core.utils.text import decode_text
from skillcull.sandboxes.backends.docker.dockerfile import rewrite_dockerfile
from skillcull.sandboxes.errors import EngineError
from skillcull.sandboxes.tasks.file_tree import hash_directory
from skillcull.sandboxes.tasks.loader import SandboxTask

logger = logging.getLogger(__name__)

IMAGE_REPOSITORY = "skillcull-task"
PROJECT_LABEL = "skillcull.project"

_REWRITTEN_DOCKERFILE = ".skillcull.Dockerfile"
# Skill benchmarks leave this directory for their own harness to create.
_COPY_SKILLS = re.compile(r"^COPY\s+(--\S+\s+)*(\./)?skills/?\s", re.MULTILINE)
_STAGE_START = re.compile(r"Step \d+/\d+ : FROM ", re.IGNORECASE)
_STEP_RESULT = re.compile(r" ---> ([\da-f]{12})\n")


class TaskImage(NamedTuple):
    id: str
    user: str
    workdir: str
    volumes: tuple[str, ...] = ()


def build_image_name(task: SandboxTask, home: Home) -> str:
    """Return the image name. Tasks with equal home, project and environment share an image."""
    if configured_image := task.config.environment.docker_image:
        return configured_image
    return _build_tag(task, home)


def _build_tag(task: SandboxTask, home: Home) -> str:
    digest = _hash_text(hash_directory(task.directory / "environment") + _get_project(task))
    return f"{IMAGE_REPOSITORY}:{digest[:24]}-home-{get_home_id(home)}"


def belongs_to_home(tag: str, home: Home) -> bool:
    """Whether `tag` names a task image of `home`, or one built before tags named their home."""
    pattern = rf"(localhost/)?{IMAGE_REPOSITORY}:[\da-f]+(-home-{get_home_id(home)}(-stage-\d+)?)?"
    return bool(re.fullmatch(pattern, tag))


def get_home_id(home: Home) -> str:
    return _hash_text(str(home.path.resolve()))[:8]


def _hash_text(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()


def _get_project(task: SandboxTask) -> str:
    """Return the task's source project, or "" if it is unknown or on another machine."""
    project = task.config.metadata.source_project
    return project if isinstance(project, str) and os.path.isdir(project) else ""


def ensure_image(api: APIClient, task: SandboxTask, name: str) -> TaskImage:
    """Return the image `name`. Pull or build it if the engine does not have it."""
    with suppress(ImageNotFound):
        return inspect_image(api, name)
    logger.debug("Image %s of task %s is not present", name, task.name)
    environment = task.config.environment
    if name != environment.docker_image:
        _build_image(api, task, name)
        return inspect_image(api, name)
    try:
        progress = api.pull(name, stream=True, decode=True)
        _consume_progress(progress, environment.build_timeout_sec, f"Pulling {name}")
    except (APIError, EngineError) as error:
        if not task.has_dockerfile:
            raise
        logger.debug("Building the Dockerfile of task %s instead: %s", task.name, error)
        return ensure_image(api, task, _build_tag(task, Home.locate()))
    return inspect_image(api, name)


def _build_image(api: APIClient, task: SandboxTask, name: str) -> None:
    directory = task.directory / "environment"
    timeout_seconds = task.config.environment.build_timeout_sec
    text = decode_text((directory / "Dockerfile").read_bytes())
    rewritten = rewrite_dockerfile(text, api.version()["Arch"])
    with _pack_context(directory, rewritten) as context:
        if _COPY_SKILLS.search(text) and not os.path.lexists(directory / "skills"):
            _append_directory(context, "skills")
        progress = api.build(
            fileobj=context,
            custom_context=True,
            dockerfile=_REWRITTEN_DOCKERFILE if rewritten else None,
            tag=name,
            labels={PROJECT_LABEL: _get_project(task)},
            rm=True,
            forcerm=True,
            decode=True,
            timeout=int(timeout_seconds) + 1,
            use_config_proxy=False,  # A proxy URL can contain a password.
        )
        _consume_progress(
            _tag_stages(api, progress, name), timeout_seconds, f"Building the image of {task.name}"
        )


def _pack_context(directory: Path, rewritten_dockerfile: str | None) -> IO[bytes]:
    """Return the build context as a temporary tar file. `COPY` does not see the rewritten file."""
    candidates = (directory / name for name in ("Dockerfile.dockerignore", ".dockerignore"))
    text = next((decode_text(path.read_bytes()) for path in candidates if path.is_file()), "")
    patterns = [line for line in map(str.strip, text.splitlines()) if line[:1] not in ("", "#")]
    dockerfile = (_REWRITTEN_DOCKERFILE, rewritten_dockerfile) if rewritten_dockerfile else None
    return cast(IO[bytes], tar(directory, exclude=patterns, dockerfile=dockerfile))


def _append_directory(context: IO[bytes], name: str) -> None:
    entry = tarfile.TarInfo(name)
    entry.type, entry.mode = tarfile.DIRTYPE, 0o755
    with tarfile.open(fileobj=context, mode="a") as archive:
        archive.addfile(entry)
    context.seek(0)


def _tag_stages(
    api: APIClient, progress: Iterable[dict[str, Any]], name: str
) -> Iterator[dict[str, Any]]:
    """Yield build events, and tag each stage's newest layer so that cleanup can find it.

    A failed, interrupted or multi-stage build would otherwise leave the source in untagged images.
    """
    stage_index, is_base_image, stage_tag, failed = 0, True, None, False
    for event in progress:
        line = event.get("stream", "")
        failed = failed or "error" in event
        if _STAGE_START.match(line):
            stage_index, is_base_image, stage_tag = stage_index + 1, True, None
        elif layer := _STEP_RESULT.fullmatch(line):
            if not is_base_image:
                stage_tag = f"{name}-stage-{stage_index}"
                api.tag(layer[1], IMAGE_REPOSITORY, stage_tag.partition(":")[2])
        elif line.startswith("Step "):
            is_base_image = False
        yield event
    if stage_tag and not failed:  # The last stage is now tagged `name`.
        api.remove_image(stage_tag)


def inspect_image(api: APIClient, name: str) -> TaskImage:
    attributes = api.inspect_image(name)  # type: ignore[no-untyped-call]
    config = attributes.get("Config") or {}
    user, workdir = config.get("User") or "0", config.get("WorkingDir") or "/"
    return TaskImage(attributes["Id"], user, workdir, tuple(config.get("Volumes") or ()))


def _consume_progress(
    progress: Iterable[dict[str, Any]], timeout_seconds: float, operation: str
) -> None:
    deadline = time.monotonic() + timeout_seconds
    recent_lines: deque[str] = deque(maxlen=10)
    # Consuming the stream after an error lets the SDK close the connection.
    failure = None
    for event in progress:
        recent_lines.append(redact(event.get("stream", ""))[-200:])
        failure = event.get("error", failure)
        if time.monotonic() > deadline:
            raise EngineError(f"{operation} timed out after {timeout_seconds:g} seconds.")
    if failure:
        raise EngineError(f"{operation} failed: {failure}\n{''.join(recent_lines)}".strip())
