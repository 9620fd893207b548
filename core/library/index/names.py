"""Lists skills' names for shell completion. Unlike opening an index, it writes no file."""

import hashlib
import os
import sqlite3
from contextlib import closing
from pathlib import Path

from skillcull.core.config.home import Home
from skillcull.core.errors import InvalidInputError
from skillcull.core.library.discovery.roots import find_roots
from skillcull.core.library.discovery.scanner import DirectoryScan, SkillDirectory
from skillcull.core.library.index.database import INDEX_FORMAT, DirectorySummary
from skillcull.core.library.index.name_conflicts import add_origin_suffix
from skillcull.core.utils.text import decode_text


def scan_skill_names(home: Home, project: Path) -> list[str]:
    """Return the names that `SkillLibrary` gives the installed skills, sorted.

    Bundled files are not read: copies count as identical if those files' sizes are.
    """
    cached = _load_cached_summaries(home)
    names: set[str] = set()
    copy_keys: set[object] = set()
    for directory in DirectoryScan(find_roots(home, project)).directories.values():
        try:
            summary = cached.get(directory.compute_stamp()) or _parse_summary(directory)
        except (OSError, InvalidInputError):
            continue
        sizes = frozenset((path, stat[0]) for path, stat in directory.files.items())
        keys = ((summary, sizes), os.path.realpath(os.path.join(directory.path, directory.entry)))
        if copy_keys.isdisjoint(keys):
            name = summary.name
            names.add(add_origin_suffix(name, directory.origin) if name in names else name)
        copy_keys.update(keys)
    return sorted(names)


def _load_cached_summaries(home: Home) -> dict[str, DirectorySummary]:
    """Return the newest index's summaries by stamp, which changes whenever a skill does."""
    try:
        path = max(home.indexes.glob(f"*.{INDEX_FORMAT}"), key=os.path.getmtime)
        # Without `immutable`, even a reader creates the write-ahead log's files.
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as db:
            rows = db.execute("SELECT stamp, name, text FROM folder")
            return {stamp: DirectorySummary(name, digest) for stamp, name, digest in rows}
    except (ValueError, OSError, sqlite3.Error):  # no index, or one that is being written
        return {}


def _parse_summary(directory: SkillDirectory) -> DirectorySummary:
    from skillcull.core.library.index.loader import read_entry, resolve_declared_name
    from skillcull.core.utils.frontmatter import parse_document

    content = read_entry(directory)
    name = resolve_declared_name(parse_document(decode_text(content)).frontmatter, directory)
    return DirectorySummary(name, hashlib.sha256(content).hexdigest())
