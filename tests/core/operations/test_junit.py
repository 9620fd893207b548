import subprocess
import sys

import pytest
import testutils
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skillcull.core.errors import SkillcullError
from skillcull.core.operations.junit import read_junit_reward

PASSED = '<testcase name="a"/>'
FAILED = '<testcase name="b"><failure/></testcase>'
SKIPPED = '<testcase name="c"><skipped/></testcase>'


def format_suite(cases, attributes=""):
    return f"<testsuite {attributes}>{cases}</testsuite>"


def read_reward(*patterns):
    try:
        return read_junit_reward([str(pattern) for pattern in patterns])[0]
    except SkillcullError:
        return None


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("def test_a(): pass", 1),
        ("def test_a(): raise KeyboardInterrupt", None),
        ("def test_a(): pass\ndef test_b(): raise KeyboardInterrupt", None),
        ("import absent_module", 0),
        ("", None),
    ],
)
def test_real_pytest_report(project, source, expected):
    testutils.write_file(project / "test_a.py", source)
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "--junitxml=r.xml"]
    subprocess.run(command, capture_output=True)
    assert (project / "r.xml").exists()
    assert read_reward("r.xml") == expected


@pytest.mark.parametrize(
    ("suites", "expected"),
    [
        pytest.param(format_suite(PASSED, 'tests="0"'), None, id="jest todo"),
        pytest.param(format_suite(PASSED + SKIPPED, 'tests="1" skipped="1"'), None, id="and skip"),
        pytest.param(format_suite(PASSED * 2, 'tests="1"'), 1, id="jest todo and pass"),
        pytest.param(format_suite(PASSED) + format_suite("", 'errors="1"'), 0, id="suite error"),
        pytest.param(format_suite(format_suite(PASSED), 'tests="1" errors="1"'), 0, id="nested"),
        pytest.param(PASSED + SKIPPED, 1, id="node:test"),
        pytest.param(format_suite('<testcase name="a" status="notrun"/>'), None, id="googletest"),
        pytest.param(
            format_suite(
                '<testcase name="a"><flakyFailure/><flakyFailure/></testcase>', 'failures="2"'
            ),
            1,
            id="surefire flaky",
        ),
        pytest.param(
            format_suite('<testcase name="a"><failure/><rerunFailure/></testcase>'),
            0,
            id="surefire rerun",
        ),
    ],
)
def test_report_format(project, suites, expected):
    path = testutils.write_file(project / "r.xml", f"<testsuites>{suites}</testsuites>")
    assert read_reward(path) == expected


def test_directories_and_globs(project):
    testutils.write_file(project / "a/surefire/TEST-A.xml", format_suite(PASSED))
    testutils.write_file(project / "a/surefire/testng-results.xml", "<testng-results/>")
    testutils.write_file(project / "a/surefire/A.txt", "Tests run: 1")
    testutils.write_file(project / "b/surefire/TEST-B.xml", format_suite(FAILED))
    assert read_reward("a") == read_reward(*(project / "a/surefire").iterdir()) == 1
    assert read_reward("**/TEST-*.xml") == read_reward("*/surefire") == read_reward("b", "a") == 0
    assert read_reward("a", "absent/*.xml") is None
    assert read_junit_reward(["a", ".", "b"])[1] == "2 reports: 1 of 2 tests failed"
    testutils.write_file(project / "a/failsafe-summary.xml", '<failsafe-summary result="255"/>')
    assert read_reward("a") == 0
    testutils.write_file(project / "a/surefire/TEST-C.xml", "<testsuite><testcase")
    assert read_reward("a") is None


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(st.sampled_from([PASSED, FAILED, SKIPPED])), min_size=1, max_size=4))
def test_reward_does_not_depend_on_the_split_into_files(project, suites):
    paths = [
        testutils.write_file(project / f"{index}.xml", format_suite("".join(cases)))
        for index, cases in enumerate(suites)
    ]
    cases = {case for suite in suites for case in suite}
    assert read_reward(*paths) == (0 if FAILED in cases else 1 if PASSED in cases else None)
