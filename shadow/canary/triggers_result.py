"""The read rates of a trigger test, and the skills that the tested skill is confused with."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist, mean

from pydantic import BaseModel

from skillcull.sandboxes.cases.case import CaseOrigin

_Z_95 = NormalDist().inv_cdf(0.975)


class QueryResult(BaseModel):
    query: str
    should_trigger: bool
    expected_skill: str | None = None
    runs: int
    reads: int
    """The number of runs that read the tested skill."""
    read_instead: dict[str, int] = {}
    """The number of runs that read each other skill first."""


class ReadRate(BaseModel):
    """The mean of the queries' read rates, and a 95% interval for new queries of the same kind."""

    rate: float
    low: float
    high: float
    queries: int
    runs: int


class SkillConfusion(BaseModel):
    skill: str
    read_instead: int
    """The number of runs that read it where the tested skill was expected."""
    displaced: int
    """The number of runs that read the tested skill where it was expected."""


class TriggerResult(BaseModel):
    skill: str
    should_trigger: ReadRate | None
    should_not_trigger: ReadRate | None
    confusions: list[SkillConfusion]
    queries: list[QueryResult]
    origin: CaseOrigin
    library_size: int
    runs: int
    pending_runs: int
    faults: dict[str, int] = {}
    """The number of this command's runs that are not counted, by the kind of fault."""
    paused: str | None = None
    broken: str | None = None
    """The last fault, if faults stopped the test or no run is counted."""


def estimate_read_rate(queries: Sequence[QueryResult]) -> ReadRate | None:
    """Return a Wilson interval in which each query is one observation.

    Repeats of a query are correlated. A rate in [0, 1] has at most the variance of a Bernoulli
    variable with the same mean, so the interval holds for any correlation.
    """
    rates = [query.reads / query.runs for query in queries if query.runs]
    if not rates:
        return None
    rate, shrinkage = mean(rates), _Z_95**2 / len(rates)
    center = (rate + shrinkage / 2) / (1 + shrinkage)
    radius = math.sqrt(shrinkage * (rate * (1 - rate) + shrinkage / 4)) / (1 + shrinkage)
    return ReadRate(
        rate=round(rate, 4),
        low=round(max(0, center - radius), 4),
        high=round(center + radius, 4),
        queries=len(rates),
        runs=sum(query.runs for query in queries),
    )


def list_confusions(queries: Sequence[QueryResult]) -> list[SkillConfusion]:
    read_instead, displaced = Counter[str](), Counter[str]()
    for query in queries:
        if query.should_trigger:
            read_instead.update(query.read_instead)
        elif query.expected_skill:
            displaced[query.expected_skill] += query.reads
    return [
        SkillConfusion(skill=name, read_instead=read_instead[name], displaced=displaced[name])
        for name, _ in (read_instead + displaced).most_common()
    ]
