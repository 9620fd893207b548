import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from containers import needs_docker, serve_scripted_model
from testutils import wait_until

from skillcull.core.errors import SkillcullError
from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.backends.docker import connection
from skillcull.sandboxes.backends.docker.engine import OWNER_LABEL, DockerEngine
from skillcull.sandboxes.runners.harbor import run_task

HANGING_CANARY = """
import pathlib, signal, sys
from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.backends.docker.engine import DockerEngine
from skillcull.sandboxes.runners.harbor import run_task
from skillcull.sandboxes.tasks.loader import load_tasks

signal.signal(signal.SIGINT, signal.default_int_handler)
[task] = load_tasks(pathlib.Path(sys.argv[1]))
with DockerEngine() as engine:
    print(engine.id, flush=True)
    run_task(engine, task, create_agent(command="sleep 600"), {})
"""


def list_containers(engine, owner):
    return engine.api.containers(all=True, filters={"label": f"{OWNER_LABEL}={owner}"})


def find_sleeping_containers(engine, owner):
    running = [
        container["Id"]
        for container in list_containers(engine, owner)
        if container["State"] == "running"
    ]
    return [id_ for id_ in running if "sleep 600" in str(engine.api.top(id_))]


def test_missing_engine_reports_setup_instructions(monkeypatch, tmp_path):
    monkeypatch.delenv("DOCKER_HOST", raising=False)
    monkeypatch.setattr(connection, "list_default_sockets", lambda: [tmp_path / "absent.sock"])
    with pytest.raises(SkillcullError, match=r"No container engine.*Docker.*Podman"):
        DockerEngine()


@needs_docker
def test_podmans_socket_is_found(engine, monkeypatch, tmp_path):
    socket = tmp_path / "podman/podman.sock"
    socket.parent.mkdir()
    socket.symlink_to(os.environ["DOCKER_HOST"].removeprefix("unix://"))
    monkeypatch.delenv("DOCKER_HOST")
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    sockets = [path for path in connection.list_default_sockets() if path.is_relative_to(tmp_path)]
    monkeypatch.setattr(connection, "list_default_sockets", lambda: sockets)
    with DockerEngine() as found:
        assert found.is_available()


def test_unreachable_docker_host_has_no_fallback(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    monkeypatch.setattr(connection, "list_default_sockets", pytest.fail)
    with pytest.raises(SkillcullError, match=r"absent\.sock: No such file"):
        DockerEngine()


@needs_docker
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "crash"])
def test_no_container_outlives_the_program(engine, create_task, signal_number):
    command = [sys.executable, "-c", HANGING_CANARY, create_task().directory]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as program:
        owner = program.stdout.readline().strip()
        wait_until(lambda: find_sleeping_containers(engine, owner))
        program.send_signal(signal_number)
    wait_until(
        lambda: not list_containers(engine, owner), timeout=20 * (signal_number == signal.SIGKILL)
    )


@needs_docker
def test_closing_the_engine_aborts_runs_in_other_threads(engine, create_task):
    task, requested, released = create_task(), threading.Event(), threading.Event()

    def block_until_released(_):
        requested.set()
        released.wait()
        return "Too late."

    with serve_scripted_model(block_until_released) as url, ThreadPoolExecutor() as pool:
        agents = [create_agent(command="sleep 600"), create_agent(endpoint=url, model="scripted")]
        with DockerEngine() as closed_engine:
            runs = [pool.submit(run_task, closed_engine, task, agent, {}) for agent in agents]
            wait_until(
                lambda: requested.is_set() and find_sleeping_containers(engine, closed_engine.id)
            )
        results = [(run.result(10).reward, run.result().fault) for run in runs]
        released.set()
    assert results == [(None, "docker")] * 2
    assert not list_containers(engine, closed_engine.id)
    assert run_task(closed_engine, task, agents[0], {}).fault == "docker"


@needs_docker
def test_a_container_that_never_started_is_removed_once_it_expires(engine, create_task):
    image = engine.get_image(create_task())
    fresh = engine.create_container(image, lifetime_seconds=600, command=["true"])
    engine.create_container(image, lifetime_seconds=-5, command=["true"])
    with DockerEngine():
        wait_until(
            lambda: [container["Id"] for container in list_containers(engine, engine.id)] == [fresh]
        )


@needs_docker
def test_container_exit_during_the_agent_phase_scores_zero(engine, create_task):
    with ThreadPoolExecutor() as pool:
        run = pool.submit(run_task, engine, create_task(), create_agent(command="sleep 600"), {})
        engine.api.kill(wait_until(lambda: find_sleeping_containers(engine, engine.id))[0])
    assert (run.result().reward, run.result().fault) == (0, None)


@needs_docker
def test_a_failing_engine_is_a_fault(engine, run_agent_command, monkeypatch):
    def raise_connection_error(*_, **__):
        raise ConnectionError("The daemon went away.")

    monkeypatch.setattr(engine.api, "exec_create", raise_connection_error)
    run = run_agent_command("echo done > answer")
    assert (run.reward, run.fault) == (None, "docker")
    assert "went away" in run.detail
    assert not list_containers(engine, engine.id)
