"""Real commands under bubblewrap."""

import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from skillcull.core.errors import InvalidInputError
from skillcull.sandboxes.backends.local import bubblewrap, process, scratch
from skillcull.sandboxes.backends.local.launch import ClientLaunch
from skillcull.sandboxes.backends.local.sandbox import (
    SandboxOptions,
    find_sandbox_error,
    open_local_sandbox,
)

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")


@pytest.fixture
def visible(tmp_path):
    """A host directory that commands can read."""
    directory = tmp_path / "visible"
    (directory / "answers").mkdir(parents=True)
    for name in ("notes", "key", "answers/expected"):
        (directory / name).write_text(f"content of {name}\n")
    return directory


@pytest.fixture
def sandbox(visible):
    hidden_paths = (visible / "answers", visible / "key")
    options = SandboxOptions(readable_paths=(visible,), hidden_paths=hidden_paths)
    with open_local_sandbox(options) as opened:
        yield opened


def build_connect_command(port):
    return f"bash -c 'echo > /dev/tcp/127.0.0.1/{port}'"


def test_a_command_writes_only_to_its_scratch_directory(sandbox, visible, user_home):
    assert sandbox.run_command("touch a ~/b $TMPDIR/c /tmp/d; ls $TMPDIR/d", 60).exit_code == 0
    for path in (visible / "notes", visible / "new", visible / "answers/new", user_home / "new"):
        assert sandbox.run_command(f"echo changed > {path}", 60).exit_code != 0
    assert (visible / "notes").read_text() == "content of notes\n"
    assert sorted(path.name for path in visible.rglob("*")) == [
        *("answers", "expected", "key", "notes")
    ]
    assert sandbox.read_files() == {"a": b""}


def test_hidden_paths_and_other_runs_are_unreadable(sandbox, visible, user_home):
    (user_home / "notes").write_text("content of the home")
    with open_local_sandbox(SandboxOptions()) as other:
        other.write_files({"answer": b"content of another run"})
        command = f"cat {visible}/* {visible}/*/* {user_home}/notes {other.workdir}/answer"
        output = sandbox.run_command(command, 60).output
    assert [line for line in output.splitlines() if "content" in line] == ["content of notes"]


@pytest.mark.parametrize("network", [False, True])
def test_commands_have_the_network_and_its_proxy_only_if_granted(network, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.invalid")
    monkeypatch.setenv("DEPLOY_TOKEN", "dummy")
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        open_local_sandbox(SandboxOptions(network=network)) as sandbox,
    ):
        result = sandbox.run_command(f"env; {build_connect_command(server.getsockname()[1])}", 60)
    assert (result.exit_code == 0, "proxy.invalid" in result.output) == (network, network)
    assert "DEPLOY_TOKEN" not in result.output


def test_a_background_server_is_reachable_from_the_next_command(sandbox):
    script = "import socket,time; s=socket.create_server(('127.0.0.1',8000)); time.sleep(600)"
    sandbox.run_command(f'{Path(sys.executable).resolve()} -ISc "{script}" &', 60)
    command = f"until {build_connect_command(8000)}; do sleep 0.05; done"
    assert sandbox.run_command(command, 30).exit_code == 0


def test_a_timeout_kills_a_daemon(sandbox):
    command = "setsid sh -c 'while :; do echo >> ticks; sleep 0.01; done' & sleep 600"
    assert sandbox.run_command(command, 1).stop_reason == "after 1 seconds"
    path = Path(sandbox.workdir, "ticks")
    path.unlink(missing_ok=True)
    time.sleep(0.1)
    assert not path.exists()


def test_exit_codes_signals_and_output_limits(sandbox, monkeypatch):
    assert sandbox.run_command("echo a; echo b >&2; exit 7", 60)[:2] == ("a\nb\n", 7)
    assert sandbox.run_command("kill -TERM $$", 60).exit_code == 143
    assert sandbox.run_command("yes | head -n 1", 60)[:2] == ("y\n", 0)
    monkeypatch.setattr(process, "OUTPUT_LIMIT_BYTES", 2**20)
    result = sandbox.run_command("cat /dev/zero", 60)
    assert result.stop_reason == "for printing over 1 MB"
    assert len(result.output) < process.MAX_RETURNED_BYTES + 100


def test_a_client_has_the_login_and_the_network_and_its_shell_has_neither(sandbox, visible):
    login = visible / "key"
    with socket.create_server(("127.0.0.1", 0)) as server:
        probe = (
            f"echo $API_KEY; cat {login} ~/.client/auth; "
            f"{build_connect_command(server.getsockname()[1])} && echo connected; "
            "echo >> ~/.client/settings && echo configured"
        )
        script = (
            f'cat; eval "$PROBE"; echo ---; {sandbox.layout.confined_shell} -c "$PROBE"; '
            "echo new > ~/.client/auth"
        )
        launch = ClientLaunch(
            arguments=["-c", script],
            variables={"API_KEY": "dummy-key", "PROBE": probe},
            home_files={".client/settings": b""},
            home_links={".client/auth": login},
            login_paths=[login],
        )
        client, shell = sandbox.run_client(Path("/bin/sh"), launch, "prompt\n", 60).output.split(
            "---"
        )
    assert client == "prompt\ndummy-key\ncontent of key\ncontent of key\nconnected\nconfigured\n"
    assert "Read-only file system" in shell
    assert not any(word in shell for word in ("dummy-key", "content", "connected", "configured"))
    assert login.read_text() == "new\n"


def test_an_earlier_command_cannot_redirect_the_clients_directories(sandbox, visible):
    links = f"mkdir ~/.client; ln -s {visible} ~/.client/shared; ln -s {visible} ~/.agents/skills"
    sandbox.run_command(f"rm -rf ~/.agents; {links}; touch ~/.client/.env ~/.agents/.env", 60)
    launch = ClientLaunch(
        arguments=["-c", f"{sandbox.layout.confined_shell} -c 'touch {visible}/new'"],
        home_files={".client/settings": b""},
        shared_directories=[sandbox.layout.home / ".client/shared"],
    )
    assert "Read-only file system" in sandbox.run_client(Path("/bin/sh"), launch, "", 60).output
    assert not list(sandbox.layout.home.glob("*/.env"))


def test_a_client_is_not_killed_while_it_holds_the_login_lock(sandbox, visible):
    script = f"cd {visible}; mkdir lock; echo stop; sleep 0.2; touch saved; rmdir lock; sleep 600"
    launch = ClientLaunch(
        arguments=["-c", script], login_paths=[visible], lock_path=visible / "lock"
    )
    result = sandbox.run_client(Path("/bin/sh"), launch, "", 60, lambda _line: 0.01)
    assert result.stop_reason == process.STOPPED_BY_CALLER
    assert (visible / "saved").exists()


def test_file_transfers_follow_no_symlink(sandbox, visible):
    sandbox.run_command(
        f"ln -s {visible} a; ln -s {visible} b; ln -s {visible}/notes c; mkfifo d; mkdir e", 60
    )
    assert sandbox.read_files() == {}
    sandbox.write_files({"a/notes": b"1", "b/notes": None, "c": b"2", "e": b"#!/bin/sh\n"})
    assert sandbox.read_files() == {"a/notes": b"1", "c": b"2", "e": b"#!/bin/sh\n"}
    assert sandbox.run_command("./e", 60).exit_code == 0
    assert (visible / "notes").read_text() == "content of notes\n"
    with pytest.raises(InvalidInputError):
        sandbox.write_files({"../home/x": b""})


def test_an_ordinary_user_runs_commands_and_removes_read_only_files():
    script = (
        "from skillcull.sandboxes.backends.local.sandbox import *\n"
        "with open_local_sandbox(SandboxOptions()) as sandbox:\n"
        "    print(sandbox.run_command('mkdir -p a/b; chmod 0 a/b a .; id -u; pwd', 60).output)"
    )
    command = ["unshare", "--map-user=1000", "--map-group=1000", sys.executable, "-c", script]
    user_id, workdir = subprocess.check_output(command, text=True).split()
    assert user_id == "1000"
    assert not Path(workdir).parent.exists()


def test_only_abandoned_scratch_directories_are_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "_PARENT_DIRECTORY", tmp_path)
    monkeypatch.setattr(scratch, "_MIN_ABANDONED_SECONDS", -1)
    for name in ("scratch-abandoned", "scratch-foreign"):
        (tmp_path / name).mkdir()
    (tmp_path / "scratch-abandoned/skillcull.lock").touch()
    with scratch.create_scratch_directory() as active:
        scratch.remove_abandoned_directories()
        assert set(tmp_path.glob("scratch-*")) == {active, tmp_path / "scratch-foreign"}


@pytest.mark.parametrize(
    ("is_installed", "restriction", "expected"),
    [
        (False, "0", "apt install bubblewrap"),
        (True, "1", "apparmor_parser -r"),
        (True, "0", "user.max_user_namespaces"),
    ],
)
def test_an_unavailable_sandbox_is_reported_with_its_fix(
    tmp_path, monkeypatch, is_installed, restriction, expected
):
    if is_installed:
        (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: no uid map' >&2; exit 1")
        (tmp_path / "bwrap").chmod(0o755)
    (tmp_path / "restriction").write_text(restriction)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("os.defpath", str(tmp_path))
    monkeypatch.setattr(bubblewrap, "_APPARMOR_RESTRICTION", tmp_path / "restriction")
    error = find_sandbox_error.__wrapped__()
    assert expected in error
    assert ("no uid map" in error) == is_installed
