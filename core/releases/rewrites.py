"""Rewrites: children of a skill version, held in the object store until they replace it."""

from collections.abc import Mapping
from dataclasses import replace

from skillcull.core.models.skill import Skill
from skillcull.core.releases.release import REWRITE_ORIGIN_PREFIX, Release, SkillStatus
from skillcull.core.utils.object_store import ObjectStore
from skillcull.core.utils.text import decode_text, to_single_line

_PARENT_SEPARATOR = "~"


def create_rewrite(
    store: ObjectStore, parent: Skill, changed_files: Mapping[str, bytes]
) -> SkillStatus:
    """Store `parent` with `changed_files` applied, and return the rewrite's `trial` status."""
    from skillcull.core.utils.frontmatter import parse_document

    files = parent.files | {
        path: store.save_file(content) for path, content in changed_files.items()
    }
    frontmatter = parse_document(decode_text(store.read_object(files[parent.entry]))).frontmatter
    content_version = store.save_version(parent.declared_name, files)
    # A distinct version keeps evidence relative to the parent from counting as absolute lift.
    version = f"{content_version}{_PARENT_SEPARATOR}{parent.version}"
    rewrite = replace(
        parent,
        name=f"{parent.name}-rev-{content_version[:6]}",
        description=to_single_line(str(frontmatter.get("description") or parent.description)),
        version=version,
        origin=f"{REWRITE_ORIGIN_PREFIX}{version}",
        files=files,
        frontmatter=frontmatter,
        encoding=None,
    )
    record = store.save_file(rewrite.to_json().encode())
    return SkillStatus(
        rewrite.name, rewrite.origin, version, "trial", parent=parent.version, record=record
    )


def load_rewrite(store: ObjectStore, status: SkillStatus) -> Skill:
    assert status.record
    return Skill.from_json(store.read_object(status.record).decode())


def is_rewrite(version: str | None) -> bool:
    return _PARENT_SEPARATOR in (version or "")


def find_trial_rewrite(
    release: Release, store: ObjectStore, parent: Skill
) -> tuple[Skill, SkillStatus] | None:
    """Return the rewrite that shares `parent`'s offers, if any. Editing `parent` ends the trial."""
    if not (status := release.trials_by_parent.get(parent.version)):
        return None
    try:
        rewrite = load_rewrite(store, status)
    except OSError:
        return None
    return replace(rewrite, directory=parent.directory, locations=parent.locations), status


def get_content_version(version: str | None) -> str:
    """Return the object store key of a rewrite's files."""
    return (version or "").partition(_PARENT_SEPARATOR)[0]


def list_rewrite_objects(store: ObjectStore, status: SkillStatus) -> list[str]:
    """Return the keys of all the rewrite's objects in `store`."""
    rewrite = load_rewrite(store, status)
    return [str(status.record), get_content_version(rewrite.version), *rewrite.files.values()]
