"""Enforce a policy on Linux, with bubblewrap."""

import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Literal

from skillcull.sandboxes.backends.local.policy import Policy

ProcessRole = Literal["client", "nesting-client", "command-server"]

_TMP = Path("/tmp")
_APPARMOR_RESTRICTION = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


def build_bubblewrap_command(
    policy: Policy, temporary_directory: Path, role: ProcessRole
) -> list[str]:
    """Return the prefix of a confined command line. `temporary_directory` also becomes /tmp."""
    command = [_find_bubblewrap() or "bwrap", "--die-with-parent", "--unshare-pid"]
    command += ["--unshare-ipc", "--cap-drop", "ALL"]
    command += [] if policy.network else ["--unshare-net"]
    if role == "command-server":
        command.append("--as-pid-1")  # Immune to a command such as `pkill python`.
    if role == "nesting-client" and os.geteuid() == 0:
        # Linux requires this capability to map root in a nested user namespace.
        command += ["--unshare-user", "--cap-add", "CAP_SETFCAP"]
    command += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    command += ["--bind", str(temporary_directory), str(_TMP)]
    return command + _build_mount_options(policy)


def _find_bubblewrap() -> str | None:
    return shutil.which("bwrap") or shutil.which("bwrap", path=os.defpath)


def _build_mount_options(policy: Policy) -> list[str]:
    # Mount points under the private /tmp need a parent that commands cannot rename.
    children = {
        _TMP / path.parts[2]
        for path in (*policy.rules, *policy.symlinks)
        if _TMP in path.parent.parents
    }
    policy = replace(
        policy, rules={**dict.fromkeys(children, "hidden"), **policy.rules, _TMP: "write"}
    )
    options: list[str] = []
    empty_directories: list[str] = []
    for path, access in policy.list_rules():
        if access == "hidden" and os.path.isdir(path):
            options += ["--tmpfs", str(path)]
            empty_directories.append(str(path))
        elif access == "hidden":
            options += ["--ro-bind", os.devnull, str(path)] if os.path.exists(path) else []
        elif path != _TMP:
            options += ["--bind-try" if access == "write" else "--ro-bind-try", *[str(path)] * 2]
    for path, target in policy.symlinks.items():
        if policy.get_access(path) == "hidden":
            options += ["--symlink", target, str(path)]
    for path, source in policy.file_aliases.items():
        options += ["--bind", str(source), str(path)]
    for directory in empty_directories:
        options += ["--remount-ro", directory]
    return options


def describe_bubblewrap_fix() -> str:
    """Return what the user must do if bubblewrap cannot start a sandbox."""
    if not (program := _find_bubblewrap()):
        return "Install bubblewrap, for example with `sudo apt install bubblewrap`."
    if _APPARMOR_RESTRICTION.exists() and _APPARMOR_RESTRICTION.read_text().strip() == "1":
        profile = f"profile bwrap {program} flags=(unconfined) {{ userns, }}"
        return (
            "AppArmor restricts user namespaces. To allow them for bubblewrap, run: "
            f"echo 'abi <abi/4.0>, {profile}' | sudo tee /etc/apparmor.d/bwrap "
            "&& sudo apparmor_parser -r /etc/apparmor.d/bwrap"
        )
    return (
        "Allow unprivileged user namespaces: `sudo sysctl user.max_user_namespaces=15000`, and on "
        "Debian `sudo sysctl kernel.unprivileged_userns_clone=1`. A container must be started "
        "with `--privileged`."
    )
