"""Exceptions whose messages are shown to the user."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class SkillcullError(Exception):
    """The base class. The CLI prints the message without a traceback."""


class InvalidInputError(SkillcullError):
    """An argument, a request or a file's content is malformed or contradictory."""


class LimitExceededError(InvalidInputError):
    """An input is over a documented limit of size, count or nesting."""


class ConfigurationError(SkillcullError):
    """A setting or an environment variable is missing or invalid."""


class NotFoundError(SkillcullError):
    """A named skill, episode, release, task or file does not exist."""


class ConflictError(SkillcullError):
    """The operation is not possible in the current state."""


class MissingDependencyError(SkillcullError):
    """A required program or optional package is not installed."""


class ExternalServiceError(SkillcullError):
    """A subprocess or a remote service failed."""


class LedgerUnavailableError(SkillcullError):
    """The ledger is locked, full, corrupt or from a newer version."""


class UnstorableValueError(SkillcullError):
    """The database rejects a value, so a retry would fail too."""


def format_validation_error(error: "ValidationError") -> str:
    """Format the first invalid field and its message. Omit the value, which may be a secret."""
    first_error = error.errors()[0]
    field = "".join(
        f"[{part}]" if isinstance(part, int) else f".{part}" for part in first_error["loc"]
    )
    message = first_error["msg"].removeprefix("Value error, ")
    return f"{field.lstrip('.')}: {message}" if field else message
