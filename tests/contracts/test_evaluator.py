import json

import pytest
import testutils
from hypothesis import given
from hypothesis import strategies as st

from skillcull.contracts.probes.tools import validate_arguments
from skillcull.contracts.version_ranges import check_range_containment, is_version_in_range


@pytest.mark.parametrize(
    ("contract", "status", "reason"),
    [
        ("os: [linux, macos]", "holds", "linux"),
        ("os: Darwin", "fails", "needs macos"),
        ("bins: {git: '>=2.30'}", "holds", "2.40.1"),
        ("bins:\n  git: >2.50", "fails", "is 2.40.1"),
        ("bins: {git: *, no-such-tool: *}", "fails", "no-such-tool is not on the PATH"),
        ("env: [HOME]", "holds", "HOME"),
        ("env: HOME, DATABASE_URL", "fails", "DATABASE_URL is not set"),
        ("files: [src/**/*.py, '*.{toml,cfg}']", "holds", "src/**/*.py"),
        ("files:\n- **/*.tf", "fails", "no **/*.tf"),
        ("python: {Flask: '>=3'}", "holds", "3.1.0"),
        ("python: {pydantic: '>=2'}", "fails", "<2"),
        ("python: {rich: '>=14'}", "unknown", "install or lock"),
        ("python: [django]", "fails", "does not depend on django"),
        ("npm: {react: ^18}", "fails", "19.0.1"),
        ("npm: {'@scope/ui': 2.x}", "holds", "^2.1.0"),
        ("permissions: [write]", "fails", "lacks the write"),
        ("permissions: [network]", "unknown", "network"),
        ("resources: {database: [migrated, seeded]}", "fails", "is empty"),
        ("resources: {queue: up}", "unknown", "queue"),
        ("task_types: [Migrations]", "holds", "migrations"),
        ("error_codes: [TS2345]", "holds", "TS2345"),
        ("error_codes: [TS2322]", "fails", "names TS2345"),
        ("error_codes: [ECONNRESET, 404]", "unknown", "ECONNRESET"),
        ("mcp: [{server: github, tool: create_issue}]", "unknown", "skillcull tools"),
        ("any_of: [{os: windows}, {bins: [git]}]", "holds", "git"),
        ("any_of: [{os: windows}, {permissions: network}]", "unknown", "network"),
        ("any_of: [{os: windows}, {env: NOPE}]", "fails", "NOPE"),
        ("none_of: [{files: pyproject.toml}]", "fails", "where the project has pyproject.toml"),
        ("none_of: [{os: windows}]", "holds", "nothing"),
        ("none_of: [{permissions: network}]", "unknown", "network"),
    ],
)
def test_each_requirement_kind(
    evaluate_contract, create_program, project, contract, status, reason
):
    create_program("git", "2.40.1")
    for path, content in {
        "pyproject.toml": '[project]\ndependencies = ["flask", "pydantic>=1.9,<2", "rich>=13"]',
        ".venv/lib/python3.11/site-packages/flask-3.1.0.dist-info/METADATA": "",
        "src/app/main.py": "",
        "web/package.json": '{"dependencies": {"react": "*", "@scope/ui": "^2.1.0"}}',
        "web/node_modules/react/package.json": '{"version": "19.0.1"}',
        "web/node_modules/other/main.tf": "",
    }.items():
        testutils.write_file(project / path, content)
    overrides = {"permissions": {"write": False}, "resources": {"database": "empty"}}
    result = evaluate_contract(contract, "Fix error TS2345", task_type="migrations", **overrides)
    assert (result.status, reason in result.reason) == (status, True), result


@pytest.mark.parametrize(
    ("header", "status"),
    [
        ('metadata: {"openclaw": {"os": ["darwin"]}}', "fails"),
        ("metadata:\n  clawdbot:\n    requires:\n      bins: [no-such-tool]", "fails"),
        ('metadata: \'{"openclaw": {"requires": {"anyBins": ["nope", "sh"]}}}\'', "holds"),
        ("metadata: {openclaw: {requires: {env: [NOPE]}}}", "fails"),
        ("metadata: {openclaw: {requires: {config: [browser.on]}}}", "unknown"),
        ("platforms: [macos, windows]", "fails"),
        ("platforms: [ios, windows]", None),
        ("required_environment_variables:\n  - name: NOPE", "unknown"),
        ("metadata: {hermes: {requires_tools: [web_search]}}", "unknown"),
        ("paths: '*.py, *.go'", "holds"),
        ("paths: ['**/*.rs']", "fails"),
    ],
)
def test_declarations_for_other_tools_are_evaluated(evaluate_contract, project, header, status):
    testutils.write_file(project / "src/main.go", "")
    result = evaluate_contract(header=header + "\n")
    assert (result and result.status) == status


def test_codex_dependencies_are_evaluated(evaluate_contract, skills):
    tools = "dependencies:\n  tools:\n    - {type: mcp, value: github}\n"
    testutils.write_file(skills / "s/agents/openai.yaml", tools)
    assert "github" in evaluate_contract().reason


def test_override_replaces_contract_and_declarations(evaluate_contract, home):
    testutils.write_file(home.contracts / "s.yaml", "os: linux")
    assert evaluate_contract("os: windows", header="platforms: [macos]\n").status == "holds"


def test_program_is_not_run_unless_allowlisted(evaluate_contract, create_program, home):
    run_marker = create_program("mytool", "1.0")
    assert evaluate_contract("bins: {mytool: '>=2'}").status == "unknown"
    assert not run_marker.exists()
    testutils.write_file(home.settings, '[contracts]\nprograms = ["mytool"]')
    assert evaluate_contract("bins: {mytool: '>=2'}").status == "fails"


@pytest.mark.parametrize("location", ["project", "skill", "link"])
def test_program_inside_project_or_skill_is_never_run(
    evaluate_contract, create_program, project, skills, tmp_path, monkeypatch, location
):
    run_marker = create_program(
        "git", "9.9", skills / "s/bin" if location == "skill" else project / "bin"
    )
    if location == "link":
        (tmp_path / "links").mkdir()
        (tmp_path / "links/git").symlink_to(project / "bin/git")
        monkeypatch.setenv("PATH", str(tmp_path / "links"))
    assert evaluate_contract("bins: {git: '>=2'}").status == "unknown"
    assert not run_marker.exists()


@pytest.mark.parametrize(
    ("contract", "expected"),
    [
        ("os: linux\nbin: {git: '*'}", "line 2: bin: unknown key; did you mean bins?"),
        ("os:\n  - linux\n  - beos", "line 3: os.1: Input should be"),
        ("bins:\n  jq: '*'\n  git: newest", "line 3: bins.git: 'newest' is not a version range"),
        ("bins: [./evil.sh]", "line 1: bins: must be a program's name"),
        ("env: [TOKEN=hunter2]", "line 1: env.0: must be a variable's name"),
        ("files: [../secret]", "line 1: files.0: must be a pattern inside"),
        ("os: windows\nos: linux", "line 2: os: is given twice"),
        ("any_of:\n  - mcp:\n      - tool: t", "line 3: any_of.0.mcp.0: lacks server"),
        ("os: [windows\nenv: []", "line 2: not valid YAML"),
        ("any_of: &a [{any_of: *a}]", "contains itself"),
        ("just words", "line 1: expected keys"),
        pytest.param("os: " + "[" * 99 + "]" * 99, "nested deeper", id="deep"),
    ],
)
def test_invalid_contract_is_unknown_and_reports_its_location(
    evaluate_contract, skills, contract, expected
):
    status, reason = evaluate_contract(contract)
    assert status == "unknown"
    assert str(skills / "s/contract.yaml") in reason
    assert expected in reason
    assert "hunter2" not in reason


@pytest.mark.parametrize(
    ("version_range", "inside", "outside"),
    [
        ("3.10", "3.10.4", "3.1"),
        ("^0.2.3", "0.2.9", "0.3"),
        ("~1.2", "1.2.9", "1.3"),
        ("~=1.2", "1.9", "2"),
        (">= 1.2 <2 || 3.x", "3.4", "2.0"),
        ("1.2 - 1.4", "1.3", "1.5"),
        ("v18+", "20.1.0-rc1", "17"),
        (">=1,!=1.5.*", "1.6", "1.5.2"),
    ],
)
def test_version_ranges(version_range, inside, outside):
    assert (
        is_version_in_range(version_range, inside),
        is_version_in_range(version_range, outside),
    ) == (
        True,
        False,
    )


versions = st.lists(st.integers(0, 3).map(str), min_size=1, max_size=3).map(".".join)
ranges = st.builds(
    str.__add__, st.sampled_from([">=", ">", "<", "<=", "^", "~", "==", ""]), versions
)


@given(ranges, ranges, st.lists(versions, min_size=20))
def test_range_containment_agrees_with_each_version(required, declared, samples):
    containment = check_range_containment(required, declared)
    results = {
        is_version_in_range(required, version)
        for version in samples
        if is_version_in_range(declared, version)
    }
    assert containment is None or results <= {containment}


SCHEMA = {
    "properties": {"title": {"type": "string"}, "n": {"type": "integer"}},
    "required": ["title"],
}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"title": "x", "n": 1}, []),
        (["title", "n"], []),
        ({"title": "x", "count": 1}, ["it takes no argument 'count'"]),
        (["n"], ["'title' is a required property"]),
        ({"title": "x", "n": "1"}, ["n: '1' is not of type 'integer'"]),
    ],
)
def test_validate_arguments(arguments, expected):
    assert validate_arguments(SCHEMA, arguments) == expected


def test_external_schema_reference_is_never_resolved(tmp_path):
    other = testutils.write_file(tmp_path / "other.json", json.dumps(SCHEMA))
    assert validate_arguments({"$ref": other.as_uri()}, {}) is None
