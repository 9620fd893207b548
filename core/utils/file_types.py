"""Classify a project's files by path: test modules, test support files and documentation."""

import re

_TEST_SUPPORT_PATTERN = re.compile(
    r"(^|/)([Tt]ests?|specs?|__tests__|__snapshots__|__mocks__|testdata|e2e|[^/]+\.Tests?)/"
    r"|(^|/)(expected|golden)([/._-]|$)|\.(expected|golden|snap)$"
)
_TEST_MODULE_PATTERN = re.compile(
    r"(^|/)(test_[^/]+\.\w+|tests?\.\w+|test-[^/]+\.[cm]?[jt]s)$"
    r"|[._](test|spec|unittest|cy)\.\w+$|\.bats$"
    r"|(Tests?|TestCase|Spec|[a-z]IT)\.(java|kt|scala|groovy|cs|php|swift)$"
)
_DOCUMENTATION_PATTERN = re.compile(
    r"\.(md|markdown|mdx|rst|adoc|asciidoc)$"
    r"|(^|/)(readme|changelog|changes|history|news|notes|todo|licen[cs]e|copying|notice|authors"
    r"|contributors|contributing|codeowners)(\.txt)?$"
    r"|(^|/)(docs?|documentation)/.*\.(txt|html|png|jpe?g|gif|svg|pdf)$"
    r"|(^|/)\.(gitignore|editorconfig|mailmap)$",
    re.IGNORECASE,
)


def is_test_module(path: str) -> bool:
    """Return whether the file name follows a test runner's discovery convention."""
    return bool(_TEST_MODULE_PATTERN.search(path))


def is_test_path(path: str) -> bool:
    """Return whether `path` (relative, with `/`) is a test module or a test support file."""
    is_support = _TEST_SUPPORT_PATTERN.search(path) or path.rpartition("/")[2] == "conftest.py"
    return bool(is_support) or is_test_module(path)


def is_documentation(path: str) -> bool:
    return bool(_DOCUMENTATION_PATTERN.search(path))
