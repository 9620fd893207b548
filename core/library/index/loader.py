"""Loads a `Skill` from a skill directory."""

import os
from pathlib import Path
from typing import Any

from skillcull.core.errors import InvalidInputError, LimitExceededError
from skillcull.core.library.discovery.scanner import SkillDirectory
from skillcull.core.models.body_signature import compute_body_signature
from skillcull.core.models.skill import (
    CODEX_SETTINGS_PATH,
    Skill,
    allows_implicit_invocation,
    is_user_only,
)
from skillcull.core.utils.frontmatter import (
    extract_first_paragraph,
    parse_document,
    parse_frontmatter,
)
from skillcull.core.utils.object_store import ObjectStore
from skillcull.core.utils.text import decode_text, detect_encoding, is_binary, to_single_line

MAX_ENTRY_BYTES = 2 * 2**20
MAX_NAME_LENGTH = 200


def load_skill(directory: SkillDirectory, store: ObjectStore) -> Skill:
    """Parse the skill in `directory`, and save its files and version manifest to `store`.

    Raises:
        InvalidInputError: `SKILL.md` is empty, binary, not a regular file or over a limit.
        OSError: A file cannot be read.
    """
    content = read_entry(directory)
    encoding = detect_encoding(content)
    fields, body = parse_document(decode_text(content, encoding))
    name = resolve_declared_name(fields, directory)
    description = _get_string(fields, "description")
    files = {directory.entry: store.save_file(content)}
    for relative_path in sorted(directory.files.keys() - files.keys()):
        if os.access(path := Path(directory.path, relative_path), os.R_OK):
            files[relative_path] = store.save_file(path.read_bytes())
    return Skill(
        name=name,
        declared_name=name,
        description=description or to_single_line(extract_first_paragraph(body)),
        version=store.save_version(name, files),
        directory=directory.path,
        origin=directory.origin,
        entry=directory.entry,
        files=files,
        frontmatter=fields,
        model_invocable=_is_model_invocable(fields, directory),
        locations=directory.locations,
        encoding=encoding,
        body_signature=compute_body_signature(body),
    )


def resolve_declared_name(fields: dict[str, Any], directory: SkillDirectory) -> str:
    """Return the name in the frontmatter `fields`, or else the name of `directory`."""
    name = _get_string(fields, "name") or to_single_line(directory.locations[0].directory_name)
    if len(name) > MAX_NAME_LENGTH:
        raise LimitExceededError(f"its name is over {MAX_NAME_LENGTH} characters")
    return name


def read_entry(directory: SkillDirectory) -> bytes:
    if directory.entry not in directory.files:
        raise InvalidInputError("it is not a Markdown file, or a link to one")
    if directory.files[directory.entry][0] > MAX_ENTRY_BYTES:
        raise LimitExceededError(f"it is over {MAX_ENTRY_BYTES >> 20} MB")
    content = Path(directory.path, directory.entry).read_bytes()
    if not content.strip():
        raise InvalidInputError("it is empty")
    if is_binary(content):
        raise InvalidInputError("it is not text")
    return content


def _get_string(fields: dict[str, Any], key: str) -> str:
    value = fields.get(key)
    return to_single_line(value) if isinstance(value, str) else ""


def _is_model_invocable(fields: dict[str, Any], directory: SkillDirectory) -> bool:
    if is_user_only(fields):
        return False
    if CODEX_SETTINGS_PATH in directory.files:
        settings = decode_text(Path(directory.path, CODEX_SETTINGS_PATH).read_bytes())
        return allows_implicit_invocation(parse_frontmatter(settings))
    return True
