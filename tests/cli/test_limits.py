"""Input over a documented limit is rejected by a process with limited memory and CPU time."""

import json
import subprocess
import sys

import pytest
import testutils
from crash_scenarios import INITIALIZE_PARAMS
from replicas import build_tool_call

LIMITED_CLI_SCRIPT = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from skillcull.cli.main import main
main()
"""
DEEP_ARRAY = "[" * 100_000 + "]" * 100_000
ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)
)


def run_with_limits(*arguments):
    command = [sys.executable, "-c", LIMITED_CLI_SCRIPT, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert result.returncode in (0, 1), result.stderr
    assert "Traceback" not in result.stderr
    return result.stdout + result.stderr


def write_sparse_file(path, prefix):
    """Write a 4 GB sparse file that starts with `prefix`."""
    with testutils.write_file(path, prefix).open("r+b") as file:
        file.truncate(4 * 2**30)
    return path


def test_a_huge_skill_is_skipped(skills):
    testutils.write_skill(skills, "good")
    write_sparse_file(skills / "huge/SKILL.md", "# Huge\n")
    write_sparse_file(skills / "good/data.bin", "")
    output = run_with_limits("index")
    assert all(part in output for part in ("over 2 MB", "over 20 MB", "Indexed 1 skill."))
    assert "over 2 MB" in run_with_limits("check")


@pytest.mark.parametrize("text", [ALIAS_BOMB, f"a: {DEEP_ARRAY}\n"], ids=["aliases", "depth"])
def test_yaml_bombs(skills, text):
    directory = testutils.write_skill(skills, "bomb", header=text)
    for name in ("contract.yaml", "agents/openai.yaml"):
        testutils.write_file(directory / name, text)
    assert "Indexed 1 skill." in run_with_limits("index")
    assert "contract.yaml" in run_with_limits("check")
    assert "bomb" in run_with_limits("report")


@pytest.mark.parametrize("name", ["log.jsonl", "library.json"])
def test_deep_json(project, name):
    path = testutils.write_file(project / name, f'{{"id": "e", "general_skills": {DEEP_ARRAY}}}\n')
    assert "Error" in run_with_limits("import", path)


def test_deep_settings(home, project, user_home):
    testutils.write_file(user_home / ".claude/settings.json", f'{{"enabledPlugins": {DEEP_ARRAY}}}')
    testutils.write_file(user_home / ".codex/config.toml", f"plugins = {DEEP_ARRAY}")
    assert run_with_limits("install", "claude", "codex", "--yes").count("not modified") == 2
    assert "snapshot" in run_with_limits(
        "tools", "--from", testutils.write_file(project / "tools.json", DEEP_ARRAY)
    )
    testutils.write_file(home.settings, f"owners = {DEEP_ARRAY}")
    assert "settings.toml" in run_with_limits("report")


def test_oversized_line_in_an_episode_file(project):
    path = write_sparse_file(project / "log.jsonl", '{"id": "e", "task": "' + "a" * 2**19)
    assert "10 MB at most" in run_with_limits("import", path)
    assert "MB at most" in run_with_limits("learn", "--labels", path)


def test_oversized_line_in_a_transcript(project):
    user_event = {"type": "user", "sessionId": "s", "uuid": "u", "message": {"content": "Hello"}}
    path = write_sparse_file(
        project / "s.jsonl", json.dumps(user_event) + '\n{"type": "user", "a": "'
    )
    assert "Imported 1 episode" in run_with_limits("import", path)
    path.touch()  # an unchanged file is not read again
    other_ids = {"sessionId": "other", "uuid": "v"}  # with the same uuid, it would be a fork
    testutils.write_file(project / "whole.jsonl", json.dumps(user_event | other_ids) + "\n")
    output = run_with_limits("import", project)
    assert f"{path.name} has a line over 512 MB" in " ".join(output.split())
    assert "Imported 1 episode" in output


def test_oversized_or_deeply_nested_mcp_message(skills):
    testutils.write_skill(skills, "mail", body="Open the inbox.")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", LIMITED_CLI_SCRIPT, "serve"], **pipes) as server:
        initialize_request = {
            "jsonrpc": "2.0",
            "id": 0,
            "method": "initialize",
            "params": INITIALIZE_PARAMS,
        }
        server.stdin.write(json.dumps(initialize_request).encode() + b'\n{"id": 5, "a": "')
        for _ in range(700):
            server.stdin.write(b"a" * 2**20)
        read_request = json.dumps(build_tool_call("read_skill", name="mail"))
        server.stdin.write(f'"}}\n{DEEP_ARRAY}\n{read_request}\n'.encode())
        server.stdin.flush()
        assert any(b"Open the inbox." in line for line in server.stdout)
        assert b"over 4 MB was refused" in server.communicate()[1]
