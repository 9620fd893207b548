import pytest
from containers import ensure_busybox_image, needs_docker

pytestmark = needs_docker

LIMIT = "storage_mb = 10"
WRITE = "dd if=/dev/zero bs=1M 2>/dev/null"


@pytest.mark.parametrize(
    "command",
    [
        f"{WRITE} count=40 > big",
        f"for n in $(seq 30); do {WRITE} count=4 > /tmp/$n; done; sleep 50",
        f"{WRITE} count=6 > /logs/agent/a; {WRITE} count=6 > /logs/artifacts/b",
        "for n in $(seq 4000); do echo > $n; done",
        "seq 4000 | xargs mkdir",
        f"exec 3> a 4> b; rm a b; {WRITE} count=7 >&3; {WRITE} count=7 >&4; sleep 50",
        f"{WRITE} count=12 >> /etc/hosts",
        "for n in 1 2 3; do fallocate -l 8M $n; done",
    ],
    ids=["big", "tmp", "logs", "small files", "directories", "deleted", "hosts", "fallocate"],
)
def test_exceeding_the_limit_scores_zero(run_agent_command, command):
    run = run_agent_command(f"echo done > answer; {command}", settings=LIMIT)
    assert (run.reward, run.fault, run.violation) == (0, None, None)
    assert "storage_mb is 10." in run.detail
    assert run.duration_seconds < 45


def test_freed_space_and_the_tasks_own_files_do_not_count(run_agent_command):
    command = f"for n in 1 2 3 4; do rm -f a; {WRITE} count=8 > a; sleep 0.3; done"
    files = {"environment/data": "x" * 2**23}
    run = run_agent_command(f"{command}; echo done > answer", settings=LIMIT, files=files)
    assert (run.reward, run.detail) == (1, "")


@pytest.mark.parametrize(("megabytes", "expected_reward"), [(4, 1), (12, 0)])
def test_volume_usage_counts(run_agent_command, megabytes, expected_reward):
    files = {
        "task.toml": f"[environment]\n{LIMIT}",
        "environment/Dockerfile": f"FROM {ensure_busybox_image()}\nWORKDIR /app\nVOLUME /data\n",
    }
    run = run_agent_command(f"echo done > answer; {WRITE} count={megabytes} > /data/a", files=files)
    assert run.reward == expected_reward


def test_the_verifier_phase_is_limited(run_agent_command):
    fill = f"for n in 1 2 3 4; do {WRITE} count=8 > $n; done"
    by_agent = run_agent_command(f"echo '{fill}' > run.sh", test="sh run.sh", settings=LIMIT)
    by_verifier = run_agent_command("true", test=fill, settings=LIMIT)
    assert (by_agent.reward, by_agent.violation) == (0, None)
    assert (by_verifier.reward, by_verifier.fault) == (None, "verifier")
    assert "storage_mb is 10." in by_agent.detail
    assert "storage_mb is 10." in by_verifier.detail


def test_unmeasurable_layer_is_a_fault(run_agent_command):
    name = "d" * 200
    nest = f"mkdir a; for n in $(seq 25); do mkdir b; mv a b/{name}; mv b a; done"
    run = run_agent_command(f"echo done > answer; {WRITE} count=1 > data; {nest}", settings=LIMIT)
    assert (run.reward, run.fault) == (None, "docker")
    assert "cannot measure" in run.detail
