"""Assemble the Linux build of an agent's client, from the host's installation or from npm."""

import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skillcull.core.errors import ConfigurationError
from skillcull.core.redaction.redactor import redact

_NODE_VERSION = "22"
_DOWNLOAD_TIMEOUT_SECONDS = 900
_HOST_ARCHITECTURES = {"x86_64": "x64", "aarch64": "arm64"}


class ImagePlatform(NamedTuple):
    architecture: str
    """npm's name: `x64` or `arm64`."""
    is_musl: bool
    has_recent_node: bool


class ClientPackage(NamedTuple):
    name: str
    """Its directory in `node_modules`, and in the volume."""
    specifier: str
    """The argument of `npm pack`."""
    executable: str
    """A glob relative to the package."""


def list_client_packages(client: str, version: str, target: ImagePlatform) -> list[ClientPackage]:
    """Return the packages whose executables, in order, are the command that starts `client`."""
    architecture, libc = target.architecture, "-musl" if target.is_musl else ""
    match client:
        case "claude":
            name = f"@anthropic-ai/claude-code-linux-{architecture}{libc}"
            return [ClientPackage(name, f"{name}@{version}", "claude")]
        case "codex":
            # It is statically linked, and each platform's build is a version of one package.
            specifier = f"@openai/codex@{version}-linux-{architecture}"
            name = f"@openai/codex-linux-{architecture}"
            return [ClientPackage(name, specifier, "vendor/*/*/codex")]
        case "opencode":
            name = f"opencode-linux-{architecture.replace('x64', 'x64-baseline')}{libc}"
            return [ClientPackage(name, f"{name}@{version}", "bin/opencode")]
    gemini = ClientPackage(
        "@google/gemini-cli", f"@google/gemini-cli@{version}", "bundle/gemini.js"
    )
    if target.has_recent_node:
        return [gemini]
    if target.is_musl:
        raise ConfigurationError(
            "gemini needs Node.js 20 or later in an image that uses musl. "
            "Add `RUN apk add nodejs` to the Dockerfile."
        )
    name = f"node-linux-{architecture}"
    return [ClientPackage(name, f"{name}@{_NODE_VERSION}", "bin/node"), gemini]


def get_host_version(client: str) -> str:
    """Return the version of the host's client, so that the container runs the same, or `latest`."""
    with suppress(OSError, subprocess.SubprocessError), tempfile.TemporaryDirectory() as home:
        output = subprocess.run(
            ["env", f"HOME={home}", client, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
            check=True,
        ).stdout
        if version := re.search(rb"\d+\.\d+\.\d+(-[\w.]+)?", output):
            return version[0].decode()
    return "latest"


def add_client_package(
    tar: tarfile.TarFile, client: str, package: ClientPackage, target: ImagePlatform
) -> None:
    """Add the files of `package` under its name. Raises `ConfigurationError` if npm fails."""
    if source := next(_find_host_sources(client, package, target), None):
        name = package.name if source.is_dir() else f"{package.name}/{package.executable}"
        tar.add(source, name, filter=_make_readable)
        return
    with tempfile.TemporaryDirectory() as directory:
        _download_package(client, package, Path(directory))
        with tarfile.open(next(Path(directory).glob("*.tgz")), "r|gz") as downloaded:
            for entry in downloaded:
                if entry.isreg() and ".." not in entry.name.split("/"):
                    file = downloaded.extractfile(entry)
                    entry.name = f"{package.name}/{entry.name.partition('/')[2]}"
                    entry.pax_headers = {}  # They would override the name.
                    tar.addfile(_make_readable(entry), file)


def _find_host_sources(
    client: str, package: ClientPackage, target: ImagePlatform
) -> Iterator[Path]:
    """Yield the host's copy of `package`, whose name implies its platform, or of its executable."""
    if not (location := shutil.which(client)):
        return
    executable = Path(location).resolve()
    for parent in executable.parents:
        if any((directory := parent / "node_modules" / package.name).glob(package.executable)):
            yield directory.resolve()
    is_same_platform = (
        sys.platform == "linux"
        and _HOST_ARCHITECTURES.get(platform.machine()) == target.architecture
        and (platform.libc_ver()[0] != "glibc") == target.is_musl
    )
    if is_same_platform and client in ("claude", "opencode"):
        with executable.open("rb") as file:
            # A version manager's shim is also an ELF file, but a small one.
            is_client = file.read(4) == b"\x7fELF" and executable.stat().st_size > 2**26
        if is_client and client in str(executable):
            yield executable


def _download_package(client: str, package: ClientPackage, directory: Path) -> None:
    if not shutil.which("npm"):
        raise ConfigurationError(
            f"Adding {client} to a container needs npm on this machine, to download "
            f"{package.specifier}. Install Node.js, or install {client} in the image."
        )
    name, is_unresolved, suffix = package.specifier.partition("@latest-")
    if is_unresolved:
        name += f"@{_run_npm(directory, 'view', name, 'version')}-{suffix}"
    _run_npm(directory, "pack", "--ignore-scripts", name)


def _run_npm(directory: Path, *arguments: str) -> str:
    try:
        return subprocess.run(
            ["npm", "--loglevel=error", *arguments],
            cwd=directory,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_DOWNLOAD_TIMEOUT_SECONDS,
            check=True,
        ).stdout.strip()
    except subprocess.SubprocessError as error:
        reason = redact(str(getattr(error, "stderr", None) or error))[:500]
        raise ConfigurationError(f"`npm {' '.join(arguments)}` failed: {reason}") from None


def _make_readable(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid, entry.gid, entry.mode = 0, 0, 0o755
    return entry
