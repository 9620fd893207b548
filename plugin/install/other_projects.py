"""Find the skills of other projects that a hide switch would also match by name."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from skillcull.core.ledger.queries.projects import list_projects
from skillcull.core.library.discovery.roots import SkillRoot, find_roots
from skillcull.core.models.skill import Skill
from skillcull.core.operations.workspace import Workspace


class OtherProjects:
    """The projects in the ledger, other than that of the workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def find_name_conflicts(self, skill: Skill, harness: str, name: str) -> Iterator[Path]:
        """Yield each directory `name` from which `harness` loads a skill other than `skill`.

        An identical `SKILL.md`, as in a worktree or a second clone, is the same skill.
        """
        for root in self._roots if os.path.basename(name) == name else ():
            path = root.path / name / skill.entry
            with suppress(OSError, ValueError):
                if harness in root.harnesses and path.is_file():
                    content = self._workspace.library.read_file(skill, skill.entry)
                    if path.stat().st_size != len(content) or path.read_bytes() != content:
                        yield path.parent

    @cached_property
    def _roots(self) -> list[SkillRoot]:
        home = self._workspace.home
        with self._workspace.ledger.begin_read() as db:
            projects = filter(os.path.isdir, list_projects(db))
        roots = {
            root for path in projects for root in find_roots(home, Path(path)) if not root.plugin
        }
        own_paths = {root.path for root in find_roots(home, self._workspace.library.project)}
        return sorted(root for root in roots if root.path not in own_paths)
