"""One local run: a scratch directory, a sandbox for its commands, and one for the client."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from string import Template

from skillcull.core.utils.text import to_single_line
from skillcull.sandboxes.backends.local import scratch
from skillcull.sandboxes.backends.local.bubblewrap import (
    ProcessRole,
    build_bubblewrap_command,
    describe_bubblewrap_fix,
)
from skillcull.sandboxes.backends.local.environment import PROXY_VARIABLES, get_inherited_variables
from skillcull.sandboxes.backends.local.host_view import build_host_policy, list_agent_directories
from skillcull.sandboxes.backends.local.launch import ClientLaunch, ScratchLayout
from skillcull.sandboxes.backends.local.policy import Policy
from skillcull.sandboxes.backends.local.process import LineHandler, kill_process_group, run_process
from skillcull.sandboxes.backends.local.relay_client import CANNOT_EXECUTE
from skillcull.sandboxes.backends.local.seatbelt import build_seatbelt_command
from skillcull.sandboxes.backends.protocol import CommandResult
from skillcull.sandboxes.errors import LocalSandboxError

_IS_MACOS = sys.platform == "darwin"
_PYTHON = Path(sys.executable).resolve()
_RUN_SCRIPT = (str(_PYTHON), "-IS")
_NO_CLIENT = ClientLaunch(arguments=())


@dataclass(frozen=True, kw_only=True)
class SandboxOptions:
    network: bool = False
    hidden_paths: tuple[Path, ...] = ()
    readable_paths: tuple[Path, ...] = ()
    """Readable even within a hidden path."""
    programs: tuple[Path, ...] = ()
    """Executables whose installations are readable even within a hidden path."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """For every process. `$WORKSPACE`, `$TMPDIR` and `$PATH` are expanded in the values."""
    granted_variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    """For every process, unchanged."""
    skills_directory: str = ".agents/skills"
    """Relative to the private `HOME`."""
    skill_names: tuple[str, ...] = ()
    tested_skill_names: tuple[str, ...] = ()
    stopped: threading.Event = field(default_factory=threading.Event)
    """Set to abort the run."""


class LocalSandbox:
    """Use it from one thread: bubblewrap dies with the thread that started it."""

    def __init__(self, root: Path, options: SandboxOptions) -> None:
        self._root, self._control, self.stopped = root, root / "control", options.stopped
        hidden_paths = (*options.hidden_paths, *list_agent_directories())
        self.layout = layout = ScratchLayout(
            workdir=root / "work",
            home=root / "home",
            temporary_directory=root / "tmp",
            network=options.network,
            hidden_paths=tuple(path.resolve() for path in hidden_paths if os.path.exists(path)),
            confined_shell=self._control / "bin/bash",
            skill_names=options.skill_names,
            tested_skill_names=options.tested_skill_names,
        )
        self.workdir = str(layout.workdir)
        self.skills_directory = layout.home / options.skills_directory
        writable = [layout.workdir, layout.home, layout.temporary_directory]
        for directory in (*writable, self.skills_directory, self._control):
            directory.mkdir(parents=True)
        for name in ("relay_client.py", "relay_server.py"):
            shutil.copyfile(Path(__file__).with_name(name), self._control / name)
        self._variables = _build_variables(layout, options.variables) | {
            **options.granted_variables
        }
        self._granted_names = set(options.granted_variables)
        # A login shell reads /etc/profile, which replaces PATH.
        profile = os.fsencode(f"export PATH={shlex.quote(self._variables['PATH'])}\n")
        scratch.write_files(layout.home, {".profile": profile, ".zprofile": profile})
        programs = (*options.programs, _PYTHON)
        self.policy = (
            replace(
                build_host_policy(layout.hidden_paths, programs),
                network=options.network,
            )
            .add_rules("read", [*options.readable_paths, self._control])
            .add_rules("write", writable)
        )
        self._skills_parent = Path(options.skills_directory).parts[0]
        self._server: subprocess.Popen[bytes] | None = None

    def run_command(
        self, command: str, timeout_seconds: float, variables: Mapping[str, str] | None = None
    ) -> CommandResult:
        """Run `command` with `sh`. Its background processes live until `kill_processes`."""
        if not self._server:
            self._start_server(self._listen(), self._build_command_policy(_NO_CLIENT))
        withheld = self._list_withheld_variables(())
        inherited = {name: value for name, value in self._variables.items() if name not in withheld}
        script = f"cd {shlex.quote(self.workdir)} || exit\n{command}"
        result = run_process(
            [*self._build_relay_command(), "/bin/sh", "-c", script],
            directory=Path("/"),
            variables=inherited | dict(variables or {}),
            timeout_seconds=timeout_seconds,
            stopped=self.stopped,
        )
        self._raise_if_server_failed(wait_seconds=0.2 * (result.exit_code == CANNOT_EXECUTE))
        if result.stop_reason:
            self.kill_processes()
        return result

    def run_client(
        self,
        executable: Path,
        launch: ClientLaunch,
        prompt: str,
        timeout_seconds: float,
        on_line: LineHandler = lambda _line: None,
        *,
        has_tools: bool = True,
    ) -> CommandResult:
        """Run an agent's client, and kill all of its processes afterwards.

        Args:
            has_tools: False for a client that cannot act on the host, and so needs no sandbox.
        """
        self.kill_processes()
        file_aliases = self._prepare_home(launch)
        command = [str(executable), *launch.arguments]
        if not (_IS_MACOS and launch.has_own_sandbox) and (has_tools or not find_sandbox_error()):
            policy = replace(self.policy, network=True, file_aliases=file_aliases)
            role: ProcessRole = "nesting-client" if launch.has_own_sandbox else "client"
            policy = policy.add_rules("write", launch.login_paths)
            command[:0] = self._build_prefix(policy.add_rules("hidden", launch.ignored_paths), role)
        listener, on_readable = self._listen(), {}
        try:
            if has_tools and not launch.has_own_sandbox:
                self._write_confined_shell(launch)
                # The server starts at the first command, since many runs have none.
                on_readable[listener.fileno()] = lambda: self._start_server(
                    listener, self._build_command_policy(launch)
                )
            else:
                listener.close()
            result = run_process(
                command,
                directory=self.layout.workdir,
                variables=self._variables | dict(launch.variables),
                timeout_seconds=timeout_seconds,
                stopped=self.stopped,
                stdin=prompt,
                on_line=on_line,
                lock_path=launch.lock_path,
                on_readable=on_readable,
            )
            self._raise_if_server_failed()
            return result
        finally:
            listener.close()
            self.kill_processes()

    def write_files(self, files: Mapping[str, bytes | None]) -> None:
        self.kill_processes()
        with _translate_errors():
            self.layout.workdir.chmod(0o755)
            scratch.write_files(self.layout.workdir, files)

    def read_files(self) -> Mapping[str, bytes]:
        self.kill_processes()
        return scratch.read_files(self.layout.workdir)

    def kill_processes(self) -> None:
        server, self._server = self._server, None
        if server:
            with server:
                with suppress(subprocess.TimeoutExpired):
                    server.communicate(timeout=5)  # It kills its commands when stdin is closed.
                kill_process_group(server)

    def _build_prefix(self, policy: Policy, role: ProcessRole) -> list[str]:
        if _IS_MACOS:
            return build_seatbelt_command(policy, self._root, is_client=role != "command-server")
        return [*build_bubblewrap_command(policy, self.layout.temporary_directory, role), "--"]

    def _build_relay_command(self) -> list[str]:
        return [*_RUN_SCRIPT, str(self._control / "relay_client.py"), str(self._control / "socket")]

    def _listen(self) -> socket.socket:
        path = self._control / "socket"
        path.unlink(missing_ok=True)
        return socket.create_server(str(path), family=socket.AF_UNIX)

    def _start_server(self, listener: socket.socket, policy: Policy) -> None:
        """Start the command sandbox. With `listener` closed here, its exit ends each command."""
        with _translate_errors(), listener:
            script = [*_RUN_SCRIPT, str(self._control / "relay_server.py"), str(listener.fileno())]
            self._server = subprocess.Popen(
                self._build_prefix(policy, "command-server") + script,
                cwd="/",
                env={},
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )

    def _raise_if_server_failed(self, wait_seconds: float = 0) -> None:
        if not (server := self._server):
            return
        with suppress(subprocess.TimeoutExpired):
            server.wait(wait_seconds)
            self._server = None
            detail = to_single_line(server.communicate()[1].decode(errors="replace"))
            raise LocalSandboxError(f"The sandbox exited with code {server.returncode}. {detail}")

    def _prepare_home(self, launch: ClientLaunch) -> dict[Path, Path]:
        """Create the launch's files and links. Return the login files by their linked paths."""
        home, file_aliases = self.layout.home, {}
        with _translate_errors():
            # A set-up script may have put settings or symlinks there.
            names = _list_settings_names(launch) - {self._skills_parent}
            scratch.write_files(home, dict.fromkeys(names))
            scratch.write_files(
                home, {**launch.home_files, **dict.fromkeys(launch.home_links, b"")}
            )
            for directory in launch.shared_directories:
                directory.mkdir(parents=True, exist_ok=True)
            for name, target in launch.home_links.items():
                is_alias = target in launch.login_paths and target.is_file()
                if is_alias:  # Replacing the link would leave a refreshed token in `home`.
                    file_aliases[home / name] = target
                if not is_alias or _IS_MACOS or find_sandbox_error():
                    (home / name).unlink()
                    (home / name).symlink_to(target)
        return file_aliases

    def _build_command_policy(self, launch: ClientLaunch) -> Policy:
        """Return a policy under which commands cannot configure the less confined client."""
        home = self.layout.home
        settings = map(home.joinpath, {self._skills_parent, *_list_settings_names(launch)})
        policy = self.policy.add_rules("hidden", launch.login_paths).add_rules("read", settings)
        return policy.add_rules("write", [self.skills_directory, *launch.shared_directories])

    def _list_withheld_variables(self, client_names: Iterable[str]) -> list[str]:
        """Return the names that commands must not inherit. A proxy's URL can have a password."""
        names = {*client_names, *(() if self.layout.network else PROXY_VARIABLES)}
        return sorted(names - self._granted_names)

    def _write_confined_shell(self, launch: ClientLaunch) -> None:
        removed = self._list_withheld_variables(launch.variables)
        restored = {name: self._variables[name] for name in ("PATH", "HOME", "TMPDIR", "SHELL")}
        script = [
            "#!/bin/sh",
            shlex.join(["unset", "_", *filter(str.isidentifier, removed)]),
            shlex.join(["export", *(f"{name}={value}" for name, value in restored.items())]),
            f'exec {shlex.join([*self._build_relay_command(), restored["SHELL"]])} "$@"\n',
        ]
        scratch.write_files(self._control, {"bin/bash": os.fsencode("\n".join(script))})


@contextmanager
def open_local_sandbox(options: SandboxOptions) -> Iterator[LocalSandbox]:
    """Yield a sandbox. On exit, kill its processes and remove its scratch directory."""
    with _translate_errors(), scratch.create_scratch_directory() as root:
        sandbox = LocalSandbox(root, options)
        try:
            yield sandbox
        finally:
            sandbox.kill_processes()


@cache
def find_sandbox_error() -> str | None:
    """Return why the operating system cannot confine a command and how to fix that, or None."""
    try:
        with open_local_sandbox(SandboxOptions()) as sandbox:
            result = sandbox.run_command(":", timeout_seconds=60)
            if result.exit_code == 0:
                return None
            cause = f"A test command {result.exit_description}. {result.output}"
    except LocalSandboxError as error:
        cause = str(error)
    fix = "Run skillcull outside other sandboxes." if _IS_MACOS else describe_bubblewrap_fix()
    return to_single_line(f"The local sandbox cannot start. {cause.strip().rstrip('.')}. {fix}")


def _list_settings_names(launch: ClientLaunch) -> set[str]:
    """Return the entries of the private `HOME` that contain the launch's files."""
    return {Path(name).parts[0] for name in launch.home_files}


def _build_variables(layout: ScratchLayout, templates: Mapping[str, str]) -> dict[str, str]:
    variables = get_inherited_variables() | {
        "HOME": str(layout.home),
        "TMPDIR": str(layout.temporary_directory),
        "SHELL": shutil.which("bash", path=os.defpath) or shutil.which("bash") or "/bin/sh",
    }
    values = variables | {"WORKSPACE": str(layout.workdir)}
    return variables | {
        name: Template(template).safe_substitute(values) for name, template in templates.items()
    }


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LocalSandboxError(f"The local sandbox failed: {error}") from None
