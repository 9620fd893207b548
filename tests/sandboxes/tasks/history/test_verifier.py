import shutil
import subprocess
from pathlib import Path

import pytest
from testutils import write_file

from skillcull.sandboxes.tasks.history import verifier
from skillcull.sandboxes.tasks.history.verifier import (
    VerifierSpec,
    build_verifier_script,
    parse_probe,
)

# `suite.sh` prints TAP. The test `flaky` fails in every other run.
SUITE = """
. ./library.sh
code=0
check() {
  name=$1; shift
  if "$@"; then echo "ok 1 - $name"; else echo "not ok 1 - $name"; code=1; fi
}
toggle() { rm ../toggle 2>/dev/null || { : > ../toggle; false; }; }
%s
exit $code
"""
FIX = 'check fix [ "$fixed" = 1 ]\ncheck old [ "$broken" != 1 ]\n'
AWK_COMMANDS = [["awk"], *([["busybox", "awk"]] if shutil.which("busybox") else [])]


@pytest.fixture
def run_verifier(tmp_path):
    def run_script(checks, library, mode, probe=None):
        write_file(tmp_path / "workspace/library.sh", library)
        write_file(tmp_path / "staging/files/suite.sh", SUITE % checks)
        write_file(tmp_path / "staging/solution/library.sh", "fixed=1")
        script = build_verifier_script(VerifierSpec("sh suite.sh", 60, mode, probe), (), ())
        return subprocess.run(
            ["sh", "-c", f"staging={tmp_path}/staging\n{script}\nverify_task"],
            cwd=tmp_path / "workspace",
            capture_output=True,
            text=True,
        )

    return run_script


@pytest.mark.parametrize(
    ("checks", "expected_status", "tolerated_count"),
    [
        (FIX, "usable", 0),
        (f"{FIX}check always false\ncheck flaky toggle", "usable", 2),
        ('[ "$fixed" = 1 ] || code=1', "usable", 0),
        ("check old true", "passes-before", 0),
        ("check old true\ncheck always false", "fails-after", 0),
        ("check old true\ncheck flaky toggle", "passes-before", 0),
        ("check one toggle\ncheck two [ -e ../toggle ]", "flaky", 0),
        (f"{FIX}code=2", "fails-after", 0),
        ("missing-test-runner; exit", "broken", 0),
    ],
)
def test_probe_status(run_verifier, checks, expected_status, tolerated_count):
    probe = parse_probe(run_verifier(checks, "", "probe").stdout)
    assert (probe.status, len(probe.tolerated)) == (expected_status, tolerated_count)


@pytest.mark.parametrize("extra_checks", ["", "check always false\ncheck flaky toggle"])
def test_only_a_correct_solution_passes(run_verifier, extra_checks):
    checks = FIX + extra_checks
    probe = parse_probe(run_verifier(checks, "", "probe").stdout)
    libraries = ["fixed=1", "fixed=1 # again", "", "fixed=1 broken=1", "exit 0", "exit 1"]
    passed = [
        library
        for library in libraries
        if run_verifier(checks, library, "grade", probe).returncode == 0
    ]
    assert passed == libraries[:2]


def test_flaky_test_that_the_probe_missed_is_retried(run_verifier, tmp_path):
    probe = parse_probe(run_verifier(FIX, "", "probe").stdout)
    own_test = write_file(tmp_path / "workspace/sub/test_mine.py", "assert False")
    result = run_verifier(f"{FIX}check flaky toggle", "fixed=1", "grade", probe)
    assert (result.returncode, result.stdout.count("not ok")) == (0, 1)
    assert not own_test.exists()


@pytest.mark.parametrize("awk_command", AWK_COMMANDS)
@pytest.mark.parametrize(
    ("passing_output", "failing_output"),
    [
        ("PASSED tests/test_a.py::test_b[x - y]", "FAILED tests/test_a.py::test_b[x - y] - Error"),
        ("tests/test_a.py::test_b PASSED   [ 50%]", "\x1b[31mERROR\x1b[0m tests/test_a.py::test_b"),
        ("test_b (tests.A.test_b) ... ok", "FAIL: test_b (tests.A.test_b) (i=1)"),
        ("--- PASS: TestB (0.00s)\nok  \tp", "    --- FAIL: TestB (0.31s)\nFAIL\tp\t0.3s\nFAIL"),
        ("test a::b ... ok", "test a::b ... FAILED\ntest result: FAILED. 0 passed"),
        ("    ✓ adds é (52ms)", "    12) adds é"),
        ("  ✔ adds (1.25ms)\r", "  ✖ adds (3ms)"),
        ("ok 3 - adds\nok 4 - later # SKIP", "not ok 7 - adds"),
    ],
)
def test_a_test_has_one_id_whether_it_passes_or_fails(awk_command, passing_output, failing_output):
    command = [*awk_command, "-f", Path(verifier.__file__).with_name("results.awk")]
    passing, failing = (
        subprocess.check_output(command, input=f"{output}\n".encode(), env={"LC_ALL": "C"}).split()
        for output in (passing_output, failing_output)
    )
    assert (passing[0], failing) == (b"P", [b"F", *passing[1:]])
