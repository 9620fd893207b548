"""Estimate token counts without a tokenizer. `benchmarks/token_estimates.py` measures the error."""

import string

ESTIMATE_METHOD = (
    "Tokens are estimated from counts of words, digits, punctuation and CJK characters. "
    "For skills, that is typically within 5% of the usage in real transcripts."
)

_BYTES_BY_CLASS = {
    b"a": string.ascii_lowercase.encode(),
    b"A": string.ascii_uppercase.encode(),
    b"0": string.digits.encode(),
    b".": string.punctuation.encode(),
    b" ": b" \t",
    b"n": b"\n",
    # The lead bytes of UTF-8: other alphabets, then symbols and emoji, then CJK.
    b"L": bytes(range(0xC2, 0xE2)),
    b"S": bytes([0xE2, *range(0xF0, 0xF5)]),
    b"C": bytes(range(0xE3, 0xF0)),
}
_CLASS_TABLE = b"".join(
    next((name for name, members in _BYTES_BY_CLASS.items() if byte in members), b"_")
    for byte in range(256)
)
# A least-squares fit to OpenAI's o200k_base tokenizer, on published skills.
_TOKENS_BY_PATTERN = {
    b" a": 0.83,
    b" A": 0.35,
    b" 0": 0.83,
    b".a": 0.83,
    b"..": -0.51,
    b"a": 0.04,
    b"A": 0.43,
    b"0": 0.81,
    b".": 0.79,
    b"n": 0.51,
    b"L": 0.28,
    b"S": 0.68,
    b"C": 0.77,
}
# Claude's tokenizer is not published. These are fitted to the usage in real transcripts.
_CLAUDE_RATIO = 1.15
_CLAUDE_EXTRA_PER_CJK_CHARACTER = 0.45


def estimate_tokens(text: str, *, is_claude: bool = True) -> int:
    """Return the tokens in `text` for a Claude model, or else for one of OpenAI's."""
    classes = text.encode(errors="replace").translate(_CLASS_TABLE)
    tokens = sum(classes.count(pattern) * weight for pattern, weight in _TOKENS_BY_PATTERN.items())
    if is_claude:
        tokens = tokens * _CLAUDE_RATIO + classes.count(b"C") * _CLAUDE_EXTRA_PER_CJK_CHARACTER
    return max(round(tokens), bool(text))
