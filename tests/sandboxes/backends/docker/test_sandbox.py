import pytest
from containers import needs_docker
from testutils import write_file

from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.backends.docker.engine import DockerEngine
from skillcull.sandboxes.backends.docker.sandbox import open_sandbox
from skillcull.sandboxes.runners.harbor import run_task

pytestmark = needs_docker


def test_a_task_cannot_grant_itself_the_network(engine, create_task):
    task = create_task(settings='network_mode = "public"\nallow_internet = true')
    with open_sandbox(engine, task) as sandbox:
        assert sandbox.run_command("ip -o link show up | cut -d: -f2", 10).output.split() == ["lo"]
        attributes = engine.api.inspect_container(sandbox.container_id)
    assert (attributes["HostConfig"]["NetworkMode"], attributes["Mounts"]) == ("none", [])


def test_localhost_resolves(run_agent_command):
    run = run_agent_command(
        "echo served > page; httpd -p 127.0.0.1:8080; wget -qO- localhost:8080/page"
    )
    assert run.output == "served\n"


def test_the_user_can_grant_the_network(engine, create_task):
    with open_sandbox(engine, create_task(), network=True) as sandbox:
        attributes = engine.api.inspect_container(sandbox.container_id)
    assert attributes["HostConfig"]["NetworkMode"] == "bridge"


def test_container_has_no_capabilities(run_agent_command):
    run = run_agent_command("grep -E 'CapBnd|NoNewPrivs' /proc/self/status")
    assert run.output.split() == ["CapBnd:", "0" * 16, "NoNewPrivs:", "1"]


def test_host_variables_and_files_are_not_exposed(create_task, monkeypatch, tmp_path, user_home):
    monkeypatch.setenv("DIARY", "private")
    proxies = '{"proxies": {"default": {"httpProxy": "http://private.invalid"}}}'
    write_file(user_home / ".docker/config.json", proxies)
    task = create_task(settings='[environment.env]\nCOPY = "${DIARY:-default}"')
    (task.directory / "environment").mkdir()
    (task.directory / "environment/link").symlink_to(write_file(tmp_path / "diary", "private"))
    with DockerEngine() as engine:
        run = run_task(engine, task, create_agent(command="env; cat link"), {})
    assert "COPY=default" in run.output
    assert "private" not in run.output


@pytest.mark.parametrize(
    ("command", "timeout_seconds", "detail"),
    [
        ("trap '' TERM; sleep 600", 2, "stopped after 2 seconds"),
        ("yes", 60, "printing over 64 MB"),
        ("tail /dev/zero", 60, "code 137"),
        ("(while :; do sleep 600 & done); sleep 600", 3, "The agent"),
        ("split() { split | split & }; split; sleep 600", 2, "The agent"),
    ],
    ids=["hang", "flood", "memory", "forks", "fork bomb"],
)
def test_resource_exhaustion_is_contained_and_graded(
    run_agent_command, command, timeout_seconds, detail
):
    run = run_agent_command(
        f"echo done > answer; {command}",
        timeout_seconds=timeout_seconds,
        settings="memory_mb = 256",
    )
    assert (run.reward, run.fault) == (1, None)
    assert detail in run.detail
    assert run.duration_seconds < 40
    assert len(str(run.trajectory)) < 50_000


def test_processes_are_limited(run_agent_command):
    assert (
        "can't fork"
        in run_agent_command("for n in $(seq 600); do sleep 9 & done", timeout_seconds=8).output
    )


def test_zombies_are_reaped(run_agent_command):
    wait = "while kill -0 $(cat pid); do sleep 0.1; done"
    assert (
        run_agent_command(
            f"(true & echo $! > pid); {wait}; echo done > answer", timeout_seconds=20
        ).reward
        == 1
    )


@pytest.mark.parametrize("command", ["rm -r /bin", "rm -r /app", "kill -INT 1; kill -KILL -1"])
def test_breaking_the_container_scores_zero_without_a_fault(run_agent_command, command):
    run = run_agent_command(command)
    assert (run.reward, run.fault) == (0, None)
