"""A problem with when a skill is read. Its field names are keys of `report --json`."""

from typing import Literal

from pydantic import BaseModel, Field

MAX_WORDS = 5


class ReadProblem(BaseModel):
    skill: str
    kind: Literal["over-read", "missed"]
    episodes: int
    """`over-read`: the episodes in which the agent chose to read it. `missed`: the misses."""
    total_episodes: int
    """`over-read`: the episodes examined. `missed`: the misses plus the reading conversations."""
    example_prompts: list[str] = Field(default=[], exclude=True)
    """The only field with the user's text. Only the terminal shows it: documents get shared."""
    words: list[str] = []
    """Words of the skill's own text: those that cause the reads, or that the description lacks."""
    message: str
    tokens_saved: int = 0
    """The tokens of the needless reads, for each conversation."""
    command: str = ""


def format_words(words: list[str]) -> str:
    """Return, for example, `"a", "b" and "c"`."""
    *others, last = (f'"{word}"' for word in words)
    return f"{', '.join(others)} and {last}" if others else last
