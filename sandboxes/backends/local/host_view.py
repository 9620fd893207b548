"""Which of the host's files a local run sees: the system and installed programs, no user data."""

import os
import pwd
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from skillcull.core.config import harness_paths
from skillcull.core.config.home import Home
from skillcull.sandboxes.backends.local.environment import list_configured_paths
from skillcull.sandboxes.backends.local.policy import Policy

# /run and /tmp also contain the sockets of Docker, D-Bus and ssh-agent.
_DATA_DIRECTORIES = (
    *("/home", "/root", "/mnt", "/media", "/srv", "/run", "/tmp", "/var/tmp", "/var/snap"),
    *("/Users", "/Volumes", "/AGENTS.md", "/CLAUDE.md", "/GEMINI.md", "/.agents", "/.claude"),
)
_LOCATION_VARIABLES = ("TMPDIR", "XDG_RUNTIME_DIR", "SSH_AUTH_SOCK", "DOCKER_HOST")
_SYSTEM_DIRECTORIES = ("/usr/bin", "/usr/lib", "/usr/local/bin", "/etc", "/opt/homebrew/bin")
_NAME_RESOLUTION_PATHS = ("/etc/resolv.conf", "/run/systemd/resolve", "/run/nscd")
# A directory with one of these children is an installation prefix, as of Python, nvm or pyenv.
_PREFIX_MARKERS = ("lib", "libexec", "versions", "installs", "tools", "pkg")


def list_agent_directories() -> list[Path]:
    """Return the directories with the user's logins, settings, skills and skillcull's data."""
    return [
        harness_paths.get_claude_directory(),
        harness_paths.get_codex_directory(),
        harness_paths.get_gemini_directory(),
        harness_paths.get_opencode_directory(),
        Path.home() / ".agents",
        Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "opencode",
        harness_paths.get_system_directory("claude-code") / ".claude/skills",
        Path("/etc/codex/skills"),
        Home.locate().path,
    ]


def build_host_policy(hidden_paths: tuple[Path, ...], programs: tuple[Path, ...]) -> Policy:
    """Hide `hidden_paths` and the user's data, except the programs that a run may need.

    The programs on `PATH` stay readable outside `hidden_paths`, and `programs` also within them.
    """
    data_directories = tuple(_list_data_directories(hidden_paths))
    return _build_policy(hidden_paths, data_directories, programs, os.environ.get("PATH", ""))


@lru_cache(maxsize=16)
def _build_policy(
    hidden_paths: tuple[Path, ...],
    data_directories: tuple[Path, ...],
    programs: tuple[Path, ...],
    search_path: str,
) -> Policy:
    explicit = Policy().add_rules("hidden", _exclude_system_directories(hidden_paths))
    hidden = explicit.add_rules("hidden", _exclude_system_directories(data_directories))
    directories = [Path(entry) for entry in search_path.split(os.pathsep) if entry.startswith("/")]
    optional = [
        path
        for path in (*_iter_installations(directories, hidden), *list_configured_paths())
        if explicit.get_access(path.resolve()) != "hidden"
    ]
    required = [
        *programs,
        *(_find_installation(program.resolve().parent, hidden) for program in programs),
        Path(sys.base_prefix),
        *map(Path, _NAME_RESOLUTION_PATHS),
    ]
    readable = (path for path in (*optional, *required) if path.resolve() not in hidden.rules)
    return hidden.add_rules("read", readable)


def _list_data_directories(hidden_paths: Iterable[Path]) -> list[Path]:
    directories = [*map(Path, _DATA_DIRECTORIES), Path.home()]
    with suppress(KeyError):
        directories.append(Path(pwd.getpwuid(os.getuid()).pw_dir))
    values = (os.environ.get(name, "").removeprefix("unix://") for name in _LOCATION_VARIABLES)
    directories += [Path(value) for value in values if value.startswith("/")]
    # A repository's history has copies of the hidden files.
    return directories + [
        harness_paths.find_project_root(path.resolve()) for path in (Path.cwd(), *hidden_paths)
    ]


def _exclude_system_directories(paths: Iterable[Path]) -> Iterator[Path]:
    system_directories = [Path(name).resolve() for name in _SYSTEM_DIRECTORIES]
    for path in paths:
        resolved = path.resolve()
        if not any(directory.is_relative_to(resolved) for directory in system_directories):
            yield path


def _iter_installations(directories: list[Path], hidden: Policy) -> Iterator[Path]:
    """Yield the program `directories`, their installations, and those of their symlinks."""
    pending, visited = list(directories), {Path("/usr/bin"), Path("/usr/sbin")}
    while pending:
        yield (directory := pending.pop())
        if (resolved := directory.resolve()) in visited:
            continue
        visited.add(resolved)
        yield _find_installation(resolved, hidden)
        with suppress(OSError), os.scandir(resolved) as entries:
            for entry in entries:
                if entry.is_symlink() and os.path.isfile(entry):
                    yield Path(entry)
                    parent = (resolved / os.readlink(entry)).parent
                    if parent.name == "bin" or "node_modules" in parent.parts:
                        pending.append(parent)


def _find_installation(directory: Path, hidden: Policy) -> Path:
    """Return the directory with all the files that the programs in `directory` load."""
    if "node_modules" in directory.parts:
        return Path(*directory.parts[: directory.parts.index("node_modules") + 1])
    prefix = directory.parent
    is_prefix = (
        directory.name in ("bin", "sbin", "shims", "condabin")
        and prefix.name != ".local"  # It also contains the data of other programs.
        and prefix not in hidden.rules
        and any(os.path.isdir(prefix / marker) for marker in _PREFIX_MARKERS)
    )
    return prefix if is_prefix else directory
