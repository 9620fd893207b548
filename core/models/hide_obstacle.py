"""The reason why an agent keeps listing a skill that a release hides."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from skillcull.core.utils.text import format_count

_MAX_NAMES = 3


class HideObstacle(NamedTuple):
    agent_title: str
    cause: str
    """A clause without a full stop, which includes the remedy if there is one."""
    needs_install: bool = False
    """Whether `skillcull install` removes the obstacle."""
    allows_retirement: bool = False
    """Whether the obstacle applies only to a skill that must stay reachable."""


def describe_obstacles(obstacles: Iterable[tuple[str, HideObstacle]], verb: str) -> list[str]:
    """Return one sentence for each distinct obstacle, from pairs of a skill's name and obstacle.

    Args:
        verb: Joins the agent's title and the names, such as "still lists".
    """
    names_by_obstacle: dict[HideObstacle, list[str]] = defaultdict(list)
    for name, obstacle in obstacles:
        names_by_obstacle[obstacle].append(name)
    return [
        f"{obstacle.agent_title} {verb} {_format_names(names)}: {obstacle.cause}."
        for obstacle, names in names_by_obstacle.items()
    ]


def _format_names(names: list[str]) -> str:
    listed, other_count = ", ".join(names[:_MAX_NAMES]), len(names) - _MAX_NAMES
    return f"{listed} and {format_count(other_count, 'other skill')}" if other_count > 0 else listed
