"""Clusters a library's duplicates, and caches the result so that `apply` sees what `report` did."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import combinations, product
from statistics import fmean
from typing import NamedTuple

from skillcull.core.config.settings import load_settings
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.search.retrieval.embedding import fetch_model_files, load_encoder
from skillcull.core.search.retrieval.postings import FloatArray
from skillcull.shadow.usage.duplicates.features import (
    PairFeatures,
    compute_pair_features,
    select_candidate_pairs,
)
from skillcull.shadow.usage.duplicates.profile import SkillProfile, build_profile
from skillcull.shadow.usage.duplicates.rules import is_compatible, is_duplicate

MAX_CLUSTER_SIZE = 8

_CACHE_KEY = "duplicates-1"
"""Increment the suffix when the rules change."""

EmbeddingLoader = Callable[[Sequence[str]], Mapping[str, FloatArray]]


class SkillCluster(NamedTuple):
    names: list[str]
    similarity: float


def load_clusters(library: SkillLibrary) -> list[SkillCluster]:
    """Return the cached clusters, or else compute them. The model is never downloaded here."""
    if cached := library.get_cached_value(_CACHE_KEY):
        return [SkillCluster(*row) for row in cached["clusters"]]
    settings = load_settings(library.home).search
    lacks_model = False

    def load_embeddings(names: Sequence[str]) -> Mapping[str, FloatArray]:
        nonlocal lacks_model
        embeddings = library.load_embeddings(
            names if settings.meaning else (),
            lambda: load_encoder(fetch_model_files(settings, download=False)),
        )
        lacks_model = len(embeddings) < len(names)
        return embeddings

    profiles = [build_profile(s, library.read_skill_text(s)) for s in library.list_skills()]
    clusters = compute_clusters(profiles, load_embeddings)
    library.set_cached_value(_CACHE_KEY, {"clusters": clusters, "lacks_model": lacks_model})
    return clusters


def invalidate_clusters(library: SkillLibrary) -> None:
    """Drop clusters that were computed without the model, if it is now on disk.

    Only `report` calls this, so that `apply` publishes nothing that the report did not show.
    """
    cached = library.get_cached_value(_CACHE_KEY)
    if not cached or not cached["lacks_model"]:
        return
    if fetch_model_files(load_settings(library.home).search, download=False):
        library.set_cached_value(_CACHE_KEY, None)


def compute_clusters(
    profiles: Sequence[SkillProfile], load_embeddings: EmbeddingLoader
) -> list[SkillCluster]:
    """Return disjoint clusters, in which every pair is a duplicate or compatible.

    Args:
        load_embeddings: Returns the embeddings that it has for the given names. It is asked only
            about pairs that words leave undecided.
    """
    names = [profile.skill.name for profile in profiles]

    @cache
    def get_features(first: int, second: int) -> PairFeatures:
        return compute_pair_features(profiles[first], profiles[second])

    possible = [p for p in select_candidate_pairs(profiles) if is_duplicate(get_features(*p), 1)]
    undecided = {i for pair in possible if not is_duplicate(get_features(*pair)) for i in pair}
    embeddings = load_embeddings([names[index] for index in sorted(undecided)])

    def is_duplicate_pair(first: int, second: int) -> bool:
        vectors = [embeddings[names[i]] for i in (first, second) if names[i] in embeddings]
        similarity = float(vectors[0] @ vectors[1]) if len(vectors) == 2 else 0
        return is_duplicate(get_features(first, second), similarity)

    members: dict[int, tuple[int, ...]] = {index: (index,) for index in range(len(profiles))}
    for first, second in sorted(possible, key=lambda pair: -get_features(*pair).text_similarity):
        left, right = members[first], members[second]
        if left == right or len(left + right) > MAX_CLUSTER_SIZE:
            continue
        # Complete linkage: checking every pair prevents chains of loosely related skills.
        if is_duplicate_pair(first, second) and all(
            is_duplicate_pair(*pair) or is_compatible(get_features(*pair))
            for pair in map(sorted, product(left, right))
        ):
            members |= dict.fromkeys(left + right, tuple(sorted(left + right)))
    return [
        SkillCluster(
            [names[index] for index in indexes],
            round(fmean(get_features(*p).text_similarity for p in combinations(indexes, 2)), 2),
        )
        for indexes in sorted(set(members.values()))
        if len(indexes) > 1
    ]
