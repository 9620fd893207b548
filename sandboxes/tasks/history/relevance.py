"""Select the candidates for which search would offer a skill."""

import posixpath
from collections.abc import Sequence
from contextlib import closing

from skillcull.core.library.index.database import SkillIndex
from skillcull.core.models.skill import Skill
from skillcull.core.search.relevance.classifier import load_relevance_model
from skillcull.core.search.retrieval.query import SearchQuery
from skillcull.core.search.searcher import IndexSearcher
from skillcull.core.utils.text import replace_surrogates
from skillcull.sandboxes.tasks.history.candidates import Candidate
from skillcull.sandboxes.tasks.history.git_tree import GitTree

# Many commits give as many chances of a false match as a library of many skills does.
_THRESHOLD_LIBRARY_SIZE = 50
_MIN_MATCH_COUNT = 3
"""In a long history, fewer matches than this are usually coincidences."""
_LANGUAGES = {
    ".py": "Python", ".js": "JavaScript", ".mjs": "JavaScript", ".cjs": "JavaScript",
    ".jsx": "JavaScript React", ".ts": "TypeScript", ".tsx": "TypeScript React", ".vue": "Vue",
    ".go": "Go Golang", ".rs": "Rust", ".java": "Java", ".kt": "Kotlin", ".rb": "Ruby",
    ".php": "PHP", ".cs": "C# .NET", ".cpp": "C++", ".swift": "Swift", ".sh": "shell Bash",
    ".sql": "SQL",
}  # fmt: skip


def select_relevant(
    candidates: Sequence[Candidate], name: str, description: str
) -> list[Candidate]:
    """Return the candidates in which the skill was read or for which it is relevant, in order.

    The index holds only this skill, and no embeddings, so the selection is the same on every
    machine and does not change with the user's library.
    """
    candidates = _exclude_skill_changes(candidates)
    name, description = replace_surrogates(name), replace_surrogates(description)
    skill = Skill(name, name, description, "", "", "", "SKILL.md", {}, {})
    with closing(SkillIndex(":memory:")) as index:
        index.sync_skills({name: skill}, lambda _: "")
        with index.open_searcher() as searcher:
            matches = [_is_match(searcher, _build_query(candidate)) for candidate in candidates]
    has_enough_matches = sum(matches) >= min(_MIN_MATCH_COUNT, len(candidates) / 2)
    return [
        candidate
        for candidate, is_match in zip(candidates, matches, strict=True)
        if name in candidate.read_skills or (is_match and has_enough_matches)
    ]


def _exclude_skill_changes(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Drop the changes to a skill's own files: the installed skill would contain the solution."""
    paths = GitTree(candidates[0].end.project, "HEAD").paths if candidates else {}
    prefixes = tuple(
        path[: -len("skill.md")] for path in paths if posixpath.basename(path).lower() == "skill.md"
    )
    return [
        candidate
        for candidate in candidates
        if not any(path.startswith(prefixes) for path in candidate.source_paths)
    ]


def _is_match(searcher: IndexSearcher, text: str) -> bool:
    if searcher.find_named_skills(text):
        return True
    query, model = SearchQuery.from_task(text), load_relevance_model()
    scores = searcher.compute_scores(query)
    if not (skill_ids := scores.get_ranked_ids()):
        return False
    [score] = model.compute_scores(searcher.compute_features(query, scores, skill_ids))
    return bool(score > model.get_threshold(_THRESHOLD_LIBRARY_SIZE))


def _build_query(candidate: Candidate) -> str:
    stems, extensions = zip(*map(posixpath.splitext, candidate.source_paths), strict=True)
    languages = dict.fromkeys(_LANGUAGES.get(extension, "") for extension in extensions)
    words = dict.fromkeys(part for stem in stems for part in stem.split("/"))
    text = candidate.logged_prompt or candidate.message
    return replace_surrogates(" ".join([text, *languages, *words]))
