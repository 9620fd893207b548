"""The metadata of a git commit that attributing a test result needs."""

import re
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field

from skillcull.core.models.episode import ShortText
from skillcull.core.utils.git import run_git
from skillcull.core.utils.hashing import compute_digest

_HEADER_PATTERN = re.compile(
    r"^parent (\w+)$|^author .*<(.*)> |^committer .* (\d+) \S+$", re.MULTILINE
)


class GitCommit(BaseModel):
    hash: str = Field(min_length=1, max_length=200)
    parent: str = Field(default="", max_length=200)
    """Empty for a merge commit, which has no changes of its own on top of one parent."""
    time: int = Field(default=0, ge=0, lt=2**40)
    author: ShortText | None = None
    branches: list[ShortText] = []

    @classmethod
    def from_revision(cls, project: Path, revision: str) -> Self:
        """Read `revision` from `project`. If git cannot resolve it, use it as the hash."""
        full_hash = run_git(
            project, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"
        )
        if not full_hash:
            return cls(hash=revision[:200])
        # The raw object has the parent's hash even in a shallow clone.
        header = (run_git(project, "cat-file", "commit", full_hash.strip()) or "").partition(
            "\n\n"
        )[0]
        parents, authors, times = (
            [*filter(None, group)] for group in zip(*_HEADER_PATTERN.findall(header), strict=True)
        )
        refs = run_git(
            project, "for-each-ref", "--format=%(refname)", "--contains", full_hash.strip()
        )
        return cls(
            hash=full_hash.strip(),
            parent=parents[0] if len(parents) == 1 else "",
            time=int(times[0]),
            author=hash_author_email(authors[0]) if authors else None,
            branches=re.findall(r"^refs/(?:heads|remotes/[^/]+)/(.+)$", refs or "", re.MULTILINE),
        )


def hash_author_email(email: str) -> str:
    return compute_digest(email.strip().lower())


def format_no_episodes_message(commit: GitCommit) -> str:
    merge_hint = "" if commit.parent else " For a merge, name the head of the branch instead."
    return (
        f"No episode made {commit.hash[:12]}, or changed files on top of its parent, such that a "
        f"test result can be attributed to it (see `skillcull verify`).{merge_hint}"
    )
