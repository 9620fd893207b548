"""What a confined process may read, write and connect to, independent of the platform."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

Access = Literal["hidden", "read", "write"]

_MAX_SYMLINK_COUNT = 40


@dataclass(frozen=True, kw_only=True)
class Policy:
    rules: Mapping[Path, Access] = field(default_factory=dict)
    """By resolved path. The longest matching path decides, and other paths are read-only."""
    symlinks: Mapping[Path, str] = field(default_factory=dict)
    """The targets of the symlinks that lead to accessible paths, which hiding must not break."""
    file_aliases: Mapping[Path, Path] = field(default_factory=dict)
    """Writable files, by a second path at which they must not be replaced."""
    network: bool = False

    def add_rules(self, access: Access, paths: Iterable[Path]) -> "Policy":
        """Return a copy with `access` to each of `paths` that exists."""
        rules, symlinks = dict(self.rules), dict(self.symlinks)
        for path in filter(os.path.exists, paths):
            rules[path.resolve()] = access
            if access != "hidden":
                symlinks.update(iter_symlinks(path))
        return replace(self, rules=rules, symlinks=symlinks)

    def get_access(self, path: Path) -> Access:
        matches = (self.rules[parent] for parent in (path, *path.parents) if parent in self.rules)
        return next(matches, "read")

    def list_rules(self) -> list[tuple[Path, Access]]:
        """Return the rules that differ from their parent's access, parents first."""
        return [
            (path, access)
            for path, access in sorted(self.rules.items())
            if access != self.get_access(path.parent)
        ]


def iter_symlinks(path: Path) -> Iterator[tuple[Path, str]]:
    """Yield the location and the target of each symlink that resolving `path` follows."""
    resolved, pending, symlink_count = Path("/"), list(reversed(path.absolute().parts)), 0
    while pending and symlink_count < _MAX_SYMLINK_COUNT:
        candidate = Path(os.path.normpath(resolved / pending.pop()))
        if os.path.islink(candidate):
            target = os.readlink(candidate)
            yield candidate, target
            pending += reversed(Path(target).parts)
            symlink_count += 1
        else:
            resolved = candidate
