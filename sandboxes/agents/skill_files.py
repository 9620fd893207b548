"""Install skills in a sandbox, and detect references to them."""

import os
from collections.abc import Iterator
from pathlib import Path

from skillcull.core.errors import InvalidInputError
from skillcull.sandboxes.arm import SkillFileMap
from skillcull.sandboxes.backends.docker.archive import TarArchive

SKILLS_DIRECTORY = "/skills"
SKILL_ENTRY_FILE = "SKILL.md"

# A timestamp in the past, so that any other access time shows that the file was read.
INITIAL_ACCESS_TIME = 10**9

_EXECUTABLE_PREFIXES = (b"#!", b"\x7fELF")


def add_skills(archive: TarArchive, skills: SkillFileMap) -> None:
    """Add `skills` under `SKILLS_DIRECTORY`. Raises `InvalidInputError` on path traversal."""
    archive.add_empty_directory(SKILLS_DIRECTORY)
    for path, content, mode in _iter_skill_files(skills):
        archive.add_file(f"{SKILLS_DIRECTORY}/{path}", content, mode, INITIAL_ACCESS_TIME)


def install_skills(directory: Path, skills: SkillFileMap) -> None:
    """Like `add_skills`, for an empty directory on the host."""
    for relative_path, content, mode in _iter_skill_files(skills):
        path = directory / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(mode)
        os.utime(path, (INITIAL_ACCESS_TIME, INITIAL_ACCESS_TIME))


def _iter_skill_files(skills: SkillFileMap) -> Iterator[tuple[str, bytes, int]]:
    for name, files in skills.items():
        for path, content in files.items():
            if "/" in name or {"", ".", ".."} & {name, *path.split("/")}:
                raise InvalidInputError(f"{name}/{path} is not a relative path within a skill.")
            is_script = content.startswith(_EXECUTABLE_PREFIXES) or path.endswith(".sh")
            mode = 0o755 if is_script or path.startswith(("scripts/", "bin/")) else 0o644
            yield f"{name}/{path}", content, mode


def find_referenced_skills(command: str, skills: SkillFileMap) -> list[str]:
    """Return the names of the skills whose SKILL.md path occurs in `command`."""
    return [name for name in skills if f"/{name}/{SKILL_ENTRY_FILE}" in command]
