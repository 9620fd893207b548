"""Find bodies and descriptions that exceed their size limits."""

from collections.abc import Iterator, Mapping
from typing import Any

from skillcull.contracts.lint.finding import LintFinding, LintRule

MAX_BODY_BYTES = 40_000
"""About 10,000 tokens, above which Codex truncates the middle of a tool result."""
MAX_DESCRIPTION_LENGTH = 1_024
"""The Agent Skills standard's limit."""


def check_size(fields: Mapping[str, Any], body: str) -> Iterator[LintFinding]:
    if (length := len(fields.get("description", ""))) > MAX_DESCRIPTION_LENGTH:
        yield LintFinding(
            LintRule.OVERSIZED,
            f"The description has {length:,} characters, and the standard allows "
            f"{MAX_DESCRIPTION_LENGTH:,}. Say only what the skill does and when to use it.",
        )
    if (size := len(body.encode(errors="replace"))) > MAX_BODY_BYTES:
        yield LintFinding(
            LintRule.OVERSIZED,
            f"The body has {size:,} bytes, and over {MAX_BODY_BYTES:,} may not be read whole. "
            "Move the details into files that it links to.",
        )
