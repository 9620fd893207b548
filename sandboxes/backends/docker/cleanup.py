"""Remove the task images that skillcull built, since they can contain the user's source code."""

from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from docker import APIClient
from docker.errors import NotFound

from skillcull.core.config.home import Home
from skillcull.sandboxes.backends.docker.client_volume import remove_client_volumes
from skillcull.sandboxes.backends.docker.connection import (
    SDK_ERRORS,
    build_engine_error,
    connect_to_engine,
)
from skillcull.sandboxes.backends.docker.engine import OWNER_LABEL, is_expired, remove_container
from skillcull.sandboxes.backends.docker.images import (
    IMAGE_REPOSITORY,
    PROJECT_LABEL,
    belongs_to_home,
)
from skillcull.sandboxes.errors import EngineError

_CONNECT_TIMEOUT_SECONDS = 3


class ImageRemoval(NamedTuple):
    image_count: int
    """The number of images removed."""
    errors: list[str]
    """One message for each image that was not removed."""


def remove_task_images(home: Home, project: Path | None = None) -> ImageRemoval:
    """Remove built task images, their untagged layers and their containers. Never raises.

    Base images, the user's own tags and containers, and the images of other homes stay.
    If no engine responds, nothing is removed and no error is reported.

    Args:
        home: The home whose canaries built the images.
        project: Keep the images that are known to come from outside this directory. An image
            of unknown origin is removed: it may contain this project, and is rebuilt on demand.
    """
    try:
        api = connect_to_engine(_CONNECT_TIMEOUT_SECONDS)
    except EngineError:
        return ImageRemoval(0, [])
    with closing(api):
        try:
            tags_by_image = _find_task_tags(api, home, project)
            for container in api.containers(all=True, filters={"label": OWNER_LABEL}):
                if container["ImageID"] in tags_by_image or is_expired(container):
                    remove_container(api, container["Id"])
        except SDK_ERRORS as error:
            return ImageRemoval(0, [f"Task images were not removed. {build_engine_error(error)}"])
        errors = [_remove_tags(api, tags) for tags in tags_by_image.values()]
        if project is None:
            errors += remove_client_volumes(api, home)
    return ImageRemoval(errors.count(None), list(filter(None, errors)))


def _find_task_tags(api: APIClient, home: Home, project: Path | None) -> dict[str, list[str]]:
    """Return skillcull's tags by image id, newest image first, so children precede parents."""
    tags_by_image = {}
    for image in api.images(IMAGE_REPOSITORY):
        tags = [tag for tag in image.get("RepoTags") or [] if belongs_to_home(tag, home)]
        if tags and (project is None or _may_contain_project(image, project)):
            tags_by_image[image["Id"]] = tags
    return tags_by_image


def _may_contain_project(image: dict[str, Any], project: Path) -> bool:
    source = (image.get("Labels") or {}).get(PROJECT_LABEL)
    if not source:
        return True
    source_path, project_path = Path(source).resolve(), project.expanduser().resolve()
    return source_path.is_relative_to(project_path) or project_path.is_relative_to(source_path)


def _remove_tags(api: APIClient, tags: list[str]) -> str | None:
    """Return an error message on failure. Without `force`, an image that is in use stays."""
    for tag in tags:
        try:
            api.remove_image(tag)
        except NotFound:
            continue
        except SDK_ERRORS as error:
            return f"The task image {tag} was not removed. {build_engine_error(error)}"
    return None
