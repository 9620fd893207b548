"""Episode handles with a checksum, which any replica can validate without the ledger."""

import os

from skillcull.core.utils.hashing import compute_digest

_RANDOM_DIGITS = 14
_CHECKSUM_DIGITS = 8


def generate_handle(member: str | None) -> str:
    return _append_checksum(os.urandom(_RANDOM_DIGITS // 2).hex(), member)


def is_valid_handle(member: str | None, handle: str) -> bool:
    """Reject a handle that a model invented, or that was issued to another `member`."""
    return handle.isalnum() and handle == _append_checksum(handle[:_RANDOM_DIGITS], member)


def _append_checksum(random_hex: str, member: str | None) -> str:
    return random_hex + compute_digest(random_hex, member)[:_CHECKSUM_DIGITS]
