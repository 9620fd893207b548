"""A model that decides prose assertions."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Judge:
    name: str
    key: str
    """A digest shared by judges whose grades are comparable."""
    complete_text: Callable[[str], str]
    """Answers a prompt with no tools, skills or instruction files. Raises `FaultError`."""
