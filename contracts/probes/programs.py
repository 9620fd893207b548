"""Find programs on the PATH, and query their versions without running untrusted code."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence

_TIMEOUT_SECONDS = 2

VERSION_ALLOWLIST = frozenset(
    re.findall(
        r"\S+",
        """aws az bash bun cargo clang cmake curl deno docker dotnet ffmpeg gcc gcloud gh git go
        gradle helm java javac jq kubectl make mvn mypy mysql node npm pandoc perl php pip pip3 pnpm
        podman poetry psql pytest python python3 redis-cli rg ruby ruff rustc sqlite3 swift
        terraform tsc uv wget yarn yq zsh""",
    )
)
"""Programs whose version query is known to have no side effects."""

_VERSION_ARGUMENTS = {
    "ffmpeg": ["-version"],
    "go": ["version"],
    "helm": ["version"],
    "kubectl": ["version", "--client"],
}


def is_inside_any(path: str, directories: Sequence[str]) -> bool:
    """Return whether `path` is in one of `directories`, before or after resolving symlinks."""
    variants = {os.path.abspath(path), os.path.realpath(path)}
    variants.add(os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path)))
    prefixes = tuple(os.path.join(os.path.realpath(directory), "") for directory in directories)
    return any(os.path.join(variant, "").startswith(prefixes) for variant in variants)


def find_program(name: str, search_path: str, cwd: str) -> str | None:
    if os.path.basename(name) != name:
        return None
    directories = (os.path.join(cwd, directory) for directory in search_path.split(os.pathsep))
    return shutil.which(name, path=os.pathsep.join(directories))


def query_version(program: str, search_path: str, untrusted: Sequence[str]) -> str | None:
    """Return the version that `program` prints, or None if it fails or times out.

    It runs in the root directory, and its PATH excludes the `untrusted` directories, so that a
    `#!/usr/bin/env` line cannot select an interpreter from them.
    """
    directories = [
        entry
        for entry in search_path.split(os.pathsep)
        if os.path.isabs(entry) and not is_inside_any(entry, untrusted)
    ]
    env = {name: os.environ[name] for name in ("HOME", "SYSTEMROOT") if name in os.environ}
    try:
        process = subprocess.run(
            [program, *_VERSION_ARGUMENTS.get(os.path.basename(program), ["--version"])],
            cwd=os.path.abspath(os.sep),
            env=env | {"PATH": os.pathsep.join(directories)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    version = re.search(rb"\d{1,9}(?:\.\d{1,9})+", process.stdout or process.stderr)
    return version[0].decode() if version and not process.returncode else None
