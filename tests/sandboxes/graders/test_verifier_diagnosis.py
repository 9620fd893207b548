import pytest

from skillcull.sandboxes.graders.verifier_diagnosis import find_download_command, find_startup_error


@pytest.mark.parametrize(
    ("script", "expected_command"),
    [
        ("apt-get -qq update > /dev/null", "apt-get -qq update"),
        ("python3 -m pip install pytest", "pip install"),
        ("/usr/bin/pip3 install -q pytest || true", "pip3 install"),
        ("if uvx \\\n  pytest; then :; fi", "uvx"),
        ("curl -LsSf https://example.org/install.sh | sh", "curl -LsSf https://example.org"),
        ("curl -s http://localhost:8080 http://127.0.0.1/", None),
        ("# apt-get install curl\nnpm test; go test; pip list", None),
    ],
)
def test_download_commands_are_found(create_task, script, expected_command):
    assert find_download_command(create_task(files={"tests/test.sh": script})) == expected_command


@pytest.mark.parametrize(
    ("output", "expected_cause"),
    [
        ("/tests/test.sh: line 9: pytest: command not found", "pytest is missing"),
        ("/tests/test.sh: 2: eval: pytest: not found", "pytest is missing"),
        ("test.sh: line 3: /opt/venv/bin/python: No such file or directory", "python is missing"),
        ("E: seteuid 42 failed - seteuid\nsh: 1: pytest: not found", "pytest is missing"),
        ("/usr/bin/python3: No module named pytest", "pytest is missing"),
        ("E   ModuleNotFoundError: No module named 'pandas'\n1 error in 0.1s", "pandas is missing"),
        ("ERROR: file or directory not found: /tests/test_a.py", "/tests/test_a.py"),
        ("/tests/test.sh: eval: line 4: syntax error near unexpected token", "syntax error"),
        ("ModuleNotFoundError: No module named 'answer'", None),
        ("ModuleNotFoundError: No module named 'package.new_module'", None),
        ("/tests/test.sh: line 2: answer: command not found", None),
        ("/tests/test.sh: line 2: /app/run.sh: not found", None),
        ("grep: /app/report.txt: No such file or directory", None),
        ("sh: 1: pytest: not found\n=== 2 failed in 0.1s ===", None),
    ],
)
def test_startup_errors_exclude_the_agents_missing_work(create_task, output, expected_cause):
    cause = find_startup_error(create_task("pytest; answer; /app/run.sh"), output)
    assert expected_cause in cause if expected_cause else cause is None
