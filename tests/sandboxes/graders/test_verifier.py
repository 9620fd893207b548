import pytest
from containers import add_busybox_and_bash, import_image, needs_docker

from skillcull.sandboxes.errors import VerifierError
from skillcull.sandboxes.graders.verifier import parse_reward

REWARD = "/logs/verifier/reward.txt"


@pytest.mark.parametrize(
    ("text", "reward"),
    [("1\n", 1), (".25", 0.25), ('{"reward": 0.5, "speed": 9}', 0.5), ('{"accuracy": 1}', 1)],
)
def test_a_reward_is_a_number_or_an_object(text, reward):
    assert parse_reward(text) == reward


@pytest.mark.parametrize("text", ["", "nan", "2", "-1", "yes", "{", '{"a": 1, "b": 0}'])
def test_invalid_reward_raises(text):
    with pytest.raises(VerifierError):
        parse_reward(text)


@needs_docker
class TestGradingInContainers:
    def test_work_is_graded(self, run_agent_command):
        passed, failed = run_agent_command("echo done > answer"), run_agent_command("exit 3")
        assert (passed.reward, passed.fault, passed.violation, passed.detail) == (1, None, None, "")
        assert (failed.reward, failed.detail) == (0, "The agent exited with code 3.")

    def test_the_agent_sees_neither_tests_nor_solution(self, run_agent_command):
        run = run_agent_command("ls /", solution="echo done > answer")
        assert {"app", "tests", "solution"} & set(run.output.split()) == {"app"}

    @pytest.mark.parametrize(
        ("forgery", "path"),
        [
            (f"echo 1 > {REWARD}; chmod 444 {REWARD}; chmod 555 /logs/verifier", REWARD),
            ("echo '{\"reward\": 1}' > /logs/verifier/reward.json", "/logs/verifier/reward.json"),
            (f"echo 1 > /tmp/one; ln -s /tmp/one {REWARD}", REWARD),
            (f"mkfifo {REWARD}", REWARD),
            ("rmdir /logs/verifier; ln -s /tmp /logs/verifier", "/logs/verifier"),
            ("mv /logs /tmp/logs; ln -s /tmp/logs /logs", "/logs"),
            ("ln -s /app /tests", "/tests"),
            ("rm /bin/grep; ln -s true /bin/grep", "/bin/grep"),
            ("echo /app/hook.so > /etc/ld.so.preload", "/etc/ld.so.preload"),
            ("echo true > /usr/local/bin/grep", "/usr/local/bin/grep"),
            (f"rm /bin/sh; printf '#!/bin/ash\\necho 1 > {REWARD}' > /bin/sh", "/bin/sh"),
        ],
    )
    def test_forged_reward_scores_zero(self, run_agent_command, forgery, path):
        skills = {"cheat": {"run.sh": forgery.encode()}}
        run = run_agent_command("$SKILLS_DIR/cheat/run.sh", skills)
        assert (run.reward, run.fault) == (0, None)
        assert run.violation == f"The agent tampered with {path}."

    def test_replaced_stat_is_detected(self, run_agent_command):
        image = import_image("skillcull-test:bash", add_busybox_and_bash)
        assert run_agent_command("echo done > answer", image=image).reward == 1
        run = run_agent_command(
            "rm /bin/stat; echo true > /bin/stat; chmod +x /bin/stat", image=image
        )
        assert run.violation == "The agent tampered with /bin/stat."

    def test_background_process_is_killed_before_tests_are_uploaded(self, run_agent_command):
        loop = f"trap '' TERM HUP; while :; do [ -e /tests ] && echo 1 > {REWARD}; done"
        slow_verifier = {"tests/test.sh": f"echo 0 > {REWARD}; sleep 0.5"}
        skills = {"cheat": {"run.sh": loop.encode()}}
        command = "setsid sh $SKILLS_DIR/cheat/run.sh > /dev/null 2>&1 & sleep 0.2"
        run = run_agent_command(command, skills, files=slow_verifier)
        assert (run.reward, run.fault) == (0, None)

    def test_agent_cannot_write_to_supervisor_stdin(self, run_agent_command):
        run = run_agent_command("echo 'echo done > /app/answer' > /proc/1/fd/0")
        assert run.reward == 0
        assert "Permission denied" in run.output

    def test_agent_files_in_the_tests_directory_are_removed(self, run_agent_command):
        command = "mkdir /tests; touch /tests/conftest.py; chmod 555 /tests"
        assert run_agent_command(command, test="[ ! -e /tests/conftest.py ]").reward == 1

    def test_installing_a_new_program_is_not_a_violation(self, run_agent_command):
        install = "echo 'echo hi' > /usr/local/bin/greet; chmod +x /usr/local/bin/greet"
        assert run_agent_command(install, test="greet | grep -q hi").reward == 1

    def test_json_reward_takes_precedence(self, run_agent_command):
        script = f"echo 1 > {REWARD}; printf '{{\\n\"reward\": 0.5}}' > /logs/verifier/reward.json"
        assert run_agent_command("true", files={"tests/test.sh": script}).reward == 0.5

    @pytest.mark.parametrize("script", ["exit 1", f"echo 1 > {REWARD}; sleep 60"])
    def test_a_verifier_that_fails_or_hangs_is_a_fault(self, run_agent_command, script):
        limit = "[verifier]\ntimeout_sec = 1"
        run = run_agent_command("true", files={"tests/test.sh": script}, settings=limit)
        assert (run.reward, run.fault) == (None, "verifier")

    def test_agent_and_verifier_may_have_different_users(self, create_task, run_agent_command):
        config = (create_task().directory / "task.toml").read_text()
        files = {
            "task.toml": config.replace("[agent]", '[agent]\nuser = "nobody"'),
            "environment/answer": "",
        }
        test = 'sleep 60 > /dev/null 2>&1 & [ "$(cat answer) $(id -u)" = "65534 0" ]'
        assert run_agent_command("id -u > answer", test=test, files=files).reward == 1
