"""Report the files that the library could not load."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from skillcull.contracts.lint.finding import LintFinding, LintRule
from skillcull.contracts.lint.layout import LibraryLayout
from skillcull.core.library.diagnostics import LibraryDiagnostic


def check_skipped_files(
    diagnostics: Iterable[LibraryDiagnostic], layout: LibraryLayout
) -> Iterator[LintFinding]:
    """Report each path once: a broken link named `SKILL.md` has two diagnostics."""
    by_path = {
        diagnostic.path: diagnostic for diagnostic in diagnostics if diagnostic.is_skipped_file
    }
    for path, diagnostic in by_path.items():
        is_broken_link = os.path.islink(path) and not os.path.exists(path)
        if layout.is_sample(Path(path).parent):
            continue
        if is_broken_link and not layout.may_belong_to_skill(Path(path)):
            continue
        detail = "the target of this link does not exist" if is_broken_link else diagnostic.detail
        message = f"{detail[0].upper()}{detail[1:]}. Repair or remove it."
        yield LintFinding(LintRule.SKIPPED_FILE, message, file=path)
