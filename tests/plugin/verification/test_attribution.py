"""Whole episodes through the hook program, with real git and a real test runner."""

import json
import subprocess
import sys
from datetime import UTC, datetime

import psutil
import pytest
import testutils

COMMAND = f"{sys.executable} -B -m unittest discover -s tests"
CORRECT = "def add(a, b):\n    return a + b\n"
BROKEN = "def add(a, b):\n    return a - b\n"
TESTS = """import unittest
import calc

class AddTest(unittest.TestCase):
    def test_add(self):
        self.assertEqual(calc.add(1, 1), 2)
"""
NEW_TEST = "\n    def test_zero(self):\n        self.assertEqual(calc.add(0, 0), 0)\n"


class HookEventSender:
    def __init__(self, cli, home, project):
        self._cli, self._home, self._project = cli, home, project
        self._prompt_count = 0
        self._prompt_ids = {}

    def write_files(self, files):
        for path, content in files.items():
            target = self._project / path
            target.unlink() if content is None else testutils.write_file(target, content)

    def create_project(self, code, *, git=True, command=COMMAND):
        self.write_files({"calc.py": code, "tests/test_add.py": TESTS, "README.md": "Helo\n"})
        if git:
            testutils.create_repository(self._project)
        if command:
            self._cli("verify", command)

    def send_prompt(self, prompt="Change add()", session="a", **fields):
        self._prompt_count += 1
        self._prompt_ids[session] = f"p{self._prompt_count}"
        self._send_event("UserPromptSubmit", session, prompt=prompt, **fields)

    def send_stop(self, session="a", **fields):
        """Return the episode's reward, or else its `ungraded_reason`."""
        self._send_event("Stop", session, **fields)
        episodes = self._cli("export", "episodes").lines
        episode = [e for e in episodes if e["conversation"] == session][-1]
        is_verified = episode.get("source") == "verified"
        return episode["reward"] if is_verified else episode.get("ungraded_reason")

    def run_episode(self, files, prompt="Change add()"):
        self.send_prompt(prompt)
        self.write_files(files)
        return self.send_stop()

    def write_transcript(self, calls, session="a"):
        """Write a Claude Code transcript of the current prompt, and return the hook's fields."""
        common = {"sessionId": session, "cwd": str(self._project)}
        common["timestamp"] = datetime.now(UTC).isoformat()
        user = common | {"type": "user", "promptId": self._prompt_ids[session]}
        rows = [user | {"message": {"role": "user", "content": "Change add()"}}]
        for index, (tool, arguments) in enumerate(calls):
            use = {"type": "tool_use", "id": f"t{index}", "name": tool, "input": arguments}
            result = {"type": "tool_result", "tool_use_id": f"t{index}", "content": "ok"}
            reply = {"id": f"m{index}", "role": "assistant", "model": "m", "content": [use]}
            rows.append(common | {"type": "assistant", "message": reply})
            rows.append(user | {"message": {"role": "user", "content": [result]}})
        rows = [row | {"uuid": f"{session}{index}"} for index, row in enumerate(rows)]
        path = testutils.write_jsonl(self._project.parent / f"{session}.jsonl", rows)
        return {"transcript_path": str(path)}

    def _send_event(self, name, session, **fields):
        payload = {"hook_event_name": name, "session_id": session, "cwd": str(self._project)}
        payload |= {"prompt_id": self._prompt_ids[session], **fields}
        command = [sys.executable, "-P", "-m", "skillcull.plugin.hooks", "claude-code"]
        subprocess.run(command, input=json.dumps(payload).encode(), check=True)
        testutils.wait_until(lambda: not self._has_worker(), 120)
        assert not self._home.hook_log.exists(), self._home.hook_log.read_text()

    def _has_worker(self):
        return any(
            process.info["cwd"] == str(self._project)
            and "skillcull.plugin.hooks" in " ".join(process.info["cmdline"] or ())
            for process in psutil.process_iter(["cwd", "cmdline"])
        )


@pytest.fixture
def agent(cli, home, project):
    return HookEventSender(cli, home, project)


@pytest.mark.parametrize(
    ("code", "files", "expected"),
    [
        (BROKEN, {"calc.py": CORRECT}, 1),
        (CORRECT, {"calc.py": BROKEN}, 0),
        (CORRECT, {"calc.py": CORRECT + "x = 1\n", "tests/test_add.py": TESTS + NEW_TEST}, 1),
        (BROKEN, {"calc.py": BROKEN + "x = 1\n"}, "Already failing"),
        (BROKEN, {"README.md": "Hello\n"}, "Documentation only"),
        (CORRECT, {"README.md": "Hello\n"}, "Documentation only"),
        (CORRECT, {"calc.py": CORRECT}, "No change"),
        (BROKEN, {"tests/test_add.py": None}, "Tests changed"),
        (
            BROKEN,
            {"tests/test_add.py": TESTS.replace("(self):\n", "(self):\n        return\n")},
            "Tests changed",
        ),
        (BROKEN, {"calc.py": CORRECT, "tests/test_add.py": TESTS.replace("AddTest", "Sum")}, 1),
    ],
)
def test_first_episode_has_the_expected_outcome(agent, code, files, expected):
    agent.create_project(code)
    result = agent.run_episode(files)
    assert (result.partition(":")[0] if isinstance(result, str) else result) == expected


def test_failed_repair_is_a_failure(agent):
    agent.create_project(BROKEN)
    assert agent.run_episode({"calc.py": BROKEN + "x = 1\n"}, "Make the tests pass") == 0


@pytest.mark.parametrize("git", [True, False])
def test_baseline_follows_edits_between_episodes(agent, cli, git):
    agent.create_project(BROKEN, git=git)
    assert agent.run_episode({"calc.py": CORRECT}) == 1
    agent.write_files({"calc.py": BROKEN + "y = 2\n"})
    assert agent.run_episode({"calc.py": BROKEN + "y = 3\n"}).startswith("Already failing")
    agent.write_files({"calc.py": CORRECT + "y = 4\n"})
    assert agent.run_episode({"calc.py": BROKEN}) == 0
    assert "No verified outcome for 1 episode: 1 already failing." in cli("verify").out


def test_baseline_run_has_ignored_files_and_does_not_modify_the_project(agent, project):
    agent.write_files({".gitignore": "deps/\n", "deps/marker": ""})
    agent.create_project(CORRECT, command=f"test -f deps/marker && git log && {COMMAND}")
    agent.write_files({"staged.py": ""})
    testutils.run_git(project, "add", "staged.py")

    def read_files():
        return {path: path.read_bytes() for path in project.rglob("*") if path.is_file()}

    expected = read_files() | {project / "calc.py": BROKEN.encode()}
    assert agent.run_episode({"calc.py": BROKEN}) == 0
    assert read_files() == expected


def test_documentation_change_that_changes_the_result(agent):
    agent.create_project(CORRECT, command="grep -q Hello README.md")
    assert agent.run_episode({"README.md": "Hello\n"}) == 1


def test_commit_on_a_new_branch_is_graded_but_a_branch_switch_is_not(agent, project):
    agent.create_project(BROKEN)
    agent.send_prompt()
    testutils.run_git(project, "switch", "-c", "fix")
    agent.write_files({"calc.py": CORRECT})
    testutils.commit_all(project)
    testutils.run_git(project, "switch", "-c", "renamed")
    assert agent.send_stop() == 1
    agent.send_prompt()
    testutils.run_git(project, "switch", "main")
    assert "`git checkout`" in agent.send_stop()


def test_concurrent_conversations_without_transcripts(agent):
    agent.create_project(BROKEN)
    agent.send_prompt(session="a")
    agent.send_prompt(session="b")
    agent.write_files({"calc.py": "half done"})
    assert "another conversation" in agent.send_stop("b")
    agent.write_files({"calc.py": CORRECT})
    assert agent.send_stop("a") == 1


def test_concurrent_conversations_with_transcripts(agent, project):
    agent.create_project(BROKEN)
    agent.send_prompt(session="a")
    agent.send_prompt(session="b")
    agent.write_files({"calc.py": CORRECT})
    reading = agent.write_transcript([("Bash", {"command": "git diff 2>&1 | head"})], "b")
    assert "no tool call" in agent.send_stop("b", **reading)
    editing = agent.write_transcript([("Edit", {"file_path": str(project / "calc.py")})])
    assert agent.send_stop("a", **editing) == 1


def test_user_edit_is_not_attributed_to_the_agent(agent, project):
    agent.create_project(CORRECT)
    agent.send_prompt()
    agent.write_files({"calc.py": BROKEN, "app.py": "x = 1\n"})
    calls = [("Write", {"file_path": str(project / "app.py")}), ("Bash", {"command": "pytest"})]
    assert "calc.py changed" in agent.send_stop(**agent.write_transcript(calls))
    assert "a question" in agent.run_episode({"calc.py": CORRECT}, "What does HTTP 418 mean?")


def test_shell_command_can_have_written_any_file(agent):
    agent.create_project(BROKEN)
    agent.send_prompt()
    agent.write_files({"calc.py": CORRECT})
    assert agent.send_stop(**agent.write_transcript([("Bash", {"command": "python fix.py"})])) == 1


def test_ci_result_skips_an_episode_that_deleted_a_test(agent, cli, project, tmp_path):
    agent.create_project(BROKEN, command=None)
    assert agent.run_episode({"tests/test_add.py": None}).startswith("Tests changed")
    testutils.commit_all(project)
    report = testutils.write_file(tmp_path / "r.xml", '<testsuite><testcase name="a"/></testsuite>')
    for selector in (["--commit", "HEAD"], ["--branch", "main"], ["--last"]):
        cli("outcome", *selector, "--junit", report, code=1)


def test_episode_that_continues_after_a_stop_is_graded_again(agent):
    agent.create_project(BROKEN, command=None)
    assert agent.run_episode({"README.md": "Hello\n"}).startswith("Documentation only")
    agent.write_files({"calc.py": CORRECT})
    assert agent.send_stop() is None


def test_snapshot_stores_no_secret(agent, home):
    agent.create_project(CORRECT)
    token = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0hJ2lM4"
    tests = f"{TESTS}TOKEN = '{token}'\n"
    agent.write_files({".env": "KEY=hunter2", "tests/test_add.py": tests, "draft.py": "x = 1"})
    assert agent.run_episode({"calc.py": BROKEN}) == 0
    assert agent.run_episode({"tests/test_add.py": ""}).startswith("No baseline")
    stored = b"".join(path.read_bytes() for path in home.snapshots.glob("*/*"))
    assert b"x = 1" in stored
    assert b"hunter2" not in stored
    assert token.encode() not in stored
