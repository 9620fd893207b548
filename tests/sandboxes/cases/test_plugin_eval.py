import pytest
import regex

from skillcull.core.errors import InvalidInputError
from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.cases.checks import FileCheck, ProseCheck
from skillcull.sandboxes.cases.discovery import find_skill_cases, load_case_suite
from skillcull.sandboxes.cases.patterns import convert_javascript_pattern
from skillcull.sandboxes.cases.trigger_sets import find_trigger_queries
from skillcull.sandboxes.runners.local import LocalRunner, find_local_sandbox_error

LLM_GRADER = "---\ntype: llm\nweight: 1\n---\n\nThe rows are sorted.\n"
ORDER_GRADER = "---\ntype: tool_order\nbefore: Read\nafter: {tool: Edit, input_match: x}\n---\n"
CASE_YAML = r"""
schema_version: "1.1"
name: sort-rows
context: {scaffold_script: setup.sh, add_dirs: [resources]}
execution: {prompt: Overridden, timeout_seconds: 50}
graders:
  - {type: tool_used, name: fired, tool: Skill, input_match: '"skill":\s*"(?:\w+:)?tidy-csv"'}
  - {type: file_exists, name: created, path: "**/out.csv"}
  - {type: file_exists, name: kept, path: in.csv, exists: false}
  - {type: regex, name: rows, target: {source: file, path: out.csv}, pattern: '^\d$', flags: m,
     match: "count:2", weight: 2}
"""


def build_skill_grader(name, extra_fields=""):
    return f"---\ntype: tool_used\ntool: Skill\ninput_match: {name}\n{extra_fields}---\n"


def test_prose_layout(skill_directory, write_files):
    files = {
        "prompt.md": "---\nmax_turns: 10\nallowed_tools: [Read, Skill]\n---\n\nSort it.\n",
        "graders/a.md": LLM_GRADER,
        "graders/b.md": "---\ntype: regex\nmatch: not_contains\nflags: i\ntarget: files\n---\ntmp$",
        "graders/c.md": ORDER_GRADER,
        "graders/d.md": "---\ntype: file_exists\npath: '*.csv'\narm: with-only\n---\n",
        "graders/e.md": build_skill_grader("tidy", "min: 0\nmax: 0\narm: both\n"),
        "graders/README.md": "Notes",
    }
    write_files({f"tidy-csv/evals/group/sort/{name}": text for name, text in files.items()})
    [case] = find_skill_cases(skill_directory).cases
    assert (case.name, case.instruction, case.agent_timeout_seconds) == ("sort", "Sort it.", 300)
    prose, search, order, file, skill = case.checks
    assert prose == ProseCheck(name="a", assertion="The rows are sorted.", target="message")
    assert (search.target, search.must_match) == ("created-paths", False)
    assert regex.search(search.pattern, "a.TMP")
    assert (order.before, order.after, order.before_input_pattern) == ("Read", "Edit", None)
    assert file == FileCheck(name="d", glob="*.csv", is_created_only=True, is_scored=False)
    assert (skill.is_scored, skill.max_count, case.should_trigger) == (True, 0, False)
    for path in ("evals", "evals/group/sort", "evals/group/sort/prompt.md"):
        assert load_case_suite(skill_directory / path).cases == [case]


def test_scaffold_runs_in_the_sandbox_and_leaves_only_its_output(skill_directory, write_files):
    files = {
        "sort/case.yaml": CASE_YAML,
        "sort/prompt.md": "Sort in.csv.",
        "sort/setup.sh": 'cp "$(dirname "$0")/../shared/rows.csv" in.csv\n',
        "sort/resources/notes.txt": "notes",
        "shared/rows.csv": "2\n1\n",
        "other/case.yaml": "",
    }
    write_files({f"tidy-csv/evals/{name}": text for name, text in files.items()})
    [case] = find_skill_cases(skill_directory).cases
    assert (case.name, case.instruction, case.should_trigger) == ("sort-rows", "Sort in.csv.", True)
    assert not any("case.yaml" in path for path in case.setup.files)
    assert not list(skill_directory.rglob("in.csv"))

    agent = create_agent(command='find . "$TMPDIR" -type f | sort; sort in.csv > out.csv')
    if error := find_local_sandbox_error(agent):
        pytest.skip(error)
    with LocalRunner(network=False) as runner:
        result = runner.run_task(case, agent, Arm())
    assert result.reward == 1, result
    assert [check.passed for check in result.checks] == [False, True, True, True]
    assert "./resources/notes.txt" in result.output
    assert "rows.csv" not in result.output


@pytest.mark.parametrize(
    ("definition", "reason"),
    [
        ("graders: [{type: baseline, name: a}]", "`baseline` are not supported"),
        ("graders: [{type: regex, name: a, pattern: x, target: mock_calls}]", "`mock_calls`"),
        ("graders: [{type: regex, name: a, pattern: '('}]", "pattern is invalid"),
        ("graders: [{type: tool_used, name: a, tool: mcp__a__b}]", "MCP tool mcp__a__b"),
        ("graders: [{type: llm, name: a, criteria: x, weight: 0}]", "weight"),
        ("graders: [{type: other, name: a}]", "other"),
        ("context: {history_file: a.jsonl}", "history_file"),
        ("context: {add_dirs: [..]}", "is outside"),
        ("context: {add_dirs: [graders]}", "definition"),
        ("context: {scaffold_script: ../../SKILL.md}", "is outside"),
        ("context: {scaffold_script: absent.sh}", "is missing"),
        ("schema_version: '2.0'", "schema_version"),
        ("graders: [", "not valid YAML"),
        ("- a list", "dictionary"),
    ],
)
def test_unsupported_case_is_skipped(skill_directory, write_files, definition, reason):
    files = {"case.yaml": definition, "prompt.md": "Sort it.", "graders/a.md": LLM_GRADER}
    write_files({f"tidy-csv/evals/sort/{name}": text for name, text in files.items()})
    suite = find_skill_cases(skill_directory)
    assert not suite.cases
    assert reason in suite.skipped["sort"]


def test_plugin_suite_omits_the_cases_of_its_other_skills(tmp_path, write_files):
    manifest = {"name": "data", "experimental": {"evals": "quality/cases"}}
    files = {".claude-plugin/plugin.json": manifest}
    files |= {f"skills/{name}/SKILL.md": "Body" for name in ("tidy", "tidy-more")}
    for name in ("general", "own", "routing", "sibling", "tidy-more-basic"):
        files[f"quality/cases/{name}/prompt.md"] = name
        if name != "routing":
            files[f"quality/cases/{name}/graders/a.md"] = LLM_GRADER
    for name, skill in {"own": "data:tidy", "routing": "tidy", "sibling": "tidy-more"}.items():
        files[f"quality/cases/{name}/graders/b.md"] = build_skill_grader(skill)
    write_files(files)
    suite = find_skill_cases(tmp_path / "skills/tidy")
    assert [case.name for case in suite.cases] == ["general", "own"]
    assert list(suite.skipped) == ["routing"]
    queries = find_trigger_queries(tmp_path / "skills/tidy")
    assert [(q.text, q.should_trigger) for q in queries] == [("own", True), ("routing", True)]


# Each expected value is that of `text.match(new RegExp(source, flags))?.[0]` in JavaScript.
@pytest.mark.parametrize(
    ("source", "flags", "text", "expected"),
    [
        ("a$", "", "a\n", None),
        ("^b$", "m", "a\r\nb\r\n", "b"),
        ("a.b", "", "a\rb", None),
        ("a.b", "s", "a\nb", "a\nb"),
        (r"\w+\b", "", "café", "caf"),
        (r"\d", "", "٣", None),
        (r"\s", "", "\xa0", "\xa0"),
        ("é", "i", "É", "É"),
        ("ß", "i", "ss", None),
        ("a[^]b|[]", "", "a\nb", "a\nb"),
        (r"[\w-.]+", "", "a-.b", "a-.b"),
        (r"[^\W_]+", "", "_a1_", "a1"),
        ("[[a&&b]+", "", "[&", "[&"),
        (r"(?<q>['x])a\k<q>", "", "'a'", "'a'"),
        (r"(b)?a\1", "", "a", "a"),
        (r"\A\/\Z", "", "A/Z", "A/Z"),
        ("a{,2}b{e}", "", "a{,2}b{e}", "a{,2}b{e}"),
        (r"\p{Lu}\u{e9}", "u", "Éé", "Éé"),
        (r"\ud83d\ude00\x41\cJ", "", "😀A\n", "😀A\n"),
        ("(?<=a+)b", "g", "aab", "b"),
        ("b", "y", "ab", None),
    ],
)
def test_javascript_patterns_keep_their_meaning(source, flags, text, expected):
    match = regex.search(convert_javascript_pattern(source, flags), text)
    assert (match and match[0]) == expected


@pytest.mark.parametrize(
    ("source", "flags"),
    [("a", "x"), ("[", ""), ("[a--b]", "v"), (r"\u{110000}", "u"), ("((a{999}){999}){999}", "")],
)
def test_invalid_or_oversized_patterns_are_rejected(source, flags):
    with pytest.raises(InvalidInputError, match=r"pattern|flags"):
        convert_javascript_pattern(source, flags)
