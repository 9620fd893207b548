"""The JSON request and response bodies of the team API."""

from pathlib import PurePosixPath
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from skillcull.core.models.commit import GitCommit
from skillcull.core.models.enums import FailureCategory
from skillcull.core.models.episode import Episode, Identifier, ShortText, UnitInterval
from skillcull.core.redaction.redactor import redact

MAX_BODY_BYTES = 16 * 2**20
MAX_EPISODES = 200
MAX_FILES = 500


def _validate_relative_path(path: str) -> str:
    parsed = PurePosixPath(path)
    if not parsed.parts or parsed.is_absolute() or ".." in parsed.parts or "\0" in path:
        raise ValueError("the path resolves outside its directory")
    return path


RelativePath = Annotated[str, AfterValidator(_validate_relative_path)]
RedactedLabel = Annotated[ShortText, AfterValidator(redact)]
ObjectKey = Annotated[str, Field(pattern=r"^[0-9a-f]{16,64}$")]


class TeamMessage(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class CatalogueResponse(TeamMessage):
    release: str
    lineages: str = "[]"
    """The lineages that the blocks and retirements in `release` apply to, as JSON."""
    skills: dict[RelativePath, dict[RelativePath, ObjectKey]]
    """Maps each skill directory to the digests of its files."""
    programs: list[ObjectKey] = []
    """The digests of executable files."""
    objects: list[ObjectKey]
    """Other objects that the release needs: its ranker, and the rewrites on trial."""


class FilesRequest(TeamMessage):
    keys: list[ObjectKey] = Field(min_length=1, max_length=MAX_FILES)


class FilesResponse(TeamMessage):
    contents: list[bytes]
    """The contents of the first requested keys, as many as fit in one response."""


class EpisodesRequest(TeamMessage):
    episodes: list[Episode] = Field(max_length=MAX_EPISODES)


class OutcomeRequest(TeamMessage):
    episodes: list[Identifier] = Field(default=[], max_length=10_000)
    commit: GitCommit | None = None
    reward: UnitInterval
    failure: FailureCategory | None = None
    note: RedactedLabel | None = None


class ForgetRequest(TeamMessage):
    field: Literal["project", "conversation", "task"]
    value: ShortText


class ApplyRequest(TeamMessage):
    ids: list[Identifier] = Field(min_length=1, max_length=1_000)


class RollbackRequest(TeamMessage):
    to: int | None = Field(default=None, ge=0, lt=2**31)


class DecisionRequest(TeamMessage):
    action: Literal["pin", "unpin", "block", "restore", "retire", "unlist"]
    skill: Identifier
    reason: RedactedLabel = ""


class ReportRequest(TeamMessage):
    format: Literal["markdown", "json", "html"] = "markdown"
    fail_on: list[Identifier] = []
    since: float | None = Field(default=None, ge=0, lt=2**33)
    """A Unix time."""
    model: Identifier | None = None
    project: str | None = Field(default=None, min_length=1, max_length=4_096, pattern="^[^\\x00]*$")


class TextResponse(TeamMessage):
    text: str
    findings: list[str] = []
    """The findings that matched `fail_on`, or the reasons for rejected episodes."""
    is_filtered: bool = False
    """Whether a report applied the request's filters, which an older server ignores."""
