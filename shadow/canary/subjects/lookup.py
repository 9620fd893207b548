"""Resolve the argument of `canary run` to a skill, a rewrite or an instruction file."""

import os
from dataclasses import replace
from pathlib import Path

from skillcull.core.errors import ConflictError, InvalidInputError, NotFoundError
from skillcull.core.ledger.releases.rewrite_attempts import load_attempts
from skillcull.core.library.discovery.roots import SkillRoot
from skillcull.core.library.discovery.scanner import DirectoryScan
from skillcull.core.library.index.loader import load_skill
from skillcull.core.models.skill import Skill
from skillcull.core.operations.workspace import Workspace
from skillcull.core.releases.rewrites import load_rewrite
from skillcull.core.utils.hashing import compute_digest

_MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdc")


def find_instruction_file(workspace: Workspace, argument: str) -> Path | None:
    """Return `argument` as a path if it names a Markdown file that is not a skill.

    Raises:
        NotFoundError: `argument` looks like such a file, which does not exist.
    """
    path = Path(os.path.expanduser(argument))
    is_markdown = path.suffix.lower() in _MARKDOWN_SUFFIXES and path.name.lower() != "skill.md"
    if not is_markdown or workspace.library.get(argument) or os.path.isdir(path):
        return None
    if not os.path.isfile(path):
        raise NotFoundError(f"There is no file {argument}.")
    return path.absolute()


def find_skill_and_parent(workspace: Workspace, argument: str) -> tuple[Skill, Skill | None]:
    """Return the skill that `argument` names and, if it is a rewrite, its parent.

    Raises:
        NotFoundError: `argument` is neither an installed skill's name nor a skill's path.
        ConflictError: The parent was edited or removed after the rewrite was written.
    """
    with workspace.ledger.begin_read() as db:
        rewrites = {a.child.name: a.child for a in load_attempts(db) if a.child}
    if argument not in rewrites:
        return find_skill(workspace, argument), None
    child = load_rewrite(workspace.library.store, rewrites[argument])
    parent = workspace.library.get(child.directory)
    if not parent or parent.version != rewrites[argument].parent:
        raise ConflictError(f"The parent skill of {argument} has changed since it was rewritten.")
    return child, parent


def find_skill(workspace: Workspace, argument: str) -> Skill:
    """Return an installed skill by name, or any skill by path. A name has priority."""
    if skill := workspace.library.get(argument):
        return skill
    path = Path(os.path.expanduser(argument))
    if path.name.lower() == "skill.md":
        path = path.parent
    if argument and os.path.isdir(path):
        return _load_skill_at(workspace, path.resolve())
    if os.sep in argument:
        raise NotFoundError(f"No skill is named {argument}, and there is no such directory.")
    return workspace.get_skill(argument)


def _load_skill_at(workspace: Workspace, path: Path) -> Skill:
    """Load the skill at `path`, or the only one below it, as in a plugin's directory."""
    directories = DirectoryScan([SkillRoot(path)]).directories
    candidates = [str(path)] if str(path) in directories else list(directories)
    if not candidates:
        raise NotFoundError(f"{path} contains no SKILL.md.")
    if len(candidates) > 1:
        raise InvalidInputError(
            f"{path} contains {len(candidates):,} skills. Pass one, such as {candidates[0]}."
        )
    if installed := workspace.library.get(candidates[0]):
        return installed
    try:
        skill = load_skill(directories[candidates[0]], workspace.library.store)
    except InvalidInputError as error:
        raise InvalidInputError(f"The SKILL.md in {candidates[0]} is unusable: {error}.") from None
    namesakes = workspace.library.find_by_alias(skill.name)
    if identical := next((other for other in namesakes if other.version == skill.version), None):
        return replace(skill, name=identical.name)
    # Its runs must not become evidence on a different installed skill of the same name.
    suffix = f"@{compute_digest(skill.directory, length=6)}" if namesakes else ""
    return replace(skill, name=skill.name + suffix)
