"""The access tokens of a team server. Only their hashes are stored."""

import hashlib
import json
import re
import secrets
import time
from typing import NamedTuple, get_args

from sqlalchemy import Connection, bindparam, insert, select, update

from skillcull.core.config.home import Home
from skillcull.core.errors import ConflictError, InvalidInputError, NotFoundError
from skillcull.core.ledger.tables import tokens
from skillcull.core.models.enums import TokenRole

_SELECT_UNREVOKED = select(tokens.c.digest, tokens.c.name, tokens.c.role).where(
    tokens.c.revoked.is_(None)
)
_SELECT_BY_DIGEST = _SELECT_UNREVOKED.where(tokens.c.digest == bindparam("digest"))


class TokenOwner(NamedTuple):
    name: str
    role: TokenRole

    def has_role(self, role: TokenRole) -> bool:
        """Whether the owner has `role` or a more privileged one."""
        return get_args(TokenRole).index(self.role) >= get_args(TokenRole).index(role)


def hash_token(token: str) -> str:
    """A token is 256 random bits, so it needs no salt or slow hash."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def issue_token(db: Connection, owner: TokenOwner) -> str:
    """Create a token for `owner`, and return its plain text.

    Raises:
        InvalidInputError: The name is malformed.
        ConflictError: The name already has an unrevoked token.
    """
    if not re.fullmatch(r"\w[\w.@+-]{0,99}", owner.name):
        raise InvalidInputError("A token's name must be 1 to 100 letters, digits or `.@+-_`.")
    if any(other.name == owner.name for other in load_token_owners(db).values()):
        raise ConflictError(f"{owner.name} has a token. Revoke it first.")
    token = f"skillcull_{secrets.token_hex(32)}"
    db.execute(
        insert(tokens).values(digest=hash_token(token), issued=time.time(), **owner._asdict())
    )
    return token


def revoke_token(db: Connection, name: str) -> None:
    """Raises `NotFoundError` if `name` has no unrevoked token."""
    statement = update(tokens).where(tokens.c.name == name, tokens.c.revoked.is_(None))
    if not db.execute(statement.values(revoked=time.time())).rowcount:
        raise NotFoundError(f"{name} has no token; see `skillcull token list`.")


def load_token_owners(db: Connection, digest: str | None = None) -> dict[str, TokenOwner]:
    """Return the owners of all unrevoked tokens, or only of `digest`, by token digest."""
    rows = (
        db.execute(_SELECT_BY_DIGEST, {"digest": digest})
        if digest
        else db.execute(_SELECT_UNREVOKED)
    )
    return {row.digest: TokenOwner(row.name, row.role) for row in rows}


def load_cached_token_owners(home: Home) -> dict[str, TokenOwner]:
    """Return the owners that a server cached on disk, for use while the ledger is unavailable."""
    try:
        cached = json.loads(home.tokens.read_bytes())
        return {digest: TokenOwner(*owner) for digest, owner in cached.items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}
