"""Provide an agent's client on a read-only volume, which all images of one platform share.

An image layer would repeat its 100 to 400 MB for every task.
"""

import tarfile
import tempfile
from collections.abc import Sequence
from typing import Any, NamedTuple

from docker import APIClient
from docker.errors import NotFound
from docker.types import Mount
from filelock import FileLock

from skillcull.core.config.home import Home
from skillcull.core.errors import ConfigurationError
from skillcull.core.utils.files import create_private_directory
from skillcull.core.utils.hashing import compute_digest
from skillcull.sandboxes.backends.docker.archive import TarArchive
from skillcull.sandboxes.backends.docker.client_packages import (
    ClientPackage,
    ImagePlatform,
    add_client_package,
    get_host_version,
    list_client_packages,
)
from skillcull.sandboxes.backends.docker.connection import SDK_ERRORS, build_engine_error
from skillcull.sandboxes.backends.docker.engine import DockerEngine
from skillcull.sandboxes.backends.docker.images import TaskImage, get_home_id
from skillcull.sandboxes.backends.docker.sandbox import DockerSandbox

CLIENT_DIRECTORY = "/opt/skillcull-client"

_HOME_LABEL = "skillcull.client-home"
_COMPLETE_MARKER = "complete"
_ARCHITECTURES = {"amd64": "x64", "arm64": "arm64"}
_DESCRIBE_IMAGE = """
for loader in /lib/ld-musl-*; do [ -e $loader ] && [ ! -e /etc/debian_version ] && echo musl; done
case $(node --version) in v[2-9][0-9].*) echo node;; esac
"""


class ClientVolume(NamedTuple):
    mount: dict[str, Any]
    launcher: TarArchive
    """Puts only the client on `PATH`, so that the image keeps its own Node.js and other tools."""


def get_client_volume(sandbox: DockerSandbox, image: TaskImage, client: str) -> ClientVolume:
    """Return the volume for `image`, which `sandbox` runs. Create it if it does not exist.

    Raises:
        ConfigurationError: The client has no build for the image, or cannot be downloaded.
    """
    engine, target = sandbox.engine, _detect_platform(sandbox, image, client)
    version = engine.compute_once(f"version {client}", lambda: get_host_version(client))
    packages = list_client_packages(client, version, target)
    name = f"skillcull-{client}-{compute_digest(get_home_id(Home.locate()), packages)}"
    engine.compute_once(name, lambda: _ensure_volume(engine, image, name, client, packages, target))
    programs = [f"{CLIENT_DIRECTORY}/{package.name}/{package.executable}" for package in packages]
    launcher = TarArchive()
    script = f'#!/bin/sh\nexec {" ".join(programs)} "$@"\n'
    launcher.add_file(f"/usr/local/bin/{client}", script.encode(), 0o755)
    return ClientVolume(Mount(CLIENT_DIRECTORY, name, read_only=True, no_copy=True), launcher)


def remove_client_volumes(api: APIClient, home: Home) -> list[str]:
    """Remove the volumes of `home`, and return one message for each failure."""
    errors = []
    try:
        volumes = api.volumes({"label": f"{_HOME_LABEL}={get_home_id(home)}"})["Volumes"] or []
    except SDK_ERRORS as error:
        return [f"Client volumes were not removed. {build_engine_error(error)}"]
    for name in (volume["Name"] for volume in volumes):
        try:
            api.remove_volume(name)
        except SDK_ERRORS as error:
            errors.append(f"The volume {name} was not removed. {build_engine_error(error)}")
    return errors


def _detect_platform(sandbox: DockerSandbox, image: TaskImage, client: str) -> ImagePlatform:
    attributes = sandbox.engine.api.inspect_image(image.id)  # type: ignore[no-untyped-call]
    if (architecture := attributes.get("Architecture")) not in _ARCHITECTURES:
        raise ConfigurationError(f"{client} has no build for the architecture {architecture}.")
    features = sandbox.run_in_supervisor(_DESCRIBE_IMAGE).split()
    return ImagePlatform(_ARCHITECTURES[architecture], "musl" in features, "node" in features)


def _ensure_volume(
    engine: DockerEngine,
    image: TaskImage,
    name: str,
    client: str,
    packages: Sequence[ClientPackage],
    target: ImagePlatform,
) -> None:
    api, home = engine.api, Home.locate()
    create_private_directory(home.cache)
    with FileLock(home.cache / f"{name}.lock"):
        api.create_volume(name, labels={_HOME_LABEL: get_home_id(home)})
        # The engine accesses a volume only through a container, which need not run.
        container_id = engine.create_container(
            image,
            lifetime_seconds=3600,
            entrypoint=["/bin/sh"],
            network_disabled=True,
            host_config=api.create_host_config(
                mounts=[Mount(CLIENT_DIRECTORY, name, no_copy=True)]
            ),
        )
        try:
            b"".join(api.get_archive(container_id, f"{CLIENT_DIRECTORY}/{_COMPLETE_MARKER}")[0])
        except NotFound:
            with tempfile.TemporaryFile() as file:
                with tarfile.open(fileobj=file, mode="w") as tar:
                    for package in packages:
                        add_client_package(tar, client, package, target)
                    tar.addfile(tarfile.TarInfo(_COMPLETE_MARKER))
                file.seek(0)
                api.put_archive(container_id, CLIENT_DIRECTORY, file)
        finally:
            engine.remove_container(container_id)
