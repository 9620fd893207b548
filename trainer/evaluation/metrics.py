"""The paper's selection metrics, with bootstrap intervals over tasks."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from skillcull.shadow.statistics.verdict import EffectEstimate
from skillcull.trainer.data.examples import SlateExample

MIN_HELD_OUT_TASKS = 20
"""A bootstrap interval is unreliable with fewer tasks."""

_RESAMPLE_COUNT = 5_000

SkillChoices = Sequence[Sequence[str]]
"""The skills read, for each example."""


class SelectorMetrics(BaseModel):
    oracle_exposure: EffectEstimate | None
    misleading_exposure: EffectEstimate | None
    """Among the slates that have a misleading skill."""
    clean_single_oracle: EffectEstimate | None
    rightly_read_nothing: EffectEstimate | None
    """Among the slates with no oracle."""


def compute_metrics(examples: Sequence[SlateExample], choices: SkillChoices) -> SelectorMetrics:
    pairs = [(example, set(reads)) for example, reads in zip(examples, choices, strict=True)]
    read_oracle = [example.oracle in reads for example, reads in pairs if example.oracle]
    read_misleading = [
        not reads.isdisjoint(example.misleading) for example, reads in pairs if example.misleading
    ]
    read_nothing = [not reads for example, reads in pairs if not example.oracle]
    return SelectorMetrics(
        oracle_exposure=bootstrap_mean(read_oracle),
        misleading_exposure=bootstrap_mean(read_misleading),
        clean_single_oracle=bootstrap_mean(_score_clean_reads(examples, choices)),
        rightly_read_nothing=bootstrap_mean(read_nothing),
    )


def compute_gain(
    examples: Sequence[SlateExample], new_choices: SkillChoices, old_choices: SkillChoices
) -> EffectEstimate | None:
    """Return the paired change in the rate of reading only the oracle, or None if data is scarce.

    Slates without an oracle are excluded, since search always selects a skill.
    """
    pairs = zip(
        _score_clean_reads(examples, new_choices),
        _score_clean_reads(examples, old_choices),
        strict=True,
    )
    differences = [after - before for after, before in pairs]
    return bootstrap_mean(differences) if len(differences) >= MIN_HELD_OUT_TASKS else None


def format_percentage_points(effect: EffectEstimate) -> str:
    return (
        f"{100 * effect.estimate:+.0f} points ({100 * effect.low:+.0f} to {100 * effect.high:+.0f})"
    )


def _score_clean_reads(examples: Sequence[SlateExample], choices: SkillChoices) -> list[bool]:
    return [
        {*reads} == {example.oracle}
        for example, reads in zip(examples, choices, strict=True)
        if example.oracle
    ]


def bootstrap_mean(values: Sequence[float]) -> EffectEstimate | None:
    """Return the mean with a deterministic 95% bootstrap interval, or None without values."""
    if not values:
        return None
    levels, counts = np.unique(np.array(values, float), return_counts=True)
    draws = np.random.default_rng(0).multinomial(len(values), counts / len(values), _RESAMPLE_COUNT)
    low, high = np.quantile(draws @ levels / len(values), [0.025, 0.975])
    return EffectEstimate(
        estimate=round(float(np.mean(values)), 4), low=round(low, 4), high=round(high, 4)
    )
