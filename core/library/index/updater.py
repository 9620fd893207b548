"""Updates an index from a directory scan. Only the skills that changed are read and indexed."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Mapping

from skillcull.core.errors import InvalidInputError
from skillcull.core.library.diagnostics import LibraryDiagnostic
from skillcull.core.library.discovery.scanner import DirectoryScan, SkillDirectory
from skillcull.core.library.index.database import DirectorySummary, SkillIndex
from skillcull.core.library.index.name_conflicts import merge_copies, resolve_name_conflicts
from skillcull.core.models.skill import Skill
from skillcull.core.utils.hashing import compute_digest
from skillcull.core.utils.object_store import ObjectStore

logger = logging.getLogger(__name__)


def update_index(
    index: SkillIndex, scan: DirectoryScan, store: ObjectStore, read_text: Callable[[Skill], str]
) -> None:
    """Make `index` match `scan`, in one transaction. `read_text` returns a skill's `SKILL.md`."""
    directories = {directory.compute_stamp(): directory for directory in scan.directories.values()}
    fingerprint = compute_digest(list(directories), scan.diagnostics)
    if index.get_metadata("fingerprint") == fingerprint:
        return
    with index.begin_write():
        summaries, load_errors = _load_directories(directories, index, store)
        name_counts = Counter(summary.name for summary in summaries.values())
        digest_counts = Counter(summary.entry_digest for summary in summaries.values())
        # Only skills that share a name or a `SKILL.md` can be merged or renamed.
        skills: dict[str, Skill | None] = {
            stamp: None
            for stamp, summary in summaries.items()
            if name_counts[summary.name] == 1 == digest_counts[summary.entry_digest]
        }
        ambiguous = [index.get_directory_skill(stamp) for stamp in summaries if stamp not in skills]
        resolved, conflicts = resolve_name_conflicts(merge_copies(ambiguous))
        skills |= {compute_digest(skill.to_json()): skill for skill in resolved}
        index.sync_skills(skills, read_text)
        diagnostics = [*dict.fromkeys(scan.diagnostics), *load_errors, *conflicts]
        index.set_metadata("diagnostics", diagnostics)
        index.set_metadata("fingerprint", fingerprint)
    logger.debug("Updated the index: %d skills, %d diagnostics", len(skills), len(diagnostics))


def _load_directories(
    directories: Mapping[str, SkillDirectory], index: SkillIndex, store: ObjectStore
) -> tuple[dict[str, DirectorySummary], list[LibraryDiagnostic]]:
    """Return a summary of each valid skill by stamp, and a diagnostic for each invalid one."""
    from skillcull.core.library.index.loader import load_skill

    cached = index.list_directories()
    index.remove_directories(cached.keys() - directories.keys())
    summaries, diagnostics = {}, []
    for stamp, directory in directories.items():
        try:
            summaries[stamp] = cached.get(stamp) or index.add_directory(
                stamp, load_skill(directory, store)
            )
        except (OSError, InvalidInputError) as error:
            path = os.path.join(directory.path, directory.entry)
            diagnostics.append(LibraryDiagnostic("invalid-skill", path, f"skipped: {error}"))
    return summaries, diagnostics
