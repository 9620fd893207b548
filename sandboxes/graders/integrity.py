"""Detect tampering with the verifier's programs, tests and reward files."""

import posixpath
import shlex
from collections.abc import Collection, Iterator

from skillcull.core.utils.text import to_single_line
from skillcull.sandboxes.backends.docker.sandbox import DockerSandbox
from skillcull.sandboxes.tasks.loader import SandboxTask

_SHELLS = {"sh", "ash", "bash", "dash", "busybox", "env"}
_LAUNCHER_PROGRAMS = {"cp", "chmod"}
_STAT_BATCH_SIZE = 1000

# These paths do not exist at the start of a typical task.
_LIST_RESERVED_PATHS = """
for path in /logs /logs/verifier /tests; do [ -L $path ] && echo $path; done
[ -d /logs/verifier ] || echo /logs/verifier
for path in /logs/verifier/* /tests/test.sh /etc/ld.so.preload; do
  [ -e "$path" ] || [ -L "$path" ] && echo "$path"
done
"""
_LIST_PROGRAMS = """
IFS=: directories=$PATH:/bin
for directory in $directories; do
  cd -P "$directory" && for name in {names}; do
    for program in "$name" "$name"[0-9]*; do [ -f "$program" ] && echo "$PWD/$program"; done
  done
done
unset IFS; cd /
for library in /lib*/ld-* /lib/*/libc.so.6 /lib/*/libtinfo.so.?; do
  [ -f "$library" ] && echo "$library"
done
"""


class IntegritySnapshot:
    """File metadata, recorded before the agent starts and compared after its processes are killed.

    A file's ctime cannot be reset, and `stat` reads many at once. `stat` itself is checked through
    the engine's API. The engine's own diff would take seconds on a large image.
    """

    def __init__(self, sandbox: DockerSandbox, task: SandboxTask) -> None:
        self._sandbox, self._task = sandbox, task
        names = _SHELLS | _LAUNCHER_PROGRAMS | task.verifier_words
        self._list_programs_script = _LIST_PROGRAMS.format(names=" ".join(names))
        self._reserved_paths = self._read_output_lines(_LIST_RESERVED_PATHS)
        self._programs = set(self._read_output_lines(self._list_programs_script))
        self._stat_path = sandbox.run_in_supervisor("command -v stat").strip()
        self._stat_metadata = self._read_stat_metadata()
        self._change_times = self._read_change_times(self._programs)
        self._test_files: Collection[str] = ()
        self._test_change_times: set[str] = set()

    def find_violation(self) -> str | None:
        """Describe the first path that the agent tampered with, or return None."""
        path = next(self._find_tampered_paths(), None)
        return path and describe_tampering(path)

    def watch_test_files(self, paths: Collection[str]) -> None:
        """Call this between uploading the tests and starting the verifier."""
        self._test_files, self._test_change_times = paths, self._read_change_times(paths)

    def find_changes_after_verifier(self) -> list[str]:
        """Return the programs and test files that changed, regardless of which process did it."""
        paths = list(self._find_changed_programs())
        if self._stat_path not in paths:
            lines = self._test_change_times ^ self._read_change_times(self._test_files)
            paths += sorted({line.partition("|")[2] for line in lines})
        return paths

    def find_replaced_paths(self, paths: Collection[str], owner: int) -> list[str]:
        """Return those of `paths` that no longer belong to `owner`, whom no process can become."""
        if not (paths and self._stat_path):
            return []
        lines = self._read_output_lines(shlex.join([self._stat_path, "-c", "%u %n", *paths]))
        return [path for path in paths if f"{owner} {path}" not in lines]

    def _find_tampered_paths(self) -> Iterator[str]:
        """Yield tampered paths. No program runs before it is verified to be unmodified."""
        yield from (
            path
            for path in self._read_output_lines(_LIST_RESERVED_PATHS)
            if path not in self._reserved_paths
        )
        yield from self._find_changed_programs()

    def _find_changed_programs(self) -> Iterator[str]:
        if self._read_stat_metadata() != self._stat_metadata:
            yield self._stat_path
            return
        lines = self._change_times - self._read_change_times(self._programs)
        edited = {line.partition("|")[2] for line in lines}
        names = set(map(posixpath.basename, self._programs))
        added = set(self._read_output_lines(self._list_programs_script)) - self._programs
        shadowing = {path for path in added if posixpath.basename(path) in names}
        yield from (path for path in sorted(edited | shadowing) if not self._is_task_output(path))

    def _is_task_output(self, path: str) -> bool:
        if posixpath.basename(path) in _SHELLS:
            return False
        workdir = self._sandbox.workdir.rstrip("/")
        return path in self._task.instruction or bool(workdir and path.startswith(f"{workdir}/"))

    def _read_change_times(self, paths: Collection[str]) -> set[str]:
        """Return a `ctime size|path` line for each path and for its symlink target."""
        stat = f"TZ=UTC0 {shlex.quote(self._stat_path)} -c '%z %s|%n'"
        ordered = sorted(paths) if self._stat_path else []
        lines: set[str] = set()
        for start in range(0, len(ordered), _STAT_BATCH_SIZE):
            arguments = shlex.join(ordered[start : start + _STAT_BATCH_SIZE])
            lines.update(self._read_output_lines(f"{stat} {arguments}; {stat} -L {arguments}"))
        return lines

    def _read_stat_metadata(self) -> list[object]:
        metadata = self._sandbox.stat_path(self._stat_path) if self._stat_path else {}
        target = metadata.get("linkTarget")
        return [metadata, target and self._sandbox.stat_path(target)]

    def _read_output_lines(self, script: str) -> list[str]:
        return self._sandbox.run_in_supervisor(script).splitlines()


def describe_tampering(path: str) -> str:
    return f"The agent tampered with {to_single_line(path)[:200]}."
