"""Convert JUnit XML reports to a reward."""

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from skillcull.core.errors import (
    InvalidInputError,
    LimitExceededError,
    NotFoundError,
)
from skillcull.core.utils.text import format_count

MAX_FILE_COUNT = 50_000
MAX_FILE_BYTES = 2**30

_SUITE_TAGS = ("testsuite", "testsuites")
_FAILSAFE_SUMMARY_TAG = "failsafe-summary"
_FAILURE_TAGS = {"failure", "error"}
_FLAKY_TAGS = {"flakyFailure", "flakyError"}
_NOT_RUN_STATUSES = {"skipped", "notrun", "disabled", "pending", "todo", "ignored", "suppressed"}


@dataclass
class _Totals:
    passed_count: int = 0
    failed_count: int = 0
    suite_error_count: int = 0
    """Failures that no test case accounts for, such as an import error."""
    incomplete_report: Path | None = None


def read_junit_reward(patterns: Sequence[str]) -> tuple[float, str]:
    """Return the reward and a note. The reward is 0 if anything failed, else 1.

    Each of `patterns` is a file, a directory or a glob.

    Raises:
        NotFoundError: A pattern matches no report.
        InvalidInputError: A report is malformed or too large; or nothing failed, but no test ran or
            a run was interrupted.
    """
    totals = _Totals()
    reports: dict[Path, Path] = {}
    has_xml = any(pattern.lower().endswith(".xml") for pattern in patterns)
    for pattern in patterns:
        # A shell's expansion of surefire-reports/* includes plain text summaries and dumps.
        if has_xml and pattern.endswith((".txt", ".dump", ".dumpstream")):
            continue
        for path in _find_reports(pattern):
            reports.setdefault(path.resolve(), path)
    for path in reports.values():
        _add_report(totals, path)
    first = next(iter(reports.values()))
    source = first.name if len(reports) == 1 else format_count(len(reports), "report")
    test_count = totals.passed_count + totals.failed_count
    note = f"{source}: {totals.failed_count} of {format_count(test_count, 'test')} failed"
    if totals.suite_error_count:
        note += f", with {format_count(totals.suite_error_count, 'error')} outside a test"
    if totals.failed_count or totals.suite_error_count:
        return 0.0, note
    if not test_count:
        raise InvalidInputError(f"{source}: no test ran, so there is no outcome.")
    if totals.incomplete_report:
        raise InvalidInputError(
            f"{totals.incomplete_report} is from an interrupted run, so there is no outcome."
        )
    return 1.0, note


def _find_reports(pattern: str) -> list[Path]:
    """Skip other files among the matches: Surefire also writes .txt files and TestNG's XML."""
    if os.path.isfile(pattern):
        return [Path(pattern)]
    is_literal = os.path.exists(pattern)
    matches = [pattern] if is_literal else glob.iglob(os.path.expanduser(pattern), recursive=True)
    files: set[Path] = set()
    for match in map(Path, matches):
        for path in match.rglob("*") if match.is_dir() else [match]:
            if path.suffix.lower() == ".xml" and path.is_file():
                files.add(path)
            if len(files) > MAX_FILE_COUNT:
                raise LimitExceededError(f"{pattern} matches over {MAX_FILE_COUNT:,} XML files.")
    known_tags = (*_SUITE_TAGS, _FAILSAFE_SUMMARY_TAG)
    if reports := [path for path in sorted(files) if _read_root_tag(path) in known_tags]:
        return reports
    raise NotFoundError(f"{pattern} matches no JUnit XML file.")


def _read_root_tag(path: Path) -> str:
    return next(_get_tag(element) for _, element in _parse_report(path))


def _parse_report(path: Path) -> Iterator[tuple[str, ElementTree.Element]]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise LimitExceededError(f"{path}: a report may be {MAX_FILE_BYTES >> 20:,} MB at most.")
    try:
        with path.open("rb") as file:
            yield from ElementTree.iterparse(file, ("start", "end"))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InvalidInputError(f"{path} is not a JUnit XML file: {error}") from None


def _add_report(totals: _Totals, path: Path) -> None:
    suites: list[_Suite] = []
    for event, element in _parse_report(path):
        tag = _get_tag(element)
        if event == "start":
            if tag in _SUITE_TAGS or not suites:
                suites.append(_Suite(element))
        elif tag == "testcase":
            suites[-1].add_case(element)
            element.clear()
        elif element is suites[-1].element:
            suite = suites.pop()
            suite.add_to_totals(totals, path)
            if suites:
                suites[-1].explained_failure_count += suite.count_failures()
                suites[-1].has_nested_suites = True
            element.clear()


@dataclass
class _Suite:
    element: ElementTree.Element
    case_count: int = 0
    passed_count: int = 0
    failed_count: int = 0
    explained_failure_count: int = 0
    """Failures of nested suites, and failed attempts of flaky tests, which Surefire 2 counts."""
    has_nested_suites: bool = False
    has_nameless_case: bool = False

    def add_case(self, case: ElementTree.Element) -> None:
        tags = [_get_tag(child) for child in case]
        statuses = {case.get(name, "").lower() for name in ("status", "result")}
        self.case_count += 1
        if _FAILURE_TAGS.intersection(tags) or statuses & {"fail", "failed", "error"}:
            self.failed_count += 1
        elif not case.get("name"):  # pytest leaves one for the test that it was interrupted in
            self.has_nameless_case = True
        elif "skipped" not in tags and not statuses & _NOT_RUN_STATUSES:
            self.passed_count += 1
            self.explained_failure_count += sum(tag in _FLAKY_TAGS for tag in tags)

    def count_failures(self) -> int:
        declared_count = self._get_count("failures") + self._get_count("errors")
        declared_count += sum(_get_tag(child) in _FAILURE_TAGS for child in self.element)
        if _get_tag(self.element) == _FAILSAFE_SUMMARY_TAG:  # 254 means that there are no tests
            declared_count = int(self.element.get("result") == "255")
        return max(declared_count, self.failed_count + self.explained_failure_count)

    def add_to_totals(self, totals: _Totals, path: Path) -> None:
        passed_count = self.passed_count
        if self.element.get("tests", "").isdecimal() and not self.has_nested_suites:
            # jest-junit writes a `test.todo` like a passed test, but leaves it out of `tests`.
            declared_count = self._get_count("tests") - self._get_count("skipped")
            passed_count = min(passed_count, max(declared_count, 0))
        totals.passed_count += passed_count
        totals.failed_count += self.failed_count
        if not self.failed_count:
            totals.suite_error_count += self.count_failures() - self.explained_failure_count
        if self.has_nameless_case or self.element.get("timeout") == "true":
            totals.incomplete_report = path

    def _get_count(self, attribute: str) -> int:
        value = self.element.get(attribute, "").strip()
        return int(value[:18]) if value.isdecimal() else 0


def _get_tag(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]
