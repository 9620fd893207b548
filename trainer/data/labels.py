"""Derive oracle labels from logged episodes, and split them for training and evaluation."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import mean
from typing import Annotated, get_args

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field

from skillcull.core.models.episode import Episode
from skillcull.shadow.lifecycle.transitions import AssessedSkill
from skillcull.trainer.data.examples import LabelProvenance

_HELD_OUT_SHARE = 0.2

SkillNameList = Annotated[
    list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value or [])
]


class OracleLabel(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, extra="allow")

    task: str = Field(min_length=1, validation_alias=AliasChoices("task", "text"))
    oracles: SkillNameList = Field(validation_alias=AliasChoices("oracles", "oracle", "gold"))
    """The first is the oracle, and the rest are excluded from its slate. Empty if no skill fits."""
    misleading: SkillNameList = Field(
        default=[], validation_alias=AliasChoices("misleading", "not_gold")
    )
    provenance: LabelProvenance = "person"
    offered: list[str] = []
    task_id: str | None = None


def derive_labels(
    episodes: Iterable[Episode], assessed_skills: Mapping[str, AssessedSkill]
) -> Iterator[OracleLabel]:
    """Yield labels from explicit oracles, verified single-read successes and canary results."""
    trusted = {
        name
        for name, skill in assessed_skills.items()
        if skill.status.is_available and skill.assessment.verdict != "hurts"
    }
    arm_rewards: dict[tuple[str, str | None, str], dict[bool, list[float]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for episode in (episode for episode in episodes if episode.task):
        task, reward = episode.task or "", get_verified_reward(episode)
        offered = [offer.skill for offer in episode.offers]
        fields = {"task": task, "task_id": episode.task_id, "offered": offered}
        read_names = {read.skill for read in episode.reads if read.via != "fetched"}
        if isinstance(oracle := episode.extra.get("oracle"), str):
            yield OracleLabel.model_validate(fields | {"oracle": oracle})
        elif episode.canary and reward is not None:
            for offer in episode.offers:
                arm_rewards[task, episode.task_id, offer.skill][offer.offered].append(reward)
        elif (
            reward == 1
            and len(read_names) == 1
            and read_names <= trusted
            and any(read.is_direct for read in episode.reads)
        ):
            yield OracleLabel.model_validate(
                fields | {"oracle": read_names.pop(), "provenance": "success"}
            )
    for (task, task_id, skill), rewards in arm_rewards.items():
        if skill in trusted and len(rewards) == 2 and mean(rewards[True]) > mean(rewards[False]):
            yield OracleLabel(task=task, oracles=[skill], provenance="canary", task_id=task_id)


def get_verified_reward(episode: Episode) -> float | None:
    is_verified = episode.outcomes and episode.outcomes[-1].source == "verified"
    return episode.outcomes[-1].reward if is_verified else None


def select_strongest_labels(labels: Iterable[OracleLabel]) -> list[OracleLabel]:
    """Return one label per task: the one with the most reliable provenance."""
    by_task: dict[str, OracleLabel] = {}
    for label in sorted(
        labels, key=lambda label: get_args(LabelProvenance).index(label.provenance)
    ):
        by_task.setdefault(normalize_task(label.task), label)
    return list(by_task.values())


def split_labels(labels: Sequence[OracleLabel]) -> tuple[list[OracleLabel], list[OracleLabel]]:
    """Return the training labels and the held-out labels, which share no oracle and no task.

    The split depends on a hash, so successive runs hold out the same labels and are comparable.
    """
    parents: dict[str, str] = {}

    def find_root(key: str) -> str:
        while (parent := parents.setdefault(key, key)) != key:
            parents[key] = parents[parent]  # Path compression.
            key = parents[key]
        return key

    for label in labels:
        keys = [find_root(key) for key in _get_group_keys(label)]
        parents.update(dict.fromkeys(keys, min(keys)))
    splits: dict[bool, list[OracleLabel]] = {False: [], True: []}
    for label in labels:
        hash_fraction = (
            hashlib.sha256(ascii(find_root(_get_group_keys(label)[0])).encode()).digest()[0] / 256
        )
        splits[hash_fraction < _HELD_OUT_SHARE].append(label)
    return splits[False], splits[True]


def normalize_task(task: str) -> str:
    return " ".join(task.casefold().split())


def _get_group_keys(label: OracleLabel) -> list[str]:
    """Return the union-find keys. Oracle keys sort first, so one of them is the group's root."""
    task_id_keys = [f"task id {label.task_id}"] if label.task_id else []
    return [
        *(f"oracle {name}" for name in label.oracles),
        f"task {normalize_task(label.task)}",
        *task_id_keys,
    ]
