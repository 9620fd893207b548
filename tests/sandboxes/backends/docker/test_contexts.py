import os
import shutil
import subprocess

import pytest
from containers import needs_docker

from skillcull.sandboxes.backends.docker import connection
from skillcull.sandboxes.backends.docker.engine import DockerEngine
from skillcull.sandboxes.errors import EngineError


@needs_docker
@pytest.mark.skipif(not shutil.which("docker"), reason="needs the Docker CLI")
def test_contexts_of_the_docker_cli_select_the_engine(monkeypatch, tmp_path):
    host = os.environ["DOCKER_HOST"]
    monkeypatch.delenv("DOCKER_HOST")
    monkeypatch.delenv("DOCKER_CONTEXT", raising=False)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setattr(connection, "list_default_sockets", pytest.fail)
    for arguments in (
        ["create", "colima", "--docker", f"host={host}"],
        ["create", "stopped", "--docker", f"host=unix://{tmp_path}/absent.sock"],
        ["use", "colima"],
    ):
        subprocess.run(["docker", "context", *arguments], check=True, capture_output=True)
    with DockerEngine() as engine:
        assert engine.is_available()

    monkeypatch.setenv("DOCKER_CONTEXT", "stopped")
    with pytest.raises(EngineError, match=r"absent\.sock \(Docker context stopped\)"):
        DockerEngine()
    monkeypatch.setenv("DOCKER_CONTEXT", "unknown")
    with pytest.raises(EngineError, match="context unknown does not exist"):
        DockerEngine()
    monkeypatch.setenv("DOCKER_HOST", host)
    with DockerEngine() as engine:
        assert engine.is_available()
