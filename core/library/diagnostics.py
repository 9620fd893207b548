"""Problems found while discovering and loading skills."""

from typing import Literal, NamedTuple

DiagnosticCode = Literal[
    "missing-root",
    "name-conflict",
    "unreadable-directory",
    "unreadable-file",
    "invalid-skill",
    "file-too-large",
    "too-many-files",
]


class LibraryDiagnostic(NamedTuple):
    """`str()` gives the line to show. It is stored as a list, so field order is fixed."""

    code: DiagnosticCode
    path: str
    detail: str
    """English text for display. If `is_skipped_file`, it does not repeat `path`."""

    @property
    def is_skipped_file(self) -> bool:
        """Whether `path`, or part of its content, was omitted from the library."""
        return self.code not in ("missing-root", "name-conflict")

    def __str__(self) -> str:
        return f"{self.path}: {self.detail}" if self.is_skipped_file else self.detail
