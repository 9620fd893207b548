"""A compact summary of a skill's body, from which the overlap of two bodies is estimated.

Signatures are stored in the ledger, so the hash function and the sizes must not change.
"""

import hashlib
from bisect import bisect_right
from functools import lru_cache
from typing import NamedTuple, Self

_SHINGLE_BYTES = 12
_SKETCH_SIZE = 64
_HASH_DIGITS = 8
_MIN_SAMPLE_SIZE = 8
_MULTIPLIERS = (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9)


def compute_body_signature(body: str) -> str:
    """Return the serialized `BodySignature` of `body`. Whitespace and letter case are ignored."""
    import numpy as np

    content = b"".join(body.encode(errors="replace").lower().split())
    for ignored in ("\xa0", "\u200b", "\ufeff"):
        content = content.replace(ignored.encode(), b"")
    padded = content.ljust(_SHINGLE_BYTES)
    shingle_count = len(padded) - _SHINGLE_BYTES + 1
    # Two overlapping 8-byte reads cover one shingle.
    head, tail = (
        np.ndarray(shingle_count, "<u8", padded, offset, strides=(1,))
        for offset in (0, _SHINGLE_BYTES - 8)
    )
    first, second = map(np.uint64, _MULTIPLIERS)
    mixed = head * first
    mixed = ((mixed ^ (mixed >> 29)) + tail) * second
    hashes = np.sort((((mixed ^ (mixed >> 32)) * first) >> 32).astype(np.uint32))
    distinct = hashes[np.append(True, hashes[1:] != hashes[:-1])]
    sketch = distinct[: _SKETCH_SIZE if content else 0].astype(">u4").tobytes().hex()
    return f"{hashlib.sha256(content).hexdigest()[:16]}:{len(content)}:{sketch}"


class BodySignature(NamedTuple):
    digest: str
    byte_count: int
    sketch: str
    """The smallest shingle hashes (a bottom-k MinHash), ascending, in hexadecimal."""

    @classmethod
    def parse(cls, serialized: str) -> Self:
        digest, byte_count, sketch = serialized.split(":")
        return cls(digest, int(byte_count), sketch)

    def get_hashes(self, limit: int = _SKETCH_SIZE) -> tuple[str, ...]:
        return _split_sketch(self.sketch[: limit * _HASH_DIGITS])

    def estimate_containment(self, other: "BodySignature") -> float:
        """Return the fraction of this body that also occurs in `other`, or 0 if that is unknown."""
        own_hashes, other_hashes = self.get_hashes(), other.get_hashes()
        sample = own_hashes
        if len(other_hashes) == _SKETCH_SIZE:  # nothing is known about its larger hashes
            sample = own_hashes[: bisect_right(own_hashes, other_hashes[-1])]
        if not sample or len(sample) < min(_MIN_SAMPLE_SIZE, len(own_hashes)):
            return 0
        return len(set(sample).intersection(other_hashes)) / len(sample)


@lru_cache(512)
def _split_sketch(sketch: str) -> tuple[str, ...]:
    return tuple(sketch[i : i + _HASH_DIGITS] for i in range(0, len(sketch), _HASH_DIGITS))
