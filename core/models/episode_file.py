"""Read and write the public episode format, which is JSON Lines."""

import json
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import ConfigDict, ValidationError, field_validator, model_validator

from skillcull.core.errors import InvalidInputError, format_validation_error
from skillcull.core.models.enums import OutcomeSource
from skillcull.core.models.episode import (
    Episode,
    EpisodeMetadata,
    EpisodeModel,
    Identifier,
    Offer,
    Outcome,
    Read,
    UnitInterval,
    create_carried_read,
)
from skillcull.core.utils.text import read_numbered_lines

_EARLIEST_UNIX_TIME = 10**9
_YEAR_SECONDS = 365 * 24 * 3600
# The field that identifies an item in each list. `Episode.extra` holds the items' unknown fields
# under the list's name, which no unknown field of the line itself can have.
_ITEM_KEYS = {"offers": "skill", "read_log": "skill", "outcomes": "source"}
_ITEM_MODELS: dict[str, type[EpisodeModel]] = {
    "offers": Offer,
    "read_log": Read,
    "outcomes": Outcome,
}


class _FileRecord(EpisodeModel):
    model_config = ConfigDict(extra="allow")

    @field_validator("time", mode="before", check_fields=False)
    @classmethod
    def _reject_ambiguous_number(cls, value: Any) -> Any:
        """A number such as 20270103 or a spreadsheet's 46390 is a date, not a Unix time."""
        if re.fullmatch(r"-?[\d.]+", str(value)) and not (
            isinstance(value, str) and re.fullmatch(r"\d{8}", value)
        ):
            latest = time.time() + _YEAR_SECONDS
            if not any(_EARLIEST_UNIX_TIME <= float(value) / unit <= latest for unit in (1, 1000)):
                raise ValueError(
                    f"{value} is not a recent Unix time; use ISO 8601, such as 2027-01-03T10:00Z"
                )
        return value


class _FileOffer(Offer, _FileRecord):
    model_config = _FileRecord.model_config


class _FileRead(Read, _FileRecord):
    model_config = _FileRecord.model_config


class _FileOutcome(Outcome, _FileRecord):
    model_config = _FileRecord.model_config


class _EpisodeLine(EpisodeMetadata, _FileRecord):
    model_config = _FileRecord.model_config

    offers: list[_FileOffer] | None = None
    reads: list[Identifier] | None = None
    carried: list[Identifier] | None = None
    read_log: list[_FileRead] | None = None
    reward: UnitInterval | None = None
    source: OutcomeSource | None = None
    outcomes: list[_FileOutcome] | None = None

    @field_validator("offers")
    @classmethod
    def _reject_duplicate_offers(cls, offers: list[Offer] | None) -> list[Offer] | None:
        for skill, offer_count in Counter(offer.skill for offer in offers or ()).most_common(1):
            if offer_count > 1:
                raise ValueError(f"{skill} is listed more than once")
        return offers

    @model_validator(mode="after")
    def _validate_summary_fields(self) -> Self:
        if self.read_log and self.reads not in (None, _list_direct_reads(self.read_log)):
            raise ValueError("read_log: does not match reads; correct it or remove it")
        rewards = [outcome.reward for outcome in self.outcomes or ()]
        if rewards and self.reward is not None and self.reward not in rewards:
            raise ValueError("outcomes: does not match reward; correct it or remove it")
        return self

    def to_episode(self) -> Episode:
        outcomes: list[Outcome] = [_to_model(Outcome, item) for item in self.outcomes or ()]
        if self.reward is not None and not outcomes:
            # A reward without a source must not decide a verdict.
            outcomes = [Outcome(reward=self.reward, source=self.source or "claimed")]
        reads = [_to_model(Read, item) for item in self.read_log or ()] or [
            *(create_carried_read(skill) for skill in self.carried or ()),
            *(Read(skill=skill) for skill in self.reads or ()),
        ]
        metadata = {field: getattr(self, field) for field in _METADATA_FIELDS}
        return Episode(id=self.id, extra=self._collect_unknown_fields()).model_copy(
            update=metadata
            | {
                "offers": [_to_model(Offer, item) for item in self.offers or ()],
                "reads": reads,
                "outcomes": outcomes,
            }
        )

    def _collect_unknown_fields(self) -> dict[str, Any]:
        extra = dict(self.model_extra or {})
        for name, key in _ITEM_KEYS.items():
            items = getattr(self, name) or ()
            if any(item.model_extra for item in items):
                extra[name] = [[getattr(item, key), item.model_extra] for item in items]
        return extra


_METADATA_FIELDS = tuple(EpisodeMetadata.model_fields)
_Model = TypeVar("_Model", bound=EpisodeModel)


def _to_model(model: type[_Model], item: EpisodeModel) -> _Model:
    return model.model_construct(**vars(item))


def list_unknown_fields(episode: Episode) -> Iterator[str]:
    """Yield the name of each unknown field of an episode from `read_episodes`."""
    for name, value in episode.extra.items():
        if name in _ITEM_KEYS:
            yield from (f"{name}[].{field}" for _, fields in value for field in fields)
        elif not (episode.canary and name == "case_origin"):  # The report uses it.
            yield name


def parse_episode(line: str) -> Episode:
    """Parse one line of an episode file. Raises `ValidationError` if it is invalid."""
    return _EpisodeLine.model_validate_json(line).to_episode()


def read_episodes(path: Path) -> Iterator[tuple[int, Episode]]:
    """Yield each line number and episode. Raises `InvalidInputError` at the first invalid line."""
    for line_number, line in read_numbered_lines(path):
        try:
            yield line_number, parse_episode(line)
        except ValidationError as error:
            raise InvalidInputError(
                f"{path}, line {line_number}: {_describe_line_error(line, error)}"
            ) from None


def _describe_line_error(line: str, error: ValidationError) -> str:
    if error.errors()[0]["type"] == "string_unicode":
        return "it is not valid in the file's encoding; save the file as UTF-8"
    if line.strip() == "{" or line.lstrip().startswith("["):
        return "expected JSON Lines: one JSON object per line, with no enclosing array"
    return format_validation_error(error).replace(" at line 1 column", " at column")


def serialize_episode(episode: Episode) -> str:
    """Return the line for `episode`, without a trailing newline."""
    line: dict[str, Any] = episode.model_dump(mode="json", exclude_none=True)
    reads, outcomes, extra = line.pop("reads"), line.pop("outcomes"), line.pop("extra")
    for offer in line["offers"]:
        offer.setdefault("p", None)
    line["reads"] = _list_direct_reads(episode.reads)
    if carried := [read.skill for read in episode.reads if read.via == "carried"]:
        line["carried"] = carried
    if outcomes:
        line |= {"reward": outcomes[-1]["reward"], "source": outcomes[-1]["source"]}
    for name, items in (("offers", line["offers"]), ("read_log", reads), ("outcomes", outcomes)):
        if isinstance(stored := extra.get(name), list):
            _restore_unknown_fields(name, items, stored)
    if any(len(read) > 1 for read in reads):
        line["read_log"] = reads
    if len(outcomes) > 1 or any(len(outcome) > 2 for outcome in outcomes):
        line["outcomes"] = outcomes
    # `extra` may come from a team member's agent, so it never supplies a field of the format.
    return json.dumps(line | {k: v for k, v in extra.items() if k not in _EpisodeLine.model_fields})


def _restore_unknown_fields(name: str, items: list[dict[str, Any]], stored: list[Any]) -> None:
    """Match by key and then by order, since the ledger may hold more items than the file did."""
    remaining, known_fields = defaultdict(list), _ITEM_MODELS[name].model_fields
    for item in reversed(items):
        remaining[item[_ITEM_KEYS[name]]].append(item)
    for entry in stored:
        match entry:
            case [str(value), dict(fields)] if remaining[value]:
                unknown = {k: v for k, v in fields.items() if k not in known_fields}
                remaining[value].pop().update(unknown)


def _list_direct_reads(reads: Sequence[Read]) -> list[str]:
    return [read.skill for read in reads if read.is_direct]
