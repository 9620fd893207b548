"""Merges duplicate skills, and makes the names of the rest unique."""

import hashlib
import os
from dataclasses import replace

from skillcull.core.library.diagnostics import LibraryDiagnostic
from skillcull.core.models.skill import Skill


def merge_copies(skills: list[Skill]) -> list[Skill]:
    """Merge identical copies, and directories that link to the same `SKILL.md`."""
    merged: list[Skill] = []
    index_by_key: dict[str, int] = {}
    for skill in skills:
        entry = os.path.join(skill.directory, skill.entry)
        keys = (skill.version, os.path.realpath(entry) if os.path.islink(entry) else entry)
        index = next((index_by_key[key] for key in keys if key in index_by_key), len(merged))
        index_by_key.update(dict.fromkeys(keys, index))
        if index == len(merged):
            merged.append(skill)
        else:
            largest = max(merged[index], skill, key=lambda copy: len(copy.files))
            merged[index] = replace(largest, locations=merged[index].locations + skill.locations)
    return merged


def resolve_name_conflicts(skills: list[Skill]) -> tuple[list[Skill], list[LibraryDiagnostic]]:
    """Add a suffix to each name that an earlier skill has, with a diagnostic for each rename."""
    skills_by_name: dict[str, Skill] = {}
    diagnostics = []
    for skill in skills:
        if first := skills_by_name.get(skill.name):
            skill = replace(skill, name=add_origin_suffix(skill.name, skill.origin))
            detail = (
                f"Two different skills are named {first.name}: the one in {first.directory} keeps "
                f"the name, and the one in {skill.directory} is served as {skill.name}"
            )
            diagnostics.append(LibraryDiagnostic("name-conflict", skill.directory, detail))
        skills_by_name[skill.name] = skill
    return list(skills_by_name.values()), diagnostics


def add_origin_suffix(name: str, origin: str) -> str:
    return f"{name}@{hashlib.sha256(os.fsencode(origin)).hexdigest()[:6]}"
