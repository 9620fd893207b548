"""Splits text into words, and hashes their stems to integer terms."""

import re
import unicodedata
from functools import lru_cache
from zlib import crc32

from Stemmer import Stemmer

_UNSPACED_SCRIPT = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
_WORD = re.compile(r"[^\W_]+")
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a an and are as at be but by can do for from has have how i if in is it its me my need
        of on or our please should so that the this to use using want we what when which will with
        you your s t m d ll re ve""",
    )
)
_STEMMER = Stemmer("english", 0)


def extract_terms(text: str) -> list[int]:
    """Return the CRC-32 of each word's stem, in order and without stop words."""
    return list(filter(None, map(_hash_word, _split_words(text))))


def extract_content_words(text: str) -> set[str]:
    return set(_split_words(text)) - _STOP_WORDS


@lru_cache(2**16)
def _hash_word(word: str) -> int | None:
    return None if word in _STOP_WORDS else crc32(_STEMMER.stemWord(word).encode())


def _split_words(text: str) -> list[str]:
    """Scripts written without spaces become single characters and overlapping pairs."""
    if not text.isascii():
        text = _UNSPACED_SCRIPT.sub(_expand_ngrams, unicodedata.normalize("NFKC", text))
    return _WORD.findall(text.lower())


def _expand_ngrams(match: re.Match[str]) -> str:
    run = match[0]
    pairs = (run[start : start + 2] for start in range(len(run) - 1))
    return f" {' '.join(pairs)} {' '.join(run)} "
