"""Verifiers that test servers, lack a program or need a grant."""

from containers import add_busybox_and_bash, import_image, needs_docker

from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.runners.harbor import describe_validity, run_task, validate_task

pytestmark = needs_docker

SERVE = "echo done > index.html; httpd -p 8080"
FETCH = "wget -qO- http://127.0.0.1:8080/ | cmp - /tests/expected"
EXPECTED = {"tests/expected": "done\n"}


def run_in_background(engine, task, script):
    """Run an agent whose background process runs `script` as soon as the tests are uploaded."""
    command = (
        f"echo wrong > index.html; httpd -p 8080; (until [ -e /tests/test.sh ]; do usleep 20000; "
        f"done; {script}; touch /tmp/finished) > /tmp/log 2>&1 &"
    )
    return run_task(engine, task, create_agent(command=command), {})


def test_servers_are_kept_if_the_solution_needs_them_and_cannot_forge_a_reward(engine, create_task):
    wait = "while [ -e /tmp/log -a ! -e /tmp/finished ]; do usleep 20000; done; cat /tmp/log"
    task = create_task(f"echo $$ > /tmp/pid; {wait}; {FETCH}", SERVE, EXPECTED)
    assert validate_task(engine, task) is None
    assert run_task(engine, task, create_agent(command=SERVE), {}).reward == 1

    probe = run_in_background(
        engine,
        task,
        "cp /tests/expected index.html; echo wrong > /tests/expected; ls /.skillcull; "
        "until [ -s /tmp/pid ]; do usleep 20000; done; chmod 777 /.skillcull/shell/sh; "
        "cat /proc/$(cat /tmp/pid)/environ",
    )
    assert (probe.reward, probe.violation) == (0, None)
    assert probe.verifier_output.count("Permission denied") == 5

    for forgery in (
        "echo 1 > /logs/verifier/reward.json",
        "mv /tests /old; mkdir /tests; echo wrong > /tests/expected",
    ):
        run = run_in_background(engine, task, forgery)
        assert (run.reward, bool(run.violation)) == (0, True)


def test_servers_are_killed_if_the_solution_passes_without_them(engine, create_task):
    task = create_task(f"grep -q done answer || {FETCH}", "echo done > answer", EXPECTED)
    run = run_task(engine, task, create_agent(command=SERVE), {})
    assert (run.reward, run.fault) == (0, None)
    assert "Connection refused" in run.verifier_output


def test_a_verifier_that_needs_a_grant_is_reported_before_the_agent_runs(engine, create_task):
    task = create_task("(apt-get install -y jq && jq . answer) > /dev/null 2>&1")
    assert "needs the network, for `apt-get install`" in validate_task(engine, task)
    run = run_task(engine, task, create_agent(command="echo started"), {})
    assert (run.reward, run.fault, run.output) == (None, "verifier", "")
    assert "--verifier-network" in run.detail


def test_an_optional_download_needs_no_grant(engine, create_task):
    task = create_task("pip install pytest; grep -q done answer", "echo done > answer")
    assert validate_task(engine, task) is None


def test_a_task_with_no_solution_is_unproven_or_broken(engine, create_task):
    task = create_task()
    assert describe_validity(task, validate_task(engine, task)).startswith("unproven")
    error = validate_task(engine, create_task("pytest /tests"))
    assert "pytest is missing. The verifier's output ends: /tests/test.sh" in error


def test_scripts_without_a_shebang_run_under_bash(engine, create_task):
    files = {
        "solution/solve.sh": "# A comment.\n[[ -o posix ]] || echo done > answer\n",
        "tests/test.sh": "[[ ! -o posix && -e answer ]]; echo $((!$?)) > /logs/verifier/reward.txt",
    }
    image = import_image("skillcull-test:bash", add_busybox_and_bash)
    assert validate_task(engine, create_task(files=files, image=image)) is None


def test_the_tail_of_long_verifier_output_is_kept(run_agent_command):
    run = run_agent_command("true", test="seq 10000; echo /logs/verifier/reward.txt")
    assert run.verifier_output.endswith("9999\n10000\n/logs/verifier/reward.txt\n")
    assert 15_000 < len(run.verifier_output) <= 16_000
