import pytest

from skillcull.plugin.transcripts.summaries import parse_test_summary

PASSING = [
    "===== 12 passed, 1 skipped, 2 xfailed, 3 warnings in 61.20s (0:01:01) =====",
    "\x1b[32m\x1b[1m3 passed\x1b[0m\x1b[32m in 0.10s\x1b[0m\r",
    "1 failed in 0.1s\n1 passed in 0.1s",
    "Ran 3 tests in 0.001s\n\nOK (skipped=1, expected failures=1)",
    "Test Suites: 1 passed, 1 total\nTests:       4 passed, 4 total",
    " Test Files  2 passed (2)\n      Tests  9 passed (9)",
    "  4 passing (12ms)\n  1 pending",
    "# tests 3\n# pass 3\n# fail 0",
    " 3 pass\n 0 fail",
    "5 examples, 0 failures",
    "[INFO] Tests run: 4, Failures: 0, Errors: 0, Skipped: 0",
    "test result: ok. 4 passed; 0 failed; 0 ignored\n\ntest result: ok. 0 passed; 0 failed",
    "ok  \texample.com/a\t0.01s\nok  \texample.com/b\t(cached)",
    "Passed!  - Failed:     0, Passed:     5, Skipped:     0, Total:     5",
]
FAILING = [
    "1 failed, 11 passed in 0.52s",
    "=== 2 errors in 0.31s ===",
    "Ran 3 tests in 0.001s\n\nFAILED (failures=1)",
    "Test Suites: 1 failed, 1 passed, 2 total\nTests:       4 passed, 4 total",
    "      Tests  1 failed | 8 passed (9)",
    "  4 passing (12ms)\n  2 failing",
    "# pass 2\n# fail 1",
    "5 runs, 9 assertions, 0 failures, 1 errors, 0 skips",
    "[ERROR] Tests run: 4, Failures: 0, Errors: 1, Skipped: 0",
    "test result: FAILED. 3 passed; 1 failed\ntest result: ok. 2 passed; 0 failed",
    "FAIL\texample.com/a [build failed]\nok  \texample.com/b\t0.01s",
]
WITHOUT_TESTS = [
    "no tests ran in 0.01s",
    "3 skipped in 0.01s",
    "Ran 0 tests in 0.000s\n\nOK",
    "test result: ok. 0 passed; 0 failed; 0 ignored",
    "ok  \texample.com/a\t0.01s [no tests to run]",
    "Found 2 errors in 1 file",
    "1 error",
    "I think 3 passed",
]


@pytest.mark.parametrize("output", PASSING + FAILING)
def test_summary_reports_pass_or_failure(output):
    assert parse_test_summary(f"Starting\n{output}\nDone\n").passed is (output in PASSING)


@pytest.mark.parametrize("output", WITHOUT_TESTS)
def test_output_without_executed_tests_has_no_summary(output):
    assert parse_test_summary(output) is None
