"""The host's real apt in a verifier, on an engine with a bridge in its own network namespace."""

import hashlib
import io
import os
import shutil
import subprocess
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from containers import APT_USER, add_busybox_and_bash, add_tar_entry, import_image, needs_docker
from testutils import wait_until, write_file

from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.backends.docker.engine import DockerEngine
from skillcull.sandboxes.runners.harbor import run_task

DOCKERD = shutil.which("dockerd", path=f"{os.environ['PATH']}:/usr/sbin")
GATEWAY = "172.29.1.1"
CONTROL = "Package: checker\nVersion: 1\nArchitecture: all\nMaintainer: a\nDescription: b\n"
PROGRAMS = [
    *(f"/usr/bin/{name}" for name in ("apt-get", "dpkg", "dpkg-deb", "dpkg-split", "tar")),
    *(f"/usr/lib/apt/methods/{name}" for name in ("http", "store")),
]

pytestmark = [
    needs_docker,
    pytest.mark.skipif(
        not (DOCKERD and os.geteuid() == 0 and shutil.which("apt-get")),
        reason="needs root, dockerd and apt",
    ),
]


@contextmanager
def run_daemon(*command):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """Start the engine, and serve the yielded directory to its containers."""
    served_directory = write_file(tmp_path / "repository/index.html", "reachable\n").parent
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as root:
        monkeypatch.setenv("DOCKER_HOST", f"unix://{root}/docker.sock")
        with run_daemon(
            *("unshare", "--net", DOCKERD, "--host", os.environ["DOCKER_HOST"]),
            *(f"--{name}={root}/{name}" for name in ("data-root", "exec-root", "pidfile")),
            *(f"--bip={GATEWAY}/24", "--iptables=false", "--ip-forward=false", "--ip-masq=false"),
        ) as daemon:
            wait_until(Path(root, "docker.sock").exists, timeout=60)
            namespace = f"--net=/proc/{daemon.pid}/ns/net"
            with run_daemon("nsenter", namespace, "busybox", "httpd", "-fh", served_directory):
                yield served_directory


def add_apt(tar):
    add_busybox_and_bash(tar, PROGRAMS)
    for path in [*PROGRAMS, "/usr/share/dpkg/cputable", "/usr/share/dpkg/tupletable"]:
        tar.add(path)
    add_tar_entry(tar, "sbin/ldconfig", type=tarfile.SYMTYPE, linkname="/bin/true")
    for path in ("etc/apt/apt.conf.d", "var/lib/dpkg/updates", "var/lib/dpkg/info", "var/log/apt"):
        add_tar_entry(tar, path, type=tarfile.DIRTYPE, mode=0o755)
    for path in ("var/lib/apt/lists/partial", "var/cache/apt/archives/partial"):
        add_tar_entry(tar, path, type=tarfile.DIRTYPE, mode=0o700, uid=APT_USER)
    add_tar_entry(tar, "var/lib/dpkg/status")
    add_tar_entry(tar, "etc/apt/sources.list", f"deb [trusted=yes] http://{GATEWAY} ./\n".encode())


def publish_package(directory):
    """Publish a package with a file of another user, and a script that changes an owner."""

    def build_tar(files, owner=0):
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as tar:
            for path, text in files.items():
                add_tar_entry(tar, path, text.encode(), mode=0o755, uid=owner)
        return buffer.getvalue()

    members = {
        "debian-binary": b"2.0\n",
        "control.tar": build_tar({"control": CONTROL, "postinst": "#!/bin/sh\nchown 1:1 /tmp\n"}),
        "data.tar": build_tar({"./bin/checker": "#!/bin/sh\ngrep -q done answer\n"}, APT_USER),
    }
    package = b"!<arch>\n" + b"".join(
        f"{name:16}{0:<12}{0:<6}{0:<6}{644:<8}{len(content):<10}`\n".encode() + content
        for name, content in members.items()
    )
    (directory / "checker.deb").write_bytes(package)
    digest = hashlib.sha256(package).hexdigest()
    (directory / "Packages").write_text(
        f"{CONTROL}Filename: checker.deb\nSize: {len(package)}\nSHA256: {digest}\n"
    )


def test_only_the_verifier_gets_the_network_and_apt_needs_no_capability(repository, create_task):
    publish_package(repository)
    image = import_image("skillcull-test:apt", add_apt)
    test = "grep CapEff /proc/self/status; apt-get update; apt-get install -y checker; checker"
    task = create_task(test, image=image)
    agent = create_agent(command=f"echo done > answer; wget -qO- http://{GATEWAY}/")
    with DockerEngine(verifier_network=True) as engine:
        run = run_task(engine, task, agent, {})
        (repository / "checker.deb").unlink()
        failed_download = run_task(engine, task, agent, {})
    assert run.reward == 1, run.detail + run.verifier_output
    assert "Network is unreachable" in run.output
    assert f"CapEff:\t{'0' * 16}" in run.verifier_output
    assert (failed_download.reward, failed_download.fault) == (None, "verifier")
