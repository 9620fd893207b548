"""Resolve each episode's model: merge spellings, resolve aliases and impute missing values."""

import re
from collections.abc import Sequence

import numpy as np

from skillcull.shadow.statistics.episode_log import CategoricalColumn, EpisodeLog
from skillcull.shadow.statistics.lift import BoolArray, IntArray

_MAX_MODELS_WITH_ALIASES = 64
_PLACEHOLDERS = {"", "unknown", "default", "auto", "<synthetic>"}
# A provider's path or Bedrock prefix; then Bedrock's version, `-latest` or a context size.
_AFFIXES = re.compile(r"^.*/|^(?:[a-z-]+\.)?anthropic\.|-v\d+:\d+$|-latest$|\[\w+\]$")
_DATE_SUFFIX = re.compile(r"-(20\d\d)-?(\d\d)-?(\d\d)$")


def normalize_model_name(name: str | None) -> str | None:
    """Return one key for all spellings of a model. Snapshots of different dates stay distinct."""
    key = re.sub(r"[.@_ ]", "-", _AFFIXES.sub("", (name or "").strip().lower()))
    return None if key in _PLACEHOLDERS else _DATE_SUFFIX.sub(r"-\1\2\3", key)


def resolve_models(log: EpisodeLog) -> CategoricalColumn:
    """Return the model of each episode, named by the first spelling in the log.

    An alias, or a missing model, stands for the matching model in live use at the time.
    Code 0 remains for the episodes of a harness that never reports its model.
    """
    logged = log.labels["model"]
    spellings: dict[str | None, str | None] = {None: None}
    logged_keys = [normalize_model_name(name) for name in logged.names]
    for key, name in zip(logged_keys, logged.names, strict=True):
        spellings.setdefault(key, name)
    code_by_key = {key: code for code, key in enumerate(spellings)}
    codes = np.array([code_by_key[key] for key in logged_keys], np.intp)[logged.codes]
    _fill_aliases(codes, list(spellings), log.is_live)
    if codes.any() and not codes.all():
        _fill_missing(codes, log.labels["harness"].codes, log.is_live)
    return CategoricalColumn(codes, list(spellings.values()))


def _fill_aliases(codes: IntArray, keys: Sequence[str | None], is_live: BoolArray) -> None:
    frequent = np.argsort(-np.bincount(codes))[:_MAX_MODELS_WITH_ALIASES]
    named = {code: key for code in frequent if (key := keys[code])}
    for code, alias in named.items():
        if targets := [other for other, key in named.items() if _is_alias(alias, key)]:
            sources = np.isin(codes, targets) & is_live
            _copy_from_previous(codes, np.flatnonzero(codes == code), np.flatnonzero(sources))


def _is_alias(alias: str, key: str) -> bool:
    """Return True for an undated name of a dated snapshot, or a family name such as `sonnet`."""
    return alias != key and (
        alias == _DATE_SUFFIX.sub("", key) or (alias.isalpha() and alias in key.split("-"))
    )


def _fill_missing(codes: IntArray, harnesses: IntArray, is_live: BoolArray) -> None:
    missing = np.flatnonzero(is_live & (codes == 0))
    known = np.flatnonzero(is_live & (codes > 0))
    for harness in np.unique(harnesses[missing]):
        sources = known[harnesses[known] == harness] if harness else known
        _copy_from_previous(codes, missing[harnesses[missing] == harness], sources)
    # A canary that names no model runs the agent's default one.
    _copy_from_previous(codes, np.flatnonzero(~is_live & (codes == 0)), np.flatnonzero(is_live))


def _copy_from_previous(codes: IntArray, targets: IntArray, sources: IntArray) -> None:
    """Give each target the code of the last source before it, or else of the first source."""
    if len(sources):
        codes[targets] = codes[sources[np.maximum(np.searchsorted(sources, targets) - 1, 0)]]
