"""Imports SkillRL's JSON libraries as ordinary skill directories."""

import hashlib
import logging
import os
import re
import textwrap
from collections import Counter
from pathlib import Path
from typing import Annotated

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from skillcull.core.config.home import Home
from skillcull.core.errors import InvalidInputError, format_validation_error
from skillcull.core.utils.files import write_atomically
from skillcull.core.utils.text import decode_text, read_text, to_single_line

logger = logging.getLogger(__name__)

MAX_BYTES = 50 * 2**20

_MAX_TITLE_LENGTH = 56
_SECTION_PATTERN = re.compile(
    r'(?<!\\)"(?:(?:general|task_specific|query_type)_skills|common_mistakes)"\s*:'
)
_NonBlankString = Annotated[str, Field(pattern=r"\S")]


class _SkillEntry(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    skill_id: _NonBlankString
    title: _NonBlankString
    principle: _NonBlankString
    when_to_apply: str | None = None


class _MistakeEntry(BaseModel):
    model_config = _SkillEntry.model_config

    mistake_id: _NonBlankString | None = None
    description: _NonBlankString
    how_to_avoid: str | None = None

    def to_entry(self, number: int) -> _SkillEntry:
        title = textwrap.shorten(f"Avoid: {self.description}", _MAX_TITLE_LENGTH, placeholder="")
        fields = {
            "skill_id": self.mistake_id or f"mistake_{number}",
            "title": title,
            "principle": f"A common mistake: {self.description} {self.how_to_avoid or ''}".strip(),
        }
        return _SkillEntry.model_validate((self.model_extra or {}) | fields)


class _SkillBank(BaseModel):
    model_config = ConfigDict(extra="allow")

    common_mistakes: list[_MistakeEntry] = []
    general_skills: list[_SkillEntry] = []
    task_specific_skills: dict[str, list[_SkillEntry]] = {}
    query_type_skills: dict[str, list[_SkillEntry]] = {}

    def list_entries(self) -> list[tuple[str, _SkillEntry]]:
        """Return (category, entry) pairs."""
        categories = [
            ("general", self.general_skills),
            *self.task_specific_skills.items(),
            *self.query_type_skills.items(),
            ("common_mistakes", [m.to_entry(n) for n, m in enumerate(self.common_mistakes, 1)]),
        ]
        return [(category, entry) for category, entries in categories for entry in entries]


def is_skillrl_library(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_SECTION_PATTERN.search(decode_text(file.read(2**16))))


def import_skillrl_library(path: Path, home: Home) -> int:
    """Write a skill to `home` for each entry in `path`, and return the number of skills.

    Raises:
        InvalidInputError: The file is malformed or repeats an id. Nothing is written.
    """
    bank = _read_skill_bank(path)
    if unknown := sorted((bank.model_extra or {}).keys() - {"metadata"}):
        logger.warning(
            "%s: sections that were not imported: %s.", path, to_single_line(", ".join(unknown))
        )
    entries = bank.list_entries()
    path_digest = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:6]
    output_directory = home.imported_skills / f"{_slugify(path.stem)}-{path_digest}"
    title_counts = Counter(_slugify(entry.title) for _, entry in entries)
    files: dict[Path, str] = {}
    for category, entry in entries:
        name = _slugify(entry.title)
        if title_counts[name] > 1:
            name = f"{name}-{_slugify(entry.skill_id)}"
        file = output_directory / _slugify(category) / _slugify(entry.skill_id) / "SKILL.md"
        if file in files:
            raise InvalidInputError(
                f"{path}: skill_id {entry.skill_id} is used twice in {category}"
            )
        files[file] = _render_skill(name, category, entry)
    for file, text in files.items():
        write_atomically(file, text.encode())
    logger.debug("Imported %d skills into %s", len(files), output_directory)
    return len(files)


def _read_skill_bank(path: Path) -> _SkillBank:
    try:
        return _SkillBank.model_validate_json(read_text(path, MAX_BYTES))
    except ValidationError as error:
        raise InvalidInputError(f"{path}: {format_validation_error(error)}") from None


def _render_skill(name: str, category: str, entry: _SkillEntry) -> str:
    condition = f"When to apply: {entry.when_to_apply}" if entry.when_to_apply else ""
    header = {
        "name": name,
        "description": f"{entry.principle} {condition}".strip(),
        "metadata": {"skill_id": entry.skill_id, "category": category},
    }
    extras = [f"{key}: {value}" for key, value in (entry.model_extra or {}).items()]
    body = "\n\n".join(filter(None, [f"# {entry.title}", entry.principle, condition, *extras]))
    return f"---\n{yaml.safe_dump(header, sort_keys=False, allow_unicode=True)}---\n\n{body}\n"


def _slugify(text: str) -> str:
    return re.sub(r"\W+", "-", text.lower()).strip("-")[:64] or "skill"
