"""Start a task's verifier so that the code under test cannot find its reward files.

That code usually runs as the verifier's own user, so file permissions cannot separate them.
Instead, the reward's path in the tests is replaced with a random one below an unlistable
directory. `test.sh` reaches its shell on standard input, so the path is in no file, argument or
variable, and the shell runs from an unreadable copy, so Linux denies access to its memory.

If the agent's servers are still running, the verifier gets a group of its own. Only that group can
open the tests, and Linux denies other groups access to the verifier's descriptors and memory.
"""

import re
import secrets
import shlex
from pathlib import Path

from skillcull.core.utils.text import is_binary
from skillcull.sandboxes.backends.docker.archive import TarArchive
from skillcull.sandboxes.backends.docker.container import FILE_MARGIN_BYTES
from skillcull.sandboxes.tasks.file_tree import list_tree
from skillcull.sandboxes.tasks.loader import SandboxTask

PUBLIC_DIRECTORY = "/logs/verifier"

_ENTRY_POINT = "/tests/test.sh"
# Directly below `/`, so that it cannot be moved without a new change time.
_PRIVATE_ROOT = "/.skillcull"
_SHELL_DIRECTORY = f"{_PRIVATE_ROOT}/shell"
# No process runs as this user, and root has no capability to override its permissions.
PRIVATE_OWNER = 65532
_VERIFIER_GROUP = 65531
_MAX_SCRIPT_BYTES = 2**22

_SHEBANG = re.compile(rb"#![ \t]*(?:\S*/env +)?((?:\S*/)?(?:ba|da|a)?sh)(?:[ \t]+(-\w+))?[ \t]*\n")
_REWARD_PATH = re.compile(rb"/logs/verifier(?=/reward\.(?:txt|json)\b)")
_DIRECTORY_PATH = re.compile(rb"/logs/verifier(?![\w.-])")
_RELATIVE_REWARD_NAME = re.compile(rb"(?<!/logs/verifier/)\breward\.(?:txt|json)\b")
_BASH_SOURCE = re.compile(rb"(\$\{?)BASH_SOURCE\b(?:\[0\])?")

_READ_SCRIPT = """\
_script=
while IFS= read -r _line && [ "$_line" != {terminator} ]; do _script="$_script$_line
"; done
exec </dev/null
eval "unset _script _line; $_script"
"""
_START_SHELL = """\
shell=$(command -v {shell}) || shell={fallback}
copy={directory}/${{shell##*/}}
cp "$shell" "$copy" 2>/dev/null && chmod 111 "$copy" 2>/dev/null && shell=$copy
exec "$shell" {options} -c {read_script} {entry_point}
"""


class VerifierLaunch:
    """The files, command and input of one run of a verifier."""

    extra_bytes = FILE_MARGIN_BYTES
    """Storage for the copy of the shell."""

    def __init__(self, task: SandboxTask, user: str, *, has_servers: bool) -> None:
        self.user = user
        self.protected_paths: tuple[str, ...] = ()
        """Directories that belong to `PRIVATE_OWNER`, unless a server has replaced them."""
        self.private_directory = f"{_PRIVATE_ROOT}/{secrets.token_hex(16)}"
        self.command = _ENTRY_POINT
        self.stdin: str | None = None
        tests_directory = task.directory / "tests"
        files = {
            f"/tests/{path.relative_to(tests_directory).as_posix()}": path
            for path in list_tree(tests_directory)
            if path.is_file() and not path.is_symlink() and path.suffix != ".pyc"
        }
        self.watched_paths = {*files, "/tests/conftest.py", _PRIVATE_ROOT}
        self.archive = self._build_archive(tests_directory, has_servers)
        for path, script in self._relocate_rewards(files).items():
            if path != _ENTRY_POINT or not self._send_on_stdin(script):
                self.archive.add_file(path, script, 0o777)
        if has_servers:
            self._exclude_servers()

    def _exclude_servers(self) -> None:
        self.user = f"{self.user.partition(':')[0]}:{_VERIFIER_GROUP}"
        for directory in ("/tests", _SHELL_DIRECTORY):
            self.archive.restrict_access(directory, PRIVATE_OWNER, _VERIFIER_GROUP)
        self.protected_paths = ("/tests", _PRIVATE_ROOT)
        # A root server can swap /tests and restore it, which changes only the parent directory.
        self.watched_paths.add("/")

    def _build_archive(self, tests_directory: Path, has_servers: bool) -> TarArchive:
        archive = TarArchive()
        archive.add_empty_directory(PUBLIC_DIRECTORY)
        archive.add_empty_directory(_PRIVATE_ROOT, 0o711, PRIVATE_OWNER)
        archive.add_directory(self.private_directory)
        # A server with the verifier's user id owns the shell's copy, so it must not reach it.
        archive.add_directory(_SHELL_DIRECTORY, 0o770 if has_servers else 0o777)
        archive.add_empty_directory("/tests")
        archive.add_tree(tests_directory, "/tests", all_executable=True)
        return archive

    def _relocate_rewards(self, files: dict[str, Path]) -> dict[str, bytes]:
        """Return the new content of the entry point, and of each other file that changes."""
        contents = {
            path: source.read_bytes()
            for path, source in files.items()
            # `canary new` keeps the project's own tests in /tests/files.
            if not path.startswith("/tests/files/") and source.stat().st_size <= _MAX_SCRIPT_BYTES
        }
        scripts = {path: content for path, content in contents.items() if not is_binary(content)}
        # Moving only the reward keeps its directory out of arguments such as `--ctrf PATH`.
        joins_paths = any(map(_RELATIVE_REWARD_NAME.search, scripts.values()))
        pattern = _DIRECTORY_PATH if joins_paths else _REWARD_PATH
        return {
            path: pattern.sub(self.private_directory.encode(), script)
            for path, script in scripts.items()
            if path == _ENTRY_POINT or pattern.search(script)
        }

    def _send_on_stdin(self, script: bytes) -> bool:
        """Return False if `script` is not for a POSIX shell."""
        if script.partition(b"\n")[0].endswith(b"\r"):
            script = script.replace(b"\r\n", b"\n")
        shebang = _SHEBANG.match(script if script.startswith(b"#!") else b"#!bash\n")
        if not shebang:
            return False
        shell, options = (part.decode(errors="surrogateescape") for part in shebang.groups(b""))
        terminator = secrets.token_hex(16)
        self.command = _START_SHELL.format(
            shell=shlex.quote(shell),
            # Harbor runs a script without a shebang under bash, which an image may lack.
            fallback=shlex.quote(shell) if script.startswith(b"#!") else "/bin/sh",
            directory=_SHELL_DIRECTORY,
            options=options,
            read_script=shlex.quote(_READ_SCRIPT.format(terminator=terminator)),
            entry_point=_ENTRY_POINT,
        )
        script = _BASH_SOURCE.sub(rb"\g<1>0", script)  # `eval` leaves BASH_SOURCE unset.
        self.stdin = f"{script.decode(errors='surrogateescape')}\n\n{terminator}\n"
        return True
