"""Configure apt to work as root without capabilities.

`CHOWN`, `DAC_OVERRIDE` and `SETUID` would pass to the code under test, and each of them is enough
to list the verifier's private directory. So apt stays root, and installed files belong to root.
"""

from skillcull.sandboxes.backends.docker.archive import TarArchive
from skillcull.sandboxes.backends.docker.sandbox import DockerSandbox

_CONFIG_DIRECTORY = "/etc/apt/apt.conf.d"
_SHIM_DIRECTORY = "/usr/lib/skillcull-apt"
_CONFIG = f"""\
APT::Sandbox::User "root";
DPkg::Options:: "--force-not-root";
DPkg::Path "{_SHIM_DIRECTORY}:/usr/sbin:/usr/bin:/sbin:/bin";
"""
# These belong to the user `_apt`, with mode 700.
_DOWNLOAD_DIRECTORIES = (
    "/var/lib/apt/lists/partial",
    "/var/lib/apt/lists/auxfiles",
    "/var/cache/apt/archives/partial",
)
# Packages' installation scripts run these, and abort if they fail.
_OWNERSHIP_PROGRAMS = ("chown", "chgrp", "dpkg-statoverride")
_SHIM = '#!/bin/sh\nPATH=/usr/sbin:/usr/bin:/sbin:/bin\n{} "$@" || [ "$1" != --list ]\n'
# `useradd` replaces these files, and aborts if it cannot give the copies the group `shadow`.
_ACCOUNT_FILES = ("/etc/shadow", "/etc/gshadow")


def configure_apt(sandbox: DockerSandbox) -> None:
    """Call this before the agent starts. Does nothing in an image without apt."""
    if not sandbox.stat_path(_CONFIG_DIRECTORY):
        return
    archive = TarArchive()
    archive.add_file(f"{_CONFIG_DIRECTORY}/99skillcull", _CONFIG.encode(), 0o644)
    for directory in _DOWNLOAD_DIRECTORIES:
        archive.add_directory(directory, 0o755)
    for program in _OWNERSHIP_PROGRAMS:
        archive.add_file(f"{_SHIM_DIRECTORY}/{program}", _SHIM.format(program).encode(), 0o755)
    for path in _ACCOUNT_FILES:
        if text := sandbox.read_text(path):
            archive.add_file(path, text.encode(), 0o600)
    sandbox.upload_archive(archive)
