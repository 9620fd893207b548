"""The description of a task's image."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from skillcull.core.errors import InvalidInputError

WORKDIR = "/app"

_IMAGE_TEMPLATE = """\
FROM {image}
WORKDIR /app
COPY repository/ /app/
# Runs have no network, so install the project's dependencies here.
"""


@dataclass(frozen=True)
class ImageRecipe:
    origin: str
    """What the image is built from, for messages."""
    dockerfile: str
    """Its build context has the start commit in `repository/`, and `manifests` in `manifests/`."""
    manifests: Mapping[str, bytes] = field(default_factory=dict)


def create_image_recipe(image: str) -> ImageRecipe:
    """Return a recipe that only adds the project to `image`."""
    if not is_image_name(image):
        raise InvalidInputError(f"{image!r} is not a valid image name.")
    return ImageRecipe(image, _IMAGE_TEMPLATE.format(image=image))


def is_image_name(image: str) -> bool:
    return bool(re.fullmatch(r"\w[\w./:@-]*", image))
