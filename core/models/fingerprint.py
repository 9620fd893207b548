"""Decides from content whether one skill is a renamed, copied or edited form of another."""

import json
import re
from typing import NamedTuple, Self

from skillcull.core.models.body_signature import BodySignature, compute_body_signature
from skillcull.core.models.skill import Skill
from skillcull.core.utils.object_store import ObjectStore
from skillcull.core.utils.text import decode_text

_DISTINCTIVE_BODY_BYTES = 40
_DISTINCTIVE_DESCRIPTION_LENGTH = 60
_INDEXED_HASH_COUNT = 8
# The minimum overlap of two bodies, by the other evidence that the skills are related.
_OVERLAP_WITH_SAME_NAME = 0.3
_OVERLAP_WITH_SAME_LONG_DESCRIPTION = 0.5
_OVERLAP_WITH_SAME_DESCRIPTION = 0.7
_OVERLAP_WITH_SAME_DESCRIPTION_AND_MOVE = 0.2
_OVERLAP_WITH_MOVE = 0.8
_OVERLAP_ALONE = 1
_WORD = re.compile(r"[^\W_]+")


class SkillFingerprint(NamedTuple):
    name: str
    description: str
    body_signature: str

    @classmethod
    def from_skill(cls, skill: Skill) -> Self:
        return cls(
            skill.declared_name, _normalize_description(skill.description), skill.body_signature
        )

    @property
    def body(self) -> BodySignature:
        return BodySignature.parse(self.body_signature)

    def get_index_keys(self) -> list[str]:
        """An ancestor is indexed by these, and a descendant's `get_lookup_keys` include one."""
        return [self.name, self.description, *self.body.get_hashes(_INDEXED_HASH_COUNT)]

    def get_lookup_keys(self) -> list[str]:
        return [self.name, self.description, *self.body.get_hashes()]

    def is_copy_of(self, other: "SkillFingerprint") -> bool:
        """Whether the two differ at most in name, other frontmatter keys, whitespace and case."""
        return self.description == other.description and self.body.digest == other.body.digest

    def is_distinctive(self) -> bool:
        """Whether the body is long enough that a match cannot be a coincidence."""
        return self.body.byte_count >= _DISTINCTIVE_BODY_BYTES

    def is_derived_from(self, ancestor: "SkillFingerprint", ancestor_moved: bool) -> bool:
        """`ancestor_moved` means that `ancestor` is no longer at its original path."""
        same_name = self.name == ancestor.name
        same_description = self.description == ancestor.description
        retained = ancestor.body.estimate_containment(self.body)
        overlap = max(retained, self.body.estimate_containment(ancestor.body))
        if same_description:
            is_long = len(self.description) >= _DISTINCTIVE_DESCRIPTION_LENGTH
            if ancestor_moved:
                return same_name or is_long or overlap >= _OVERLAP_WITH_SAME_DESCRIPTION_AND_MOVE
            if same_name:
                return overlap >= _OVERLAP_WITH_SAME_NAME
            return overlap >= (
                _OVERLAP_WITH_SAME_LONG_DESCRIPTION if is_long else _OVERLAP_WITH_SAME_DESCRIPTION
            )
        if same_name:
            is_specific = ancestor_moved or ancestor.is_distinctive()
            return is_specific and overlap >= _OVERLAP_WITH_SAME_NAME
        if not ancestor.is_distinctive():
            return False
        if self.body.digest == ancestor.body.digest:
            return True
        # Skills that are generated from one template share most of a body, and name their subject.
        is_sibling = self._has_own_subject(ancestor) and ancestor._has_own_subject(self)
        minimum = _OVERLAP_WITH_MOVE if ancestor_moved else _OVERLAP_ALONE
        return retained >= minimum and not is_sibling

    def _has_own_subject(self, other: "SkillFingerprint") -> bool:
        """Whether its name and description share a word that those of `other` lack."""
        other_words = _WORD.findall(f"{other.name.casefold()} {other.description}")
        name_words = set(_WORD.findall(self.name.casefold())).difference(other_words)
        return any(word in self.description for word in name_words)


class StoredVersion(NamedTuple):
    fingerprint: SkillFingerprint
    entry: str
    files: dict[str, str]


def load_stored_version(store: ObjectStore, version: str) -> StoredVersion | None:
    """Return None if `store` lacks `version`, as for a skill that only a log mentions."""
    from skillcull.core.utils import frontmatter

    if not version.isalnum():
        return None
    try:
        manifest = json.loads(store.read_object(version))
        entry = next(path for path in manifest["files"] if path.lower() == "skill.md")
        fields, body = frontmatter.parse_document(
            decode_text(store.read_object(manifest["files"][entry]))
        )
    except (OSError, ValueError, StopIteration):
        return None
    description = str(fields.get("description") or frontmatter.extract_first_paragraph(body))
    signature = compute_body_signature(body)
    fingerprint = SkillFingerprint(manifest["name"], _normalize_description(description), signature)
    return StoredVersion(fingerprint, entry, manifest["files"])


def _normalize_description(description: str) -> str:
    return " ".join(description.casefold().split())
