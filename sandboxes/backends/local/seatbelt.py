"""Enforce a policy on macOS, with `sandbox-exec`. In a profile, the last matching rule decides."""

from pathlib import Path

from skillcull.sandboxes.backends.local.policy import Policy

# Other Mach services, such as the keychain and Launch Services, act outside the sandbox.
_COMMAND_RULES = """
(deny default)
(allow process-exec process-fork file-read* file-map-executable sysctl-read pseudo-tty)
(allow ipc-posix-sem ipc-posix-shm mach-host*)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.logd")
  (global-name "com.apple.fonts"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local unix-socket (subpath (param "SCRATCH"))))
(allow network-outbound (remote unix-socket (subpath (param "SCRATCH"))))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
"""
_NETWORK_RULES = """
(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*"))
(allow network-outbound (remote unix-socket (literal "/private/var/run/mDNSResponder")))
(allow mach-lookup
  (global-name "com.apple.trustd.agent")
  (global-name "com.apple.networkd")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
"""
# The Security framework locks a file in `mds` when it opens the keychain.
_CLIENT_RULES = """
(allow default)
(deny file-write*)
(allow file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/C/mds(/|$)"))
"""
_DEVICE_RULES = """
(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|dtracehelper|ptmx|fd/[0-9]+)$"))
"""
_PATH_RULES = {
    "hidden": "(deny file-read-data file-read-xattr file-write* (subpath {0}))",
    "read": "(allow file-read-data file-read-xattr (subpath {0})) (deny file-write* (subpath {0}))",
    # skillcull later opens this path, so it must not be replaced with a symlink.
    "write": "(allow file-read-data file-read-xattr file-write* (subpath {0})) "
    "(deny file-write-unlink (literal {0}))",
}


def build_seatbelt_command(policy: Policy, scratch_directory: Path, is_client: bool) -> list[str]:
    """Return the prefix of a confined command line. Paths are parameters, so need no quoting."""
    lines = ["(version 1)", _CLIENT_RULES if is_client else _COMMAND_RULES, _DEVICE_RULES]
    if policy.network and not is_client:
        lines.append(_NETWORK_RULES)
    parameters = {"SCRATCH": scratch_directory}
    for index, (path, access) in enumerate(policy.list_rules()):
        parameters[f"PATH{index}"] = path
        lines.append(_PATH_RULES[access].format(f'(param "PATH{index}")'))
    # Bun lists each parent of its working directory. Their names reveal no content.
    for index, path in enumerate([scratch_directory, *scratch_directory.parents]):
        parameters[f"PARENT{index}"] = path
        lines.append(f'(allow file-read-data (literal (param "PARENT{index}")))')
    for index, path in enumerate(policy.file_aliases):
        parameters[f"ALIAS{index}"] = path
        lines.append(f'(deny file-write-unlink file-write-create (literal (param "ALIAS{index}")))')
    definitions = [f"-D{name}={path}" for name, path in parameters.items()]
    return ["/usr/bin/sandbox-exec", "-p", "\n".join(lines), *definitions]
