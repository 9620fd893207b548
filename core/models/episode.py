"""The episode model: one task, with its offers, reads and outcomes."""

import os
import re
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from skillcull.core.models.enums import ContractStatus, FailureCategory, OutcomeSource, ReadChannel
from skillcull.core.redaction.redactor import redact, redact_label, redact_structure


def _parse_basic_format(value: Any) -> Any:
    """Parse ISO 8601 without separators. Pydantic takes `20270103` for seconds since 1970."""
    if isinstance(value, str) and re.fullmatch(r"\d{8}(T.*)?", value.strip()):
        return datetime.fromisoformat(value.strip())
    return value


def _convert_to_utc(value: datetime) -> datetime:
    if not 1970 <= value.year < 3000:
        raise ValueError("the year must be from 1970 to 2999")
    return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


Identifier = Annotated[str, Field(min_length=1, max_length=500)]
ShortText = Annotated[str, Field(max_length=4096)]
RedactedLabel = Annotated[ShortText, AfterValidator(redact_label)]
RedactedText = Annotated[str, AfterValidator(redact)]
UtcDatetime = Annotated[
    datetime, BeforeValidator(_parse_basic_format), AfterValidator(_convert_to_utc)
]
UnitInterval = Annotated[float, Field(ge=0, le=1)]
NonNegativeCount = Annotated[int, Field(ge=0, lt=2**53)]


class EpisodeModel(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class Offer(EpisodeModel):
    """One eligible skill, and whether the agent was shown it."""

    skill: Identifier
    offered: bool
    p: UnitInterval | None = None
    """The offer probability, or None if the offer was not randomised."""
    version: Identifier | None = None
    contract: ContractStatus | None = None
    """With `fails`, the skill was ineligible, and `excluded` has the reason."""
    excluded: RedactedText | None = None

    @model_validator(mode="after")
    def _validate_probability(self) -> Self:
        if self.p == (0 if self.offered else 1):
            raise ValueError(f"offered cannot be {str(self.offered).lower()} when p is {self.p:g}")
        return self


class Read(EpisodeModel):
    skill: Identifier
    version: Identifier | None = None
    via: ReadChannel | None = None
    contract: ContractStatus | None = None
    file: RedactedLabel | None = None
    size: NonNegativeCount | None = None
    """In bytes."""
    time: UtcDatetime | None = None
    id: Identifier | None = None
    """If None, the read is identified by its skill and its index among that skill's reads."""

    @property
    def is_direct(self) -> bool:
        """Whether the skill entered the context during this episode."""
        return self.via not in ("carried", "fetched")


class Outcome(EpisodeModel):
    reward: UnitInterval
    source: OutcomeSource
    failure: FailureCategory | None = None
    time: UtcDatetime | None = None
    note: RedactedText | None = None


class EpisodeMetadata(EpisodeModel):
    """The scalar fields of an episode: its task, environment and cost."""

    id: Identifier
    time: UtcDatetime | None = None
    conversation: ShortText | None = None
    task: RedactedText | None = None
    task_id: RedactedLabel | None = None
    task_type: RedactedLabel | None = None
    member: ShortText | None = None
    """The owner of the token that uploaded the episode to a team server."""
    harness: RedactedLabel | None = None
    model: RedactedLabel | None = None
    project: ShortText | None = None
    commit: ShortText | None = None
    """The commit at HEAD when the episode started."""
    end_commit: ShortText | None = None
    branch: RedactedLabel | None = None
    author: ShortText | None = None
    """A hash of the project's git author email."""
    changed_files: bool | None = None
    ungraded_reason: RedactedText | None = None
    """Why the verify command's result could not be attributed to the episode."""
    canary: ShortText | None = None
    """The id of the canary that this sandbox run belongs to."""
    turns: NonNegativeCount | None = None
    tokens: NonNegativeCount | None = None
    tool_errors: NonNegativeCount | None = None


class Episode(EpisodeMetadata):
    """A complete or partial episode. Recording merges it into the stored one of the same id."""

    offers: list[Offer] = []
    reads: list[Read] = []
    outcomes: list[Outcome] = []
    """In ascending precedence, so the effective outcome is last."""
    extra: Annotated[dict[str, Any], AfterValidator(lambda value: redact_structure(value))] = {}
    """The unknown fields of an imported episode."""

    @property
    def offers_and_reads(self) -> list[Offer | Read]:
        return [*self.offers, *self.reads]


def create_carried_read(skill: str, version: str | None = None) -> Read:
    return Read(skill=skill, version=version, via="carried", id=f"carried:{skill}")


def generate_id() -> str:
    return os.urandom(8).hex()


def get_utc_now() -> datetime:
    return datetime.now(UTC)
