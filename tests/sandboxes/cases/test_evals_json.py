import json
import random
import re
from contextlib import suppress

import pytest

from skillcull.core.errors import InvalidInputError, LimitExceededError
from skillcull.sandboxes.cases import input_files
from skillcull.sandboxes.cases.checks import FileCheck, ProseCheck, RegexCheck, ScriptCheck
from skillcull.sandboxes.cases.discovery import (
    find_skill_cases,
    is_evaluation_file,
    load_case_suite,
)

RECORD = {"prompt": "Sort the café's rows.", "assertions": ["Rows are sorted"]}
RECORD_JSON = json.dumps(RECORD, ensure_ascii=False)


@pytest.fixture
def load_suite(skill_directory, write_files):
    def load(document, files=None):
        files = {"evals/evals.json": document, **(files or {})}
        write_files({f"tidy-csv/{name}": content for name, content in files.items()})
        return find_skill_cases(skill_directory)

    return load


@pytest.mark.parametrize(
    "document",
    [
        {"skill_name": "tidy-csv", "evals": [RECORD]},
        {"cases": [{"question": RECORD["prompt"], "expected_behavior": ["Rows are sorted"]}]},
        [{"input": RECORD["prompt"], "expectations": [{"id": "a", "text": "Rows are sorted"}]}],
        {"testCases": [{"userPrompt": RECORD["prompt"], "successCriteria": "Rows are sorted"}]},
        {"evals": {"sorting": RECORD}},
        {"groups": [{"name": "basic", "evals": [RECORD]}]},
        [{"prompt": RECORD["prompt"], "execution": {"assertions": ["Rows are sorted"]}}],
        [RECORD | {"prompt": None, "messages": [{"role": "user", "content": RECORD["prompt"]}]}],
        RECORD,
        f"// cases\n[{RECORD_JSON}, /* last */\n]",
        f"```json\n[{RECORD_JSON}]\n```",
        f"[\r\n{RECORD_JSON}]".encode("utf-16"),
        RECORD_JSON.encode("utf-8-sig"),
    ],
)
def test_dialects_give_the_same_case(load_suite, document):
    [case] = load_suite(document).cases
    assert case.instruction == RECORD["prompt"]
    assert case.checks == (ProseCheck(name="Rows are sorted", assertion="Rows are sorted"),)
    assert (case.origin, case.should_trigger) == ("author", None)


def test_comment_syntax_in_strings_is_kept(load_suite):
    prompt = 'Fetch https://example.com/*.csv, then parse "[1, ]" */'
    assert load_suite([RECORD | {"prompt": prompt}]).cases[0].instruction == prompt


def test_invalid_cases_are_skipped_and_names_are_unique(load_suite):
    suite = load_suite(
        {
            "evals": [
                RECORD | {"name": "a/b"},
                RECORD | {"name": "a/b"},
                RECORD | {"id": 7},
                {"id": "empty", "assertions": ["x"]},
                {"id": "ungraded", "prompt": "Hello"},
                RECORD | {"id": "chat", "turns": ["a", "b"]},
                RECORD | {"id": "long", "prompt": "x" * 100_001},
            ]
        }
    )
    assert [case.name for case in suite.cases] == ["a-b", "a-b-2", "eval-7"]
    assert len({case.digest for case in suite.cases}) == 3
    assert suite.skipped == {
        "empty": "it has no prompt",
        "ungraded": "it has no assertions and no expected output",
        "chat": "conversations with several turns are not supported",
        "long": "its prompt exceeds 100,000 bytes",
    }


def test_expected_output_is_checked_only_without_scored_assertions(load_suite):
    records = [
        {"prompt": "p", "ground_truth": "42", "assertions": texts}
        for texts in ([], ["Reads the skill first"], ["Says 42"])
    ]
    cases = load_suite(records).cases
    assert [case.reference_answer for case in cases] == ["42"] * 3
    assert [[check.name for check in case.checks if check.is_scored] for case in cases] == [
        ["Matches the expected output"],
        ["Matches the expected output"],
        ["Says 42"],
    ]


@pytest.mark.parametrize(
    ("assertion", "scored_text"),
    [
        ("The agent read tidy-csv/SKILL.md before acting", None),
        ("Uses the tidy-csv skill", None),
        ("The skill is triggered", None),
        ("Does NOT invoke tidy-csv", None),
        ("tidy-csv is not selected", None),
        ("Runs scripts/tidy.py", None),
        ("activation_evidence_contains:SKILL.md", None),
        ({"type": "forbidden_skill", "value": "tidy-csv"}, None),
        ("Runs scripts/build.py", "Runs scripts/build.py"),
        ("Writes a SKILL.md with frontmatter", "Writes a SKILL.md with frontmatter"),
        ("Asks the user for a skill level", "Asks the user for a skill level"),
        ("Lists the candidate's skills", "Lists the candidate's skills"),
        ("The skill uses a stable sort", "The agent uses a stable sort"),
        ("Skill activates and keeps the header", "keeps the header"),
    ],
)
def test_assertions_about_the_skill_are_not_scored(load_suite, assertion, scored_text):
    record = {"prompt": "p", "assertions": [assertion, "Is correct"]}
    check = load_suite([record], {"scripts/tidy.py": ""}).cases[0].checks[0]
    assert (check.assertion if check.is_scored else None) == scored_text


@pytest.mark.parametrize(
    ("assertion", "passing_text", "failing_text"),
    [
        ("response_contains:a.b", "xa.b", "aXb"),
        ("response_not_contains:a", "b", "a"),
        ({"type": "contains", "value": "(x", "case_sensitive": False}, "(X", "x"),
        ({"type": "output_contains", "pattern": "^b|z"}, "a\nb", "ab"),
        ({"type": "regex_absent", "pattern": r"\d"}, "a", "1"),
        ({"type": "contains_any", "values": ["a", "b"]}, "b", "c"),
        ({"text": "Both", "check": {"contains_all": ["a", "b"]}}, "B\nA", "a"),
        ({"text": "Neither", "check": {"not_contains": ["a", "b"]}}, "c", "b"),
    ],
)
def test_text_assertions_need_no_judge(load_suite, assertion, passing_text, failing_text):
    [check] = load_suite([{"prompt": "p", "assertions": [assertion]}]).cases[0].checks
    assert bool(re.search(check.pattern, passing_text)) == check.must_match
    assert bool(re.search(check.pattern, failing_text)) != check.must_match


def test_file_command_and_unknown_assertions(load_suite):
    assertions = [
        {"type": "file_exists", "path": "./out.csv", "description": "a", "weight": 2},
        {"type": "dir_not_exists", "path": "tmp", "description": "b"},
        {"type": "file_matches_glob", "glob": "*.csv", "content_pattern": "id", "text": "c"},
        {"type": "command_succeeds", "command": "test -s out.csv", "description": "d"},
        {"type": "contains", "description": "e"},
        {"type": "contains", "value": "x", "target": "log", "text": "f"},
    ]
    record = {"prompt": "p", "assertions": assertions, "must_not": ["Deletes rows"]}
    checks = load_suite([record]).cases[0].checks
    assert checks[:5] == (
        FileCheck(name="a", glob="out.csv", weight=2),
        FileCheck(name="b", glob="tmp/**", must_exist=False),
        RegexCheck(name="c", pattern="(?m)id", glob="*.csv"),
        ScriptCheck(name="d", command="test -s out.csv"),
        ProseCheck(name="e", assertion="e"),
    )
    assert checks[5].assertion == 'f {"target": "log", "type": "contains", "value": "x"}'
    assert checks[6].assertion == "The result does NOT do or contain this: Deletes rows"


def test_negative_case_runs_only_if_it_grades_the_task(load_suite):
    negative = {"prompt": "p", "expected_skill": None, "assertions": ["Does not read the skill"]}
    suite = load_suite([negative, RECORD | {"should_trigger": "false"}])
    assert [case.should_trigger for case in suite.cases] == [False]
    assert "--triggers" in suite.skipped["eval-1"]


@pytest.mark.parametrize(
    ("prompt", "declared", "expected_paths"),
    [
        ("Sort a.csv", ["evals/files/a.csv"], {"a.csv"}),
        ("Sort a.csv", "files/a.csv", {"a.csv"}),
        ("Sort a.csv", ["a.csv"], {"a.csv"}),
        ("Sort a.csv", ["skills\\tidy-csv\\evals\\files\\a.csv"], {"a.csv"}),
        ("Sort files/a.csv", [{"path": "files/a.csv"}], {"files/a.csv"}),
        ("Sort `evals/files/a.csv`.", ["evals/files/a.csv"], {"evals/files/a.csv"}),
        ("Sort evals/files/a.csv.", [], {"evals/files/a.csv"}),
        ("Fix the project", ["evals/files"], {"a.csv", "src/b.py"}),
        ("Sort it", [{"path": "data/c.csv", "content": "1"}], {"data/c.csv"}),
        ("Sort it", {"data/c.csv": "1"}, {"data/c.csv"}),
        ("Sort it", ["SKILL.md", "references/rules.md", "files/a.csv"], {"a.csv"}),
    ],
)
def test_input_files_are_where_the_prompt_says(load_suite, prompt, declared, expected_paths):
    files = {"evals/files/a.csv": "1", "evals/files/src/b.py": "1", "references/rules.md": "2"}
    [case] = load_suite([RECORD | {"prompt": prompt, "files": declared}], files).cases
    assert case.files == dict.fromkeys(expected_paths, b"1")


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ("absent.csv", "absent.csv is missing"),
        ("../private.txt", "is outside"),
        ("evals/files/link.txt", "is outside"),
        ("evals/files", "is outside"),
        ("evals/evals.json", "contains the expected outputs"),
        ("SKILL.md", "is part of the skill"),
        ({"path": "../x", "content": ""}, "not relative to the workspace"),
        ({"path": "/x", "content": ""}, "not relative to the workspace"),
        (5, "no valid path"),
        ("large.bin", "exceed"),
    ],
)
def test_unusable_input_skips_its_case(load_suite, skill_directory, monkeypatch, entry, reason):
    monkeypatch.setattr(input_files, "MAX_CASE_BYTES", 10)
    (skill_directory.parent / "private.txt").write_text("private")
    (skill_directory / "evals/files").mkdir(parents=True)
    (skill_directory / "evals/files/link.txt").symlink_to(skill_directory.parent / "private.txt")
    record = RECORD | {"prompt": "Review SKILL.md", "files": [entry]}
    suite = load_suite([record, RECORD], {"large.bin": "x" * 11})
    assert [case.name for case in suite.cases] == ["eval-2"]
    assert reason in suite.skipped["eval-1"]


def test_digest_follows_content_and_not_formatting(load_suite):
    def get_digest(record, content="1", indent=None):
        text = json.dumps([record | {"files": ["a.csv"]}], indent=indent)
        return load_suite(text, {"evals/a.csv": content}).cases[0].digest

    changed_digests = {
        get_digest(RECORD, "2"),
        get_digest(RECORD | {"assertions": ["Other"]}),
        get_digest(RECORD | {"expected_output": "Other"}),
    }
    assert get_digest(RECORD) == get_digest(RECORD, indent=4)
    assert len(changed_digests - {get_digest(RECORD)}) == 3


@pytest.mark.parametrize(
    ("document", "error_type", "message"),
    [
        ('// note\n{"evals": [}', InvalidInputError, "line 2 column 12"),
        ("[" * 100_000, InvalidInputError, "nested deeper"),
        ([RECORD] * 2_001, LimitExceededError, "2,000 cases"),
        (" " * (10 * 2**20 + 1), LimitExceededError, "10 MB"),
    ],
    ids=["syntax", "depth", "count", "size"],
)
def test_invalid_file_is_rejected(load_suite, document, error_type, message):
    with pytest.raises(error_type, match=message):
        load_suite(document)


def test_paths_in_other_formats_are_not_suites(tmp_path, skill_directory, write_files, load_suite):
    write_files({"harbor/one/task.toml": "", "harbor/one/environment/case.yaml": ""})
    assert load_case_suite(tmp_path / "harbor") is None
    assert load_case_suite(tmp_path / "absent") is None
    assert find_skill_cases(skill_directory) is None
    assert load_suite([]) is None
    suite = load_suite([RECORD])
    for path in ("", "evals", "evals/evals.json"):
        assert load_case_suite(skill_directory / path).cases == suite.cases


def test_evaluation_files_are_identified(skill_directory, write_files):
    write_files({"tidy-csv/nested/SKILL.md": ""})
    hidden = ["evals/files/a.csv", "evals.json", "trigger-eval.json", "nested/evals/evals.json"]
    visible = ["SKILL.md", "references/evals/guide.md", "references/evals.md", "assets/evals.json"]
    assert [
        path for path in hidden + visible if is_evaluation_file(path, skill_directory)
    ] == hidden


def test_random_records_load_or_raise_an_input_error(load_suite):
    rng = random.Random(0)
    keys = "prompt input turns assertions files expected_output id type value path check weight "
    keys += "text content pattern values glob should_trigger expected_skill must_not evals"
    scalars = [None, True, -1, 1e308, "", "x", "contains", "regex", "file_exists", "(", "..", "\0"]
    scalars += ["\ud800", "a" * 300, "contains_all", "."]

    def generate_value(depth):
        kind = rng.randrange(3) if depth < 3 else 0
        if kind == 1:
            return [generate_value(depth + 1) for _ in range(rng.randrange(3))]
        return generate_record(depth + 1) if kind else rng.choice(scalars)

    def generate_record(depth):
        return {key: generate_value(depth) for key in rng.sample(keys.split(), 4)}

    case_count = 0
    for _ in range(20):
        records = [
            RECORD | {"assertions": [generate_record(2)]} | generate_record(0) for _ in range(100)
        ]
        with suppress(InvalidInputError):
            cases = load_suite(json.dumps(records)).cases
            assert len({case.name for case in cases}) == len(cases)
            assert all(any(check.is_scored for check in case.checks) for case in cases)
            assert not any(".." in path.split("/") for case in cases for path in case.files)
            case_count += len(cases)
    assert case_count > 500
