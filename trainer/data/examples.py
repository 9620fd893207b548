"""The training data. It is stored in `job.json`, so a worker needs no ledger."""

from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

LabelProvenance = Literal["person", "canary", "success"]
"""The source of a label, in descending order of reliability."""


class SkillCard(NamedTuple):
    """A candidate skill for a slate."""

    name: str
    description: str
    version: str | None = None
    """The version in the object store, or None for a generated decoy."""
    text: str | None = None
    """The content of `SKILL.md`, if a teacher generated it."""


class SlateExample(BaseModel):
    task: str
    oracle: str | None
    """None if no skill on the slate fits."""
    provenance: LabelProvenance
    slate: list[str]
    misleading: list[str]
    sandbox_task: str | None = None
    """The name of the matching Harbor task, if the example can run in full mode."""


class SftDemonstration(BaseModel):
    """A successful trajectory, for the cold start."""

    example: SlateExample
    turns: list[dict[str, Any]]
    """Assistant messages and tool results."""


class SelectorDataset(BaseModel):
    cards: dict[str, SkillCard]
    train: list[SlateExample]
    held_out: list[SlateExample]
    demonstrations: list[SftDemonstration]
