"""Checks on messages, files and tool calls."""

import pytest

from skillcull.sandboxes.agents.transcript import AgentAction, AgentTurn, RunTranscript
from skillcull.sandboxes.cases.checks import FileCheck, RegexCheck, ToolOrderCheck, ToolUseCheck
from skillcull.sandboxes.errors import VerifierError
from skillcull.sandboxes.graders import checks
from skillcull.sandboxes.graders.checks import evaluate_check
from skillcull.sandboxes.graders.run_output import RunOutput
from skillcull.sandboxes.graders.tool_calls import format_trace, list_tool_calls

OUTPUT = RunOutput(
    final_message="one two two",
    initial_files={"old.txt": b"old"},
    final_files={
        "old.txt": b"edited",
        "a/b/[id].tsx": b"page",
        ".env": b"",
        "bom.md": "\ufeff# Café\r\n".encode(),
    },
)
SKILL_PATH = "/home/u/.agents/skills/notes/SKILL.md"
# Each client reads the skill, reads a file, creates one, edits one and runs the tests.
CLIENT_ACTIONS = {
    "claude": [
        ("Skill", {"skill": "notes"}),
        ("Read", {"file_path": "/w/a.py"}),
        ("Write", {"file_path": "/w/b.py", "content": "é"}),
        ("Edit", {"file_path": "/w/a.py"}),
        ("Bash", {"command": "npm test"}),
    ],
    "codex": [
        ("shell", {"command": f"/bin/bash -lc 'cat {SKILL_PATH}'"}),
        ("shell", {"command": """/bin/bash -lc "sed -n '1,200p' /w/a.py" """.strip()}),
        ("apply_patch", {"changes": [{"path": "/w/b.py", "kind": "add"}]}),
        ("apply_patch", {"changes": [{"path": "/w/a.py", "kind": "update"}]}),
        ("shell", {"command": "/bin/bash -lc 'npm test'"}),
    ],
    "gemini": [
        ("activate_skill", {"name": "notes"}),
        ("read_file", {"file_path": "/w/a.py"}),
        ("write_file", {"file_path": "/w/b.py"}),
        ("replace", {"file_path": "/w/a.py"}),
        ("run_shell_command", {"command": "npm test"}),
    ],
    "opencode": [
        ("skill", {"name": "notes"}),
        ("read", {"filePath": "/w/a.py"}),
        ("apply_patch", {"patchText": "*** Begin Patch\n*** Add File: /w/b.py\n+x\n*** End Patch"}),
        ("edit", {"filePath": "/w/a.py"}),
        ("bash", {"command": "npm test"}),
    ],
}


def build_output(actions, reads=()):
    turn = AgentTurn("Done.", [AgentAction(str(i), *action) for i, action in enumerate(actions)])
    transcript, skills = RunTranscript([turn], list(reads)), {"notes": {}}
    calls = list_tool_calls(transcript, skills)
    return RunOutput(tool_calls=calls, trace=format_trace(transcript, skills))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"pattern": "(?i)ONE (?<word>\\p{L}+)"}, True),
        ({"pattern": "three", "must_match": False}, True),
        ({"pattern": "two", "match_count": 2}, True),
        ({"pattern": "two", "match_count": 1}, False),
        ({"pattern": "three", "match_count": 0}, True),
        ({"pattern": "^# Café$", "path": "./bom.md"}, True),
        ({"pattern": "x", "path": "missing", "must_match": False}, False),
        ({"pattern": "page", "glob": "**/*.tsx"}, True),
        ({"pattern": "x", "glob": "*.rs", "must_match": False}, True),
        ({"pattern": "old", "target": "created-paths"}, False),
    ],
)
def test_regex_checks(fields, expected):
    assert evaluate_check(RegexCheck(name="r", **fields), OUTPUT).passed == expected


@pytest.mark.parametrize(
    ("glob", "expected"),
    [
        ("**/old.txt", True),
        ("*.tsx", False),
        ("a/**", True),
        ("a/?/[id].tsx", True),
        ("**/*.{jsx,tsx}", True),
        ("*env", True),
        ("old", False),
    ],
)
def test_file_checks(glob, expected):
    assert evaluate_check(FileCheck(name="f", glob=glob), OUTPUT).passed == expected
    created = FileCheck(name="f", glob=glob, is_created_only=True)
    assert evaluate_check(created, OUTPUT).passed == (expected and "old" not in glob)


@pytest.mark.parametrize("client", CLIENT_ACTIONS)
def test_tool_checks_mean_the_same_for_each_client(client):
    output = build_output(CLIENT_ACTIONS[client], reads=["notes"])
    passing = [
        ToolUseCheck(name="s", tool="Skill", input_pattern='"skill":"notes"', max_count=1),
        ToolUseCheck(name="r", tool="Read", input_pattern='"file_path":"/w/a.py"', max_count=1),
        ToolUseCheck(name="w", tool="Write", input_pattern=r"b\.py", max_count=1),
        ToolUseCheck(name="b", tool="Bash", input_pattern='"command":"npm test"'),
        ToolUseCheck(name="n", tool="WebFetch", min_count=0, max_count=0),
        ToolOrderCheck(name="o", before="Edit", after="Bash", after_input_pattern="test"),
        RegexCheck(name="t", target="trace", pattern=r'"name":\s*"Write",\s*"input":\s*\{'),
    ]
    failing = [
        ToolUseCheck(name="e", tool="Edit", min_count=2),
        ToolUseCheck(name="e", tool="Edit", min_count=0, max_count=0),
        ToolOrderCheck(name="o", before="Edit", after="Write"),
        ToolOrderCheck(name="o", before="Edit", after="WebFetch"),
    ]
    assert [check for check in passing + failing if evaluate_check(check, output).passed] == passing


def test_a_skill_that_is_read_as_a_file_counts_as_a_skill_call():
    actions = [("Bash", {"command": "ls"}), ("Read", {"file_path": SKILL_PATH})]
    calls = build_output(actions, reads=["notes"]).tool_calls
    assert [call.tool for call in calls] == ["Bash", "Skill", "Read"]


@pytest.mark.parametrize(("pattern", "message"), [("(a|aa)+$", "timeout"), ("(", "invalid")])
def test_a_bad_pattern_is_a_fault(monkeypatch, pattern, message):
    monkeypatch.setattr(checks, "REGEX_TIMEOUT_SECONDS", 0.05)
    with pytest.raises(VerifierError, match=message):
        evaluate_check(
            RegexCheck(name="r", pattern=pattern), RunOutput(final_message="a" * 80 + "!")
        )
