"""The skills that a block or a retirement extends to. Hooks import this: avoid slow imports."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

from skillcull.core.models.fingerprint import SkillFingerprint, load_stored_version
from skillcull.core.utils.object_store import ObjectStore

T = TypeVar("T")

_MAX_FINGERPRINTS = 32


@dataclass(frozen=True)
class Lineage:
    """The skill that a decision was made on, and its known descendants."""

    key: str
    """The version that the decision was made on, or the name if it has no version."""
    fingerprints: tuple[SkillFingerprint, ...] = ()
    versions: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()
    unrelated: tuple[str, ...] = ()
    """The versions and origins of similar skills that were installed when the decision was made."""
    entry_path: str | None = None
    """The path of its `SKILL.md` at the decision, if that path is stable and on this machine."""

    @classmethod
    def from_store(cls, store: ObjectStore, key: str, origin: str | None) -> Self:
        """Return the lineage that holds only the version `key`."""
        stored = load_stored_version(store, key)
        has_path = stored and origin and os.path.isabs(origin)
        return cls(
            key,
            fingerprints=(stored.fingerprint,) if stored else (),
            versions=(key,),
            origins=(origin,) if origin else (),
            entry_path=os.path.join(origin or "", stored.entry) if stored and has_path else None,
        )

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        return cls(
            fields["key"],
            tuple(SkillFingerprint(*fingerprint) for fingerprint in fields["fingerprints"]),
            tuple(fields["versions"]),
            tuple(fields["origins"]),
            tuple(fields["unrelated"]),
            fields["entry_path"],
        )

    def has_moved(self) -> bool:
        return self.entry_path is not None and not os.path.exists(self.entry_path)

    def merge(self, other: "Lineage") -> Self:
        first, *rest = _merge_unique(self.fingerprints, other.fingerprints) or (None,)
        return replace(
            self,
            fingerprints=(first, *rest[1 - _MAX_FINGERPRINTS :]) if first else (),
            versions=_merge_unique(self.versions, other.versions),
            origins=_merge_unique(self.origins, other.origins),
            unrelated=_merge_unique(self.unrelated, other.unrelated),
        )

    def includes_skill(
        self,
        origin: str | None,
        version: str | None,
        content: SkillFingerprint | None,
        blocked: bool,
    ) -> bool:
        """Whether a skill belongs to this lineage.

        A block extends to every derived skill. A retirement (`blocked` is False) extends to an
        edited skill only if the original has moved: an edited copy is a new attempt.
        """
        if version in self.unrelated:
            return False
        if version in self.versions or origin in self.origins:
            return True
        if content is None or origin in self.unrelated:
            return False
        has_moved = self.has_moved()
        return any(
            content.is_copy_of(ancestor)
            or ((blocked or has_moved) and content.is_derived_from(ancestor, has_moved))
            for ancestor in self.fingerprints
        )


class LineageIndex:
    """Finds the lineages that may include a skill, in time independent of their number."""

    def __init__(self, lineages: Iterable[Lineage]) -> None:
        self._lineages = list(lineages)
        self._indexes_by_key: dict[str | None, set[int]] = defaultdict(set)
        for index, lineage in enumerate(self._lineages):
            content_keys = (
                key for fingerprint in lineage.fingerprints for key in fingerprint.get_index_keys()
            )
            for key in (*lineage.versions, *lineage.origins, *content_keys):
                self._indexes_by_key[key].add(index)

    def __len__(self) -> int:
        return len(self._lineages)

    def find_candidates(
        self, origin: str | None, version: str | None, content: SkillFingerprint | None
    ) -> Iterator[Lineage]:
        keys = (origin, version, *(content.get_lookup_keys() if content else ()))
        indexes = {index for key in keys for index in self._indexes_by_key.get(key, ())}
        return (self._lineages[index] for index in sorted(indexes))


def merge_lineages(lineages: Iterable[Lineage]) -> tuple[Lineage, ...]:
    """Merge the lineages that have the same key."""
    by_key: dict[str, Lineage] = {}
    for lineage in lineages:
        earlier = by_key.get(lineage.key)
        by_key[lineage.key] = earlier.merge(lineage) if earlier else lineage
    return tuple(by_key.values())


def serialize_lineages(lineages: Iterable[Lineage]) -> str:
    return json.dumps([vars(lineage) for lineage in lineages])


def parse_lineages(serialized: str) -> tuple[Lineage, ...]:
    return tuple(map(Lineage.from_dict, json.loads(serialized)))


def load_listing(store: ObjectStore, key: str | None) -> dict[str, str]:
    """Load the name-to-version map with the key `Release.library`. Empty if `store` lacks it."""
    with suppress(OSError, ValueError):
        return dict(json.loads(store.read_object(key))) if key else {}
    return {}


def _merge_unique(first: Iterable[T], second: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys((*first, *second)))
