"""List the commits and episodes that may be tasks, without running anything."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from skillcull.core.models.episode import Episode
from skillcull.core.search.text.small_talk import is_small_talk
from skillcull.core.utils.file_types import is_documentation, is_test_path
from skillcull.core.utils.git import run_git
from skillcull.sandboxes.tasks.history.git_tree import GitTree
from skillcull.sandboxes.tasks.loader import MAX_INSTRUCTION_BYTES

MAX_COMMIT_COUNT = 500
MAX_EPISODE_COUNT = 200
MAX_SOURCE_FILE_COUNT = 15
MAX_SOURCE_LINE_COUNT = 600

_DIFF_OPTIONS = ("-z", "--numstat", "--no-renames", "--relative", "--ignore-submodules")
_NUMSTAT_ENTRY = re.compile(r"(\d+|-)\t(\d+|-)\t([^\0]+)")
_NOT_SOURCE = re.compile(
    r"(^|/)(\.[^/]+(/|$)|(package-lock\.json|pnpm-lock\.yaml|go\.sum|[^/]+\.lock)$)"
)
_TRAILER = re.compile(r"^(\w+(-\w+)*-(by|id)|git-svn-id): .*\n?", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Candidate:
    """A change to both tests and source files."""

    start: GitTree
    end: GitTree
    message: str
    test_paths: tuple[str, ...]
    source_paths: tuple[str, ...]
    logged_prompt: str | None = None
    read_skills: frozenset[str] = frozenset()

    @property
    def name(self) -> str:
        return f"commit-{self.end.commit[:10]}"

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


def list_candidates(project: Path, episodes: Sequence[Episode] = ()) -> list[Candidate]:
    """Return the changes with a logged prompt, then the other commits, each newest first.

    Args:
        episodes: Those of `project`, newest first.
    """
    commits = list(_list_commits(project))
    logged: list[Candidate] = []
    used_commits: set[str] = set()
    for candidate in _list_episode_changes(project, episodes, commits):
        revisions = f"{candidate.start.commit}..{candidate.end.commit}"
        covered_commits = set((run_git(project, "rev-list", revisions, "--") or "").split())
        if used_commits.isdisjoint(covered_commits):  # Overlapping tasks are not independent.
            logged.append(candidate)
            used_commits |= covered_commits
    return logged + [commit for commit in commits if commit.end.commit not in used_commits]


def _list_commits(project: Path) -> Iterator[Candidate]:
    log = run_git(
        project, "log", "--no-merges", "--no-show-signature", "--encoding=UTF-8", *_DIFF_OPTIONS,
        f"--max-count={MAX_COMMIT_COUNT}", "--format=%x00%x00%x00%H %P%n%B%x00", "HEAD", "--", ".",
    )  # fmt: skip
    seen_changes = set()
    for record in re.split(r"\0{3}(?=[\da-f]{40})", log or "")[1:]:
        header, _, numstat = record.partition("\0")
        hashes, _, message = header.partition("\n")
        commit, *parents = hashes.split()
        change = message, numstat.strip("\0")
        if parents and change not in seen_changes:  # A cherry-pick repeats a change.
            seen_changes.add(change)
            # With a path limit, `%P` is still the real parent: `--parents` would rewrite it.
            yield from _filter_change(project, parents[0], commit, message, numstat)


def _filter_change(
    project: Path, start_commit: str, end_commit: str, message: str, numstat: str
) -> Iterator[Candidate]:
    """Yield the change if it adds test content and changes a small amount of source."""
    test_paths, source_paths, line_count = [], [], 0
    for added, deleted, path in _NUMSTAT_ENTRY.findall(numstat):
        if is_test_path(path):
            test_paths += [path] if added != "0" else []
        elif not (is_documentation(path) or _NOT_SOURCE.search(path)):
            source_paths.append(path)
            line_count += 0 if added == "-" else int(added) + int(deleted)
    is_small = len(source_paths) <= MAX_SOURCE_FILE_COUNT and line_count <= MAX_SOURCE_LINE_COUNT
    if test_paths and source_paths and is_small:
        yield Candidate(
            GitTree(project, start_commit),
            GitTree(project, end_commit),
            _TRAILER.sub("", message).strip(),
            tuple(test_paths),
            tuple(source_paths),
        )


def _list_episode_changes(
    project: Path, episodes: Sequence[Episode], commits: Sequence[Candidate]
) -> Iterator[Candidate]:
    """Yield the changes that exactly one episode made, so that its prompt describes all of them."""
    changing = [
        episode
        for episode in episodes
        if episode.changed_files is not False and re.fullmatch(r"[\da-f]{7,}", episode.commit or "")
    ]
    start_counts = Counter((episode.commit or "")[:7] for episode in changing)
    for episode in changing:
        prompt, start, end = (episode.task or "").strip(), episode.commit or "", episode.end_commit
        is_usable = 0 < len(prompt.encode(errors="replace")) <= MAX_INSTRUCTION_BYTES
        if start_counts[start[:7]] > 1 or not is_usable or is_small_talk(prompt):
            continue
        if end and end[:7] != start[:7]:
            changes = list(_filter_range(project, start, end))
        else:  # The user committed the episode's changes later.
            changes = [
                commit
                for commit in commits
                if episode.changed_files and commit.start.commit.startswith(start)
            ]
        if len(changes) == 1:
            read_skills = frozenset(read.skill for read in episode.reads if read.is_direct)
            yield replace(changes[0], logged_prompt=prompt, read_skills=read_skills)


def _filter_range(project: Path, start: str, end: str) -> Iterator[Candidate]:
    if not re.fullmatch(r"[\da-f]{7,}", end):
        return
    start_commit = (run_git(project, "merge-base", start, end) or "").strip()
    if start_commit.startswith(start):
        header = run_git(project, "log", "-1", "--no-show-signature", "--format=%H%n%B", end, "--")
        end_commit, _, message = (header or "").partition("\n")
        numstat = run_git(project, "diff", *_DIFF_OPTIONS, start, end, "--") or ""
        yield from _filter_change(project, start_commit, end_commit, message, numstat)
