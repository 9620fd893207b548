"""Compare the verify command's result after an episode with its result on the start state."""

import json
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from skillcull.core.config.home import Home
from skillcull.core.config.settings import VerifierSettings
from skillcull.core.models.episode import Outcome, get_utc_now
from skillcull.core.models.ungraded import UngradedError, UngradedReason
from skillcull.core.utils.file_types import is_documentation
from skillcull.core.utils.files import PRIVATE_FILE_MODE, write_atomically
from skillcull.core.utils.hashing import compute_digest
from skillcull.plugin.verification.runner import VerifyCommandResult, run_in_copy, run_in_project
from skillcull.plugin.verification.snapshots import ProjectSnapshot
from skillcull.plugin.verification.storage import RETENTION_SECONDS, get_project_directory
from skillcull.plugin.verification.suite_changes import check_suite_changes


class ChangeGrader:
    def __init__(
        self, home: Home, verifier: VerifierSettings, start: ProjectSnapshot, end: ProjectSnapshot
    ) -> None:
        self._home, self._verifier, self._start, self._end = home, verifier, start, end
        self._directory = get_project_directory(home, start.project)

    def grade_changes(self, paths: Collection[str], stop_ns: int, is_repair: bool) -> Outcome:
        """Return the outcome of changing `paths`, or raise `UngradedError`.

        `is_repair` means that the prompt asked for passing tests.
        """
        modified_tests = check_suite_changes(self._start, self._end, paths, self._verifier.verify)
        # Concurrent runs would compete for ports, databases and build directories.
        with FileLock(self._directory / "run.lock", mode=PRIVATE_FILE_MODE):
            result = run_in_project(self._verifier, self._end.project, stop_ns)
            write_atomically(self._get_result_path(self._end), json.dumps(result).encode())
            if all(map(is_documentation, paths)):
                if self._get_baseline(result).passed == result.passed:
                    raise create_documentation_error(paths)
            elif not result.passed:
                self._check_failure(result, is_repair)
            if result.passed and modified_tests:
                self._check_original_tests(modified_tests)
        status = "passed" if result.passed else f"failed (exit code {result.exit_code})"
        note = f"`{self._verifier.verify}` {status} after the episode's changes"
        return Outcome(
            reward=float(result.passed), source="verified", time=get_utc_now(), note=note
        )

    def _check_failure(self, result: VerifyCommandResult, is_repair: bool) -> None:
        baseline = self._get_baseline(result)
        has_improved = 0 < (result.failure_count or 0) < (baseline.failure_count or 0)
        if not baseline.passed and (has_improved or not is_repair):
            detail = "the command also fails on the files as they were before the episode."
            raise UngradedError(UngradedReason.ALREADY_FAILING, detail)

    def _check_original_tests(self, paths: list[str]) -> None:
        overrides = dict.fromkeys(paths, self._start)
        if not run_in_copy(self._home, self._verifier, self._end, overrides).passed:
            detail = f"the command fails without the changes to {', '.join(paths[:3])}."
            raise UngradedError(UngradedReason.TESTS_CHANGED, detail)

    def _get_baseline(self, result: VerifyCommandResult) -> VerifyCommandResult:
        """Reuse a recent run in the project on identical files, or else run in a copy."""
        cached = self._get_result_path(self._start)
        with suppress(FileNotFoundError):
            if time.time() - cached.stat().st_mtime < RETENTION_SECONDS:
                return VerifyCommandResult(*json.loads(cached.read_bytes()))
        baseline = run_in_copy(self._home, self._verifier, self._start, {})
        if baseline.passed != result.passed:
            # A control run excludes flaky tests and the copy itself as the cause of the difference.
            control = run_in_copy(self._home, self._verifier, self._end, {})
            if control.passed != result.passed:
                detail = "the command's result differs between the project and a copy of it."
                raise UngradedError(UngradedReason.NO_BASELINE, detail)
        return baseline

    def _get_result_path(self, snapshot: ProjectSnapshot) -> Path:
        key = compute_digest(self._verifier.verify, snapshot.compute_fingerprint(), length=32)
        return self._directory / f"{key}.result"


def create_documentation_error(paths: Collection[str]) -> UngradedError:
    return UngradedError(UngradedReason.DOCUMENTATION_ONLY, f"the tests do not cover {min(paths)}.")
