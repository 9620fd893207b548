"""What a local run offers to an agent's client, and how the client asks to be started."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class ScratchLayout:
    """The directories and the policy of one local run. All paths are absolute and resolved."""

    workdir: Path
    home: Path
    """The run's private `HOME`, which starts empty."""
    temporary_directory: Path
    """The run's private `TMPDIR`."""
    network: bool = False
    """Whether the agent's commands may use the network. The client always may."""
    hidden_paths: tuple[Path, ...] = ()
    """What neither the client's tools nor its commands may read."""
    confined_shell: Path | None = None
    """A program named `bash` that runs bash without the network, the login and its variables."""
    skill_names: tuple[str, ...] = ()
    """The installed skills."""
    tested_skill_names: tuple[str, ...] = ()
    """The skills under test, in either arm. No built-in skill may replace an absent one."""


@dataclass(frozen=True, kw_only=True)
class ClientLaunch:
    """How to start a client that reads its prompt from stdin and prints JSON Lines events."""

    arguments: Sequence[str]
    """The arguments after the executable."""
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Added to a minimal environment: `HOME`, `TMPDIR`, `PATH`, the locale and proxy settings."""
    home_files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """Files to create, by path relative to the private `HOME`. They never contain the login."""
    home_links: Mapping[str, Path] = field(default_factory=dict)
    """Symlinks to create, by path relative to the private `HOME`, such as to a login file."""
    login_paths: Sequence[Path] = ()
    """Files or directories that the client, but not its commands, may read and write."""
    lock_path: Path | None = None
    """Exists while the client refreshes its token. Killing it then could log the user out."""
    ignored_paths: Sequence[Path] = ()
    """Workspace paths that the client must not load. Its commands still see them."""
    shared_directories: Sequence[Path] = ()
    """Commands may write to these, but not to the other directories of `home_files`."""
    has_own_sandbox: bool = False
    """Whether the client confines its own tools. On macOS it then runs outside our sandbox."""
