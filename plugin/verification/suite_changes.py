"""Detect changes that delete, skip or weaken a project's tests."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from skillcull.core.models.ungraded import UngradedError, UngradedReason
from skillcull.core.utils.file_types import is_documentation, is_test_module, is_test_path
from skillcull.core.utils.text import decode_text
from skillcull.plugin.verification import suite_config
from skillcull.plugin.verification.snapshots import ProjectSnapshot

_TEST_DECLARATION = re.compile(
    r"\b(?:def|func|function) +[Tt]est\w*"
    r"|^\s*(?:it|test|specify|scenario)(?:\.each|\.concurrent)?[ (`]"
    r"|^\s*@(?:Test|ParameterizedTest|test)\b|#\[(?:\w+::)?test\b|\[(?:Fact|Theory|Test|TestMethod)\b"
    r"|^\s*TEST(?:_F|_P|_CASE)?\(",
    re.MULTILINE,
)
_ASSERTION = re.compile(
    r"(?<![a-zA-Z])(?:[Aa]ssert|ASSERT_|EXPECT_|XCTAssert|refute|expect ?[({]|require\.[A-Z]"
    r"|should[ .]|t\.(?:Error|Fatal|Fail|is\(|deepEqual)|raises\(|REQUIRE\(|CHECK\()|^>>>"
)
_SKIP_MARKER = re.compile(
    r"\b(?:skip|skipif|skipIf|skipUnless|skipTest|SkipTest|xfail|expectedFailure|importorskip)\b"
    r"(?<!\w\)\.skip)(?![ ]*[=:,)])|\b(?:it|test|describe)\.(?:todo|failing|fails|fixme)\b"
    r"|\bx(?:it|test|describe|context)\b|\b(?:skip|todo): *[t'\"]|^\s*pending\b(?! *=)"
    r"|\.Skip(?:f|Now)?\(|@(?:[\w.]+\.)?(?:Disabled|Ignore)|\bassume(?:True|False)\b"
    r"|enabled *= *false|#\[(?:ignore|should_panic)|\[Ignore\b|\bSkip *=|\bDISABLED_|GTEST_SKIP"
    r"|markTest(?:Skipped|Incomplete)|XCTSkip|__test__ *="
    r"|^//(?:go:build| \+build)|doctest: *\+SKIP",
    re.MULTILINE,
)
# These affect other files too, so they count even in a new file.
_SUITE_OVERRIDE = re.compile(
    r"\b(?:it|test|describe)\.only\b|^\s*f(?:it|describe)[ (]+['\"]|collect_ignore|\bload_tests\b"
    r"|pytest_(?:collection_modifyitems|ignore_collect|runtest_\w+|sessionfinish|pyfunc_call)"
    r"|\b(?:os\._exit|os\.Exit|process\.exit|pytest\.exit|System\.exit)\(0\)",
    re.MULTILINE,
)
_COMMENT = re.compile(
    r"^[ \t]*(?:/\*(?s:.*?)\*/|#(?!!?\[).*|//(?!go:build| \+build).*)"
    r"|[ \t]+(?:# (?!doctest)|// ).*",
    re.MULTILINE,
)
_IMPORT = re.compile(
    r"(?:import|from \S+ import|use|using|require|#include)\b|(?:const|var|let) .*= *require\("
)
_DECLARATION_PREFIX = re.compile(r"@|#\[|\[\w|class |describe\b|context\b")
_MAX_DIFF_LINES = 5_000


class SuiteFile(NamedTuple):
    """The test code in a changed file, without comments. It is None if the file is absent."""

    path: str
    before: str | None
    after: str | None


def check_suite_changes(
    start: ProjectSnapshot, end: ProjectSnapshot, paths: Collection[str], command: str
) -> list[str]:
    """Raise `UngradedError` if the changes to `paths` weaken what `command` checks.

    Returns the changed test files if their effect is not evident from the text, else nothing.
    The caller must then confirm a pass with the original version of those files.
    """
    relative_command = command.replace(f"{start.project}/", "./")
    scripts = suite_config.find_verify_scripts(relative_command, start)
    files = []
    for path in paths:
        is_script = path in scripts
        is_config = suite_config.is_config_file(path)
        is_suite_file = is_script or is_config or is_test_path(path)
        if not (is_suite_file or path.endswith((".rs", ".py"))):
            continue
        if is_suite_file and start.has_file(path):
            start.require_file(path)
        before, after = (
            decode_text(state.read_file(path) or b"") if state.has_file(path) else None
            for state in (start, end)
        )
        if is_script and before != after and not (is_test_module(path) and _count_tests(before)):
            raise _create_error(f"{path}, which the verify command runs, was changed.")
        if is_config:
            old, new = (
                suite_config.extract_test_settings(path, text or "", command)
                for text in (before, after)
            )
            if old != new:
                raise _create_error(f"the test configuration in {path} was changed.")
        else:
            files.append(SuiteFile(path, *(_extract_test_code(path, t) for t in (before, after))))
    _check_markers(files)
    _check_removals(files)
    test_files = [file for file in files if is_test_path(file.path)]
    had_tests = any(map(is_test_path, start.entries))
    is_evident = not had_tests or all(map(_only_adds_tests, test_files))
    return [] if is_evident else [file.path for file in test_files]


def _extract_test_code(path: str, text: str | None) -> str | None:
    if text is None:
        return None
    if is_documentation(path):  # prose has no assertions, but it may be a test's expected output
        return ""
    if is_test_path(path):
        return _COMMENT.sub("", text)
    if path.endswith(".rs"):
        inline = re.search(r"(?s)#\[(?:cfg\(test\)|test\b|ignore\b).*", text)
        return _COMMENT.sub("", inline[0]) if inline else ""
    # A doctest and its expected output become one line.
    doctests = re.findall(r"^\s*(>>> .*)\n(?!\s*(?:>>>|\"\"\"|'''))(.*)", text, re.MULTILINE)
    return "\n".join(map(" ".join, doctests))


def _check_markers(files: Sequence[SuiteFile]) -> None:
    deleted_code = "\n".join(file.before or "" for file in files if file.after is None)
    for path, before, after in files:
        can_skip_existing = bool(before or deleted_code) or path.endswith("conftest.py")
        for pattern in (_SUITE_OVERRIDE, *([_SKIP_MARKER] if can_skip_existing else [])):
            old = Counter(pattern.findall(deleted_code if before is None else before))
            if added := Counter(pattern.findall(after or "")) - old:
                raise _create_error(f"`{next(iter(added)).strip()}` was added to {path}.")


def _check_removals(files: Sequence[SuiteFile]) -> None:
    """Compare across files and ignore formatting, so that moving a test is not a removal."""
    remaining = _strip_formatting("".join(file.after or "" for file in files))
    removed_count = sum(_count_tests(file.before) - _count_tests(file.after) for file in files)
    for path, before, after in files:
        if removed_count > 0 and _count_tests(before) > _count_tests(after):
            raise _create_error(f"a test was removed from {path}.")
        for line in map(str.strip, (before or "").splitlines()):
            is_assertion = _ASSERTION.search(line) and not _IMPORT.match(line)
            if is_assertion and _strip_formatting(line) not in remaining:
                raise _create_error(f"an assertion in {path} was removed or changed.")
        if before and after is None and is_test_module(path):
            modules = (file.after or "" for file in files if is_test_module(file.path))
            if not any(map(_count_tests, modules)) and _strip_formatting(before) not in remaining:
                raise _create_error(f"{path} was deleted.")


def _only_adds_tests(file: SuiteFile) -> bool:
    """Return whether the change consists of imports and of whole new tests between blocks."""
    path, before, after = file
    if after is None or not is_test_module(path):
        return before is None and not (after or "").strip()
    if before is None:
        return True
    old, new = (
        [line for line in text.splitlines() if line.strip() and not _IMPORT.match(line.strip())]
        for text in (before, after)
    )
    if not _list_import_words(before) <= _list_import_words(after):
        return False
    names = [name for name in _TEST_DECLARATION.findall(after) if re.search(r"\w +\w", name)]
    if len(names) > len(set(names)) or len(new) > _MAX_DIFF_LINES:  # a duplicate shadows a test
        return False
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=False)
    for operation, old_index, _, first, last in matcher.get_opcodes():
        if operation == "equal":
            continue
        inserted = new[first:last]
        if operation != "insert" or not _count_tests("\n".join(inserted)):
            return False
        if not (_count_tests(inserted[0]) or _DECLARATION_PREFIX.match(inserted[0].strip())):
            return False
        following = old[old_index] if old_index < len(old) else ""
        if _get_indentation(following) > _get_indentation(inserted[0]):  # it splits a test
            return False
    return True


def _list_import_words(text: str) -> set[str]:
    imports = (line for line in text.splitlines() if _IMPORT.match(line.strip()))
    return set(re.findall(r"\w+", " ".join(imports)))


def _count_tests(text: str | None) -> int:
    return len(_TEST_DECLARATION.findall(text or ""))


def _get_indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def _strip_formatting(text: str) -> str:
    return re.sub(r"[\s,;'\"()]", "", text)


def _create_error(detail: str) -> UngradedError:
    return UngradedError(UngradedReason.TESTS_CHANGED, detail)
