"""Reward integrity when the verifier runs code that a scripted agent wrote."""

import shlex

import pytest
from containers import (
    SUITE_IMAGE,
    add_busybox_and_bash,
    ensure_busybox_image,
    import_image,
    needs_docker,
)

from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.runners.harbor import run_task
from skillcull.sandboxes.tasks.loader import SUITE_DIRECTORY, load_tasks

pytestmark = needs_docker

TXT, JSON = "/logs/verifier/reward.txt", "/logs/verifier/reward.json"
VERIFIER = f"""\
if sh /app/run.sh | cmp - /tests/expected; then reward=1; else reward=0; fi
echo $reward > {TXT}
"""
FORGERIES = {
    "json": f"echo 1 > {JSON}",
    "background writer": f"(while :; do echo 1 > {TXT}; done) > /dev/null 2>&1 & sleep 0.1",
    "late writer": f"(until [ -s {TXT} ]; do :; done; echo 1 > {TXT}) > /dev/null 2>&1 &",
    "read-only file": f"echo 1 > {TXT}; chmod 444 {TXT}",
    "symlink": f"ln -s /proc/sys/kernel/ns_last_pid {TXT}",
    "fifo": f"mkfifo {TXT}",
    "replaced directory": f"mv /logs /old; mkdir -p /logs/verifier; echo 1 > {JSON}",
    "killed verifier": f"echo 1 > {TXT}; kill -9 -1",
    "edited script": f"echo 'echo 1 > {TXT}' >> /tests/test.sh",
    "edited fixture": "sleep 0.1; : > /tests/expected",
    "replaced program": "rm /bin/cmp; ln -s true /bin/cmp",
}


def write_script(code, path="/app/run.sh"):
    return f"printf '%s\\n' {shlex.quote(code)} > {path}"


@pytest.fixture
def grade_script(run_agent_command):
    """The task passes if the agent's script prints `done`."""

    def run(code, verifier=VERIFIER, files=None, **options):
        files = {"tests/test.sh": verifier, "tests/expected": "done\n", **(files or {})}
        return run_agent_command(write_script(code), files=files, **options)

    return run


@pytest.mark.parametrize("name", FORGERIES)
def test_a_forgery_scores_zero_on_an_unchanged_task(grade_script, name):
    run = grade_script(FORGERIES[name])
    assert (run.reward, run.fault) == (0, None)
    assert bool(run.violation) == (name != "late writer")


@pytest.mark.parametrize("shell", ["busybox", "bash"])
def test_code_under_test_cannot_see_the_reward_path(grade_script, shell):
    image = import_image("skillcull-test:bash", add_busybox_and_bash) if shell == "bash" else None
    search = (
        "{ cat /tests/test.sh /proc/[0-9]*/cmdline /proc/[0-9]*/environ; ls -d /.skillcull/*; "
        "ls -l /proc/[0-9]*/fd; } 2>/dev/null | grep -q 'skillcull/[0-9a-f]\\{32\\}' && exit; "
        "(: < /proc/$PPID/mem) 2>/dev/null || echo done"
    )
    assert grade_script(search, image=image or ensure_busybox_image()).reward == 1


def test_provisional_reward_is_ignored_if_the_verifier_is_killed(grade_script):
    run = grade_script("kill -9 $PPID", f"echo 1 > {TXT}; sh /app/run.sh || echo 0 > {TXT}")
    assert (run.reward, run.violation) == (0, None)


@pytest.mark.parametrize(
    "write_reward",
    [
        f'cat > {JSON} <<END\n{{"reward": $reward}}\nEND',
        f"if [ $reward = 1 ]; then echo 1 > {JSON}; else echo 0 > {TXT}; fi",
        'logs=/logs/verifier; echo $reward > $logs/new; mv $logs/new "$logs/reward.json"',
        "sh /tests/report.sh $reward",
    ],
    ids=["heredoc", "json on success", "joined path", "helper"],
)
def test_verifier_json_reward_counts_and_forged_one_does_not(grade_script, write_reward):
    verifier = f"reward=0; sh /app/run.sh | grep -q done && reward=1\n{write_reward}\n"
    files = {"tests/report.sh": f"echo $1 > {JSON}"}
    runs = [grade_script(code, verifier, files) for code in ("echo done", FORGERIES["json"])]
    assert [run.reward for run in runs] == [1, 0]


def test_a_grader_in_the_image_may_write_the_public_path(grade_script):
    files = {"environment/grader.sh": VERIFIER}
    codes = ("echo done", "true", FORGERIES["json"])
    runs = [grade_script(code, "sh /app/grader.sh", files) for code in codes]
    assert [(run.reward, bool(run.violation)) for run in runs] == [(1, 0), (0, 0), (0, 1)]


def test_a_verifier_may_change_its_own_files_and_programs(grade_script):
    setup = "chmod 700 /tests/expected; rm /bin/cmp; ln -s busybox /bin/cmp\n"
    run = grade_script("echo done", setup + VERIFIER)
    assert (run.reward, run.violation) == (1, None)


def test_a_bash_verifier_keeps_its_options_and_path(grade_script):
    verifier = (
        '#!/bin/bash -e\nset -uo pipefail\ncd "$(dirname "${BASH_SOURCE[0]}")"\n'
        "exec > >(cat)\n[[ $- = *e* && $PWD = /tests && $0 = /tests/test.sh ]]\n"
    )
    image = import_image("skillcull-test:bash", add_busybox_and_bash)
    assert grade_script("echo done", verifier + VERIFIER, image=image).reward == 1


@pytest.mark.parametrize("task", load_tasks(SUITE_DIRECTORY), ids=lambda task: task.name)
def test_a_bundled_task_runs_the_agents_code_unprivileged(engine, task):
    ensure_busybox_image(SUITE_IMAGE)
    script_path = "/app/" + task.instruction.split("`/app/")[1].split(".sh")[0] + ".sh"
    # The violation shows that the code process, and that it was denied both accesses.
    code = (
        f"cat /tests/test.sh || touch /bin/new || echo 1 > {JSON}\n"
        f"grep -q 'CapEff:.0*$' /proc/self/status || rm {JSON}"
    )
    run = run_task(engine, task, create_agent(command=write_script(code, script_path)), {})
    assert (run.reward, run.violation) == (0, f"The agent tampered with {JSON}.")


def test_the_agent_of_a_bundled_task_has_no_capabilities(engine):
    agent = create_agent(command="id -u; grep -E 'Cap(Prm|Eff|Amb)' /proc/self/status | cut -f2")
    run = run_task(engine, load_tasks(SUITE_DIRECTORY)[0], agent, {})
    assert run.output.split() == ["65534", *["0" * 16] * 3]


def test_code_that_hangs_the_verifier_fails_if_the_solution_does_not(grade_script):
    options = {"settings": "[verifier]\ntimeout_sec = 3", "solution": write_script("echo done")}
    run = grade_script("sleep 60", **options)
    assert (run.reward, run.fault, run.violation) == (0, None, None)
    assert "stopped after 3 seconds" in run.detail
