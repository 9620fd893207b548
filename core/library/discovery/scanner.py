"""Finds skill directories and lists their files, without reading those files."""

import os
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from skillcull.core.library.diagnostics import DiagnosticCode, LibraryDiagnostic
from skillcull.core.library.discovery.plugins import (
    MANIFEST_DIRECTORIES,
    HarnessPlugin,
    find_codex_prefix,
    load_local_plugin,
)
from skillcull.core.library.discovery.roots import NON_RECURSIVE_HARNESSES, SkillRoot
from skillcull.core.models.skill import SkillLocation
from skillcull.core.utils.hashing import compute_digest

MAX_DEPTH = 16
MAX_FILES = 5_000
MAX_FILE_BYTES = 20 * 2**20

# Caches, temporary files and local credentials are not part of a skill.
IGNORED_NAME_PATTERN = re.compile(
    r"\.(git|hg|svn|venv|system|trash|archive|DS_Store|\w+_cache)|node_modules|__pycache__|venv"
    r"|__MACOSX|Thumbs\.db|\.env(\.(?!example|sample|template).*)?|.*(~|\.sw[op])|\._.*"
)


@dataclass
class SkillDirectory:
    path: str
    """The real path, with symlinks resolved."""
    origin: str
    entry: str
    locations: list[SkillLocation]
    files: dict[str, tuple[int, int, int]] = field(default_factory=dict)
    """The size, mtime and ctime of each file, by relative path."""

    def compute_stamp(self) -> str:
        """Return a digest that changes whenever a file or a location does."""
        return compute_digest(self.path, self.origin, self.files, self.locations, length=32)


class DirectoryScan:
    """The skill directories under `roots`, by real path and in order of precedence."""

    def __init__(self, roots: list[SkillRoot]) -> None:
        self.directories: dict[str, SkillDirectory] = {}
        self.link_targets: set[str] = set()
        self.diagnostics: list[LibraryDiagnostic] = []
        self._local_plugin: HarnessPlugin | None = None
        """The plugin, installed in a skills directory, that contains the current directory."""
        self._find_codex_prefix = cache(find_codex_prefix)
        for root in roots:
            self._root, self._visited = root, set[str]()
            self._scan_directory(str(root.path), os.path.realpath(root.path), None, 0)

    def _scan_directory(
        self, path: str, real_path: str, owner: SkillDirectory | None, depth: int
    ) -> None:
        """`owner` is the innermost skill directory that contains `path`."""
        if real_path in self._visited or depth > MAX_DEPTH:
            return
        self._visited.add(real_path)
        try:
            with os.scandir(real_path) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            self._add_diagnostic(
                "unreadable-directory", path, f"cannot be listed: {error.strerror}"
            )
            return
        names = [entry.name for entry in entries]
        if depth <= 1:
            is_plugin = depth == 1 and ".claude-plugin" in names and not self._root.plugin
            is_plugin = is_plugin and "claude-code" in self._root.harnesses
            self._local_plugin = load_local_plugin(Path(path)) if is_plugin else None
        if entry_name := next((name for name in names if name.lower() == "skill.md"), None):
            if not (locations := self._list_locations(path, depth, owner)):
                return
            if "codex" in self._root.harnesses and not self._root.plugin:
                # Starting at the parent lets sibling skills share one lookup.
                has_manifest = MANIFEST_DIRECTORIES.intersection(names)
                start = real_path if has_manifest else os.path.dirname(real_path)
                prefix = self._find_codex_prefix(start)
                locations = [location._replace(codex_prefix=prefix) for location in locations]
            owner = self._add_directory(path, real_path, entry_name)
            owner.locations += [new for new in locations if new not in owner.locations]
        for entry in entries:
            if not IGNORED_NAME_PATTERN.fullmatch(entry.name):
                try:
                    self._scan_entry(entry, os.path.join(path, entry.name), owner, depth)
                except OSError as error:
                    detail = f"cannot be read: {error.strerror}"
                    self._add_diagnostic("unreadable-file", entry.path, detail)

    def _add_directory(self, path: str, real_path: str, entry_name: str) -> SkillDirectory:
        origin = real_path
        if self._root.plugin_origin:
            origin = self._root.plugin_origin + path.removeprefix(str(self._root.path))
        directory = SkillDirectory(real_path, origin, entry_name, [])
        return self.directories.setdefault(real_path, directory)

    def _list_locations(
        self, path: str, depth: int, parent: SkillDirectory | None
    ) -> list[SkillLocation]:
        """Return the locations of the skill at `path`: none if the root's plugin omits it."""
        if plugin := self._root.plugin:
            return _list_plugin_locations(plugin, path, parent)
        harnesses = [
            name
            for name in self._root.harnesses
            if depth <= 1 or name not in NON_RECURSIVE_HARNESSES
        ]
        if depth > 1 and (plugin := self._local_plugin):
            unprefixed = SkillLocation(path, None, harnesses, str(plugin.root), plugin.id)
            return [*_list_plugin_locations(plugin, path, parent), unprefixed]
        return [SkillLocation(path, None, harnesses)]

    def _scan_entry(
        self, entry: os.DirEntry[str], path: str, owner: SkillDirectory | None, depth: int
    ) -> None:
        real_path = entry.path
        if entry.is_symlink():
            real_path = os.path.realpath(real_path, strict=True)
            if owner and not is_allowed_symlink(owner.path, entry.path, real_path):
                return
            self.link_targets.add(real_path if entry.is_dir() else os.path.dirname(real_path))
        if entry.is_dir():
            self._scan_directory(path, real_path, owner, depth + 1)
        elif owner and entry.is_file():
            self._add_file(owner, entry)

    def _add_file(self, owner: SkillDirectory, entry: os.DirEntry[str]) -> None:
        name = entry.path[len(owner.path) + 1 :].replace(os.sep, "/")
        stat = entry.stat()
        if name != owner.entry and stat.st_size > MAX_FILE_BYTES:
            detail = f"left out: over {MAX_FILE_BYTES >> 20} MB"
            self._add_diagnostic("file-too-large", entry.path, detail)
        elif name != owner.entry and len(owner.files) >= MAX_FILES and name not in owner.files:
            detail = f"files past the first {MAX_FILES:,} are left out"
            self._add_diagnostic("too-many-files", owner.path, detail)
        else:
            owner.files[name] = (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)

    def _add_diagnostic(self, code: DiagnosticCode, path: str, detail: str) -> None:
        self.diagnostics.append(LibraryDiagnostic(code, path, detail))


def _list_plugin_locations(
    plugin: HarnessPlugin, path: str, parent: SkillDirectory | None
) -> list[SkillLocation]:
    """Return the location of the skill at `path`, if `plugin` selects it. `parent` encloses it."""
    if plugin.harness in NON_RECURSIVE_HARNESSES and Path(path) not in plugin.skill_paths:
        directory = Path(path).parent
        is_nested = parent is not None and parent.path == os.path.realpath(directory)
        if is_nested or directory not in plugin.skill_paths:
            return []
    return [SkillLocation(path, plugin.name, [plugin.harness], str(plugin.root), plugin.id)]


def is_allowed_symlink(skill_directory: str, link: str, target: str) -> bool:
    """Only `SKILL.md` may point outside `skill_directory`, and only to a Markdown file.

    This keeps a skill from exposing other files, such as private keys.
    """
    if os.path.dirname(link) == skill_directory and os.path.basename(link).lower() == "skill.md":
        return target.lower().endswith((".md", ".markdown"))
    relative_path = target.removeprefix(skill_directory + os.sep)
    is_ignored = any(map(IGNORED_NAME_PATTERN.fullmatch, relative_path.split(os.sep)))
    return relative_path != target and not is_ignored
