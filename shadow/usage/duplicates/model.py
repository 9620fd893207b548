"""The result of duplicate detection. The field names are JSON keys."""

from pydantic import BaseModel


class DuplicateGroup(BaseModel):
    skills: list[str]
    """`keep`, then the other members. A skill belongs to at most one group."""
    keep: str
    keep_reason: str
    """A phrase that completes "Keep NAME: ", such as "it is read most (12 reads)"."""
    differences: dict[str, str]
    """One line for each member: its size, and the topics that only it covers."""
    removable: list[str]
    """The other members that may be unlisted: not pinned, without a `helps` verdict,
    redundant by reads and similarity, and listed only where `keep` is."""
    similarity: float
    """The mean lexical similarity of the pairs of members, from 0 to 1."""
    tokens_saved: int
    """What unlisting `removable` saves, per conversation."""
