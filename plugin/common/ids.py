"""Derive the ids that hooks and the transcript importer share, so that events deduplicate."""

from skillcull.core.utils.hashing import compute_digest


def derive_episode_id(conversation: str, prompt_key: str) -> str:
    """`prompt_key` is the harness's own id for the prompt, or else from `derive_prompt_key`."""
    return compute_digest(conversation, prompt_key)


def derive_prompt_key(prompt: str, repeat_count: int) -> str:
    """For harnesses without prompt ids. `repeat_count` counts earlier identical prompts."""
    return compute_digest(prompt.strip(), repeat_count)


def derive_read_id(call_id: str | None, skill: str) -> str:
    """`skill` is the harness's name for it. Without `call_id`, an episode's reads of it merge."""
    return compute_digest(call_id, skill)
