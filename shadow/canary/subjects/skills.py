"""Build the arms that compare a skill with nothing, with its parent or with another version."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from skillcull.core.errors import InvalidInputError, NotFoundError
from skillcull.core.ledger.releases.versions import load_version_history
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.models.skill import Skill
from skillcull.core.operations.workspace import Workspace
from skillcull.sandboxes.agents.skill_files import SKILL_ENTRY_FILE
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.cases.discovery import is_evaluation_file
from skillcull.shadow.canary.subject import CanarySubject
from skillcull.shadow.canary.subjects.git_files import read_files_at_commit, resolve_commit

PREVIOUS_VERSION = "previous"

_MIN_VERSION_PREFIX_LENGTH = 6


def build_skill_subject(
    workspace: Workspace,
    skill: Skill,
    *,
    parent: Skill | None = None,
    against: str | None = None,
    shared_skills: Sequence[Skill] = (),
) -> CanarySubject:
    """Return the comparison of `skill` with the version `against`, else `parent`, else nothing.

    Raises:
        NotFoundError: `against` is neither a stored version of `skill` nor a git ref that has it.
        InvalidInputError: That version is the same as `skill`.
    """
    library, key = workspace.library, get_directory_name(skill)
    shared_skills = [other for other in shared_skills if get_directory_name(other) != key]
    shared_files = read_installable_skills(library, shared_skills)
    files = _remove_evaluation_files(skill, read_skill_files(library, skill))
    copies = [skill, *library.find_by_alias(skill.declared_name)]
    treated = Arm(
        skills=shared_files | {key: files},
        tested_skills={key: files},
        hidden_paths=(workspace.home.path, *{Path(copy.directory): None for copy in copies}),
    )
    subject = CanarySubject(
        kind="skill",
        name=skill.name,
        version=skill.version,
        directory_name=key,
        directory=Path(skill.directory),
        description=skill.description,
        treated=treated,
        control=replace(treated, skills=shared_files),
        shared_versions=tuple(sorted(other.version for other in shared_skills)),
    )
    if against is not None:
        other_files = _read_other_version(workspace, skill, files, against)
        subject = replace(subject, kind="version", treated_label="current", control_label=against)
    elif parent:
        other_files = _remove_evaluation_files(parent, read_skill_files(library, parent))
        subject = replace(subject, kind="rewrite", treated_label="rewrite", control_label="parent")
    else:
        return subject
    other_texts = tuple(data for path, data in other_files.items() if path.endswith(".md"))
    treated = replace(treated, tested_texts=other_texts)
    control = replace(treated, skills=shared_files | {key: other_files})
    return replace(subject, treated=treated, control=control)


def list_testable_skills(library: SkillLibrary) -> list[Skill]:
    """Return the installed skills, without those that are input files of another skill's cases."""
    skills = library.list_skills()
    directories = {Path(skill.directory) for skill in skills}

    def is_fixture(path: Path) -> bool:
        owners = directories.intersection(path.parents)
        return any(is_evaluation_file(path.relative_to(owner), owner) for owner in owners)

    return [skill for skill in skills if not is_fixture(Path(skill.directory))]


def read_installable_skills(
    library: SkillLibrary, skills: Iterable[Skill]
) -> dict[str, dict[str, bytes]]:
    """Return the files that an agent may see, by directory name."""
    return {
        get_directory_name(skill): _remove_evaluation_files(skill, read_skill_files(library, skill))
        for skill in skills
    }


def read_skill_files(library: SkillLibrary, skill: Skill) -> dict[str, bytes]:
    return normalize_entry_name({path: library.read_file(skill, path) for path in skill.files})


def normalize_entry_name(files: dict[str, bytes]) -> dict[str, bytes]:
    """Rename any case variant of `SKILL.md`, since agents match that name case-sensitively."""
    return {
        SKILL_ENTRY_FILE if path.lower() == SKILL_ENTRY_FILE.lower() else path: content
        for path, content in files.items()
    }


def get_directory_name(skill: Skill) -> str:
    """A rewrite's `declared_name` is its parent's, so the arms differ only in content."""
    return skill.declared_name.replace("/", "-").replace("\\", "-").strip(".") or "skill"


def _remove_evaluation_files(skill: Skill, files: dict[str, bytes]) -> dict[str, bytes]:
    directory = Path(skill.directory)
    return {path: data for path, data in files.items() if not is_evaluation_file(path, directory)}


def _read_other_version(
    workspace: Workspace, skill: Skill, current_files: dict[str, bytes], against: str
) -> dict[str, bytes]:
    with workspace.ledger.begin_read() as db:
        history = load_version_history(db).get(skill.name, [])
    store, directory = workspace.library.store, Path(skill.directory)
    versions = [v for v in reversed(history) if v != skill.version and store.has_object(v)]
    is_prefix = len(against) >= _MIN_VERSION_PREFIX_LENGTH
    matching = [version for version in history if is_prefix and version.startswith(against)]
    candidates: Iterable[dict[str, bytes]]
    if commit := resolve_commit(directory, against):
        candidates = [read_files_at_commit(directory, commit)]
    elif matching or (versions and against == PREVIOUS_VERSION):
        candidates = map(store.read_version_files, matching or versions)
    else:
        stored = f"Its earlier versions: {', '.join(versions[:5])}." if versions else ""
        raise NotFoundError(
            f"--against {against} is neither a git ref of {directory} nor a stored version of "
            f"{skill.name}. {stored or 'No earlier version is stored.'}"
        )
    for candidate in candidates:
        files = _remove_evaluation_files(skill, normalize_entry_name(candidate))
        if SKILL_ENTRY_FILE not in files:
            raise NotFoundError(f"{skill.name} does not exist at {against}; omit --against.")
        if files != current_files:
            return files
    raise InvalidInputError(f"{skill.name} is the same at {against}, so there is nothing to test.")
