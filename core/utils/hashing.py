"""Stable digests. Stored ids depend on them, so the algorithm must never change."""

import hashlib


def compute_digest(*parts: object, length: int = 16) -> str:
    """Return the first `length` hex digits of the SHA-256 of the ASCII repr of `parts`."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:length]
