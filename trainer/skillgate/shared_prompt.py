"""Run a group's prompt through the model once, and let all its rollouts attend to it.

In select mode the prompt is dozens of times longer than a completion, and dominates the cost.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache
from transformers.modeling_outputs import CausalLMOutputWithPast

_PADDING, _PROMPT = -1, 0
# vLLM pins a transformers version from before this argument was renamed.
_CACHE_ARGUMENT = (
    "cache" if "cache" in CausalLMOutputWithPast.__annotations__ else "past_key_values"
)


def supports_prompt_sharing(model: Any) -> bool:
    """Whether the model uses full attention that accepts a custom 4D mask."""
    config = model.config
    layers = set(getattr(config, "layer_types", None) or ["full_attention"])
    has_sliding_window = getattr(config, "sliding_window", None) and not hasattr(
        config, "layer_types"
    )
    accepts_custom_mask = config._attn_implementation in ("sdpa", "eager")
    return accepts_custom_mask and layers == {"full_attention"} and not has_sliding_window


def compute_shared_logps(
    model: Any, ids: Tensor, mask: Tensor, completion_length: int, dtype: torch.dtype
) -> Tensor:
    """Return per-token log-probabilities for left-padded prompts and right-padded completions."""
    prompts = [
        row[:-completion_length][row_mask[:-completion_length] > 0]
        for row, row_mask in zip(ids, mask, strict=True)
    ]
    completions = [
        row[-completion_length:][row_mask[-completion_length:] > 0]
        for row, row_mask in zip(ids, mask, strict=True)
    ]
    groups = [list(rows) for _, rows in groupby(range(len(ids)), lambda row: prompts[row].tolist())]
    packed = [_pack_group(prompts[rows[0]], [completions[row] for row in rows]) for rows in groups]
    tokens, positions, branches, labels = (
        pad_sequence(
            [tensors[part] for tensors in packed], batch_first=True, padding_value=padding_value
        )
        for part, padding_value in enumerate((0, 0, _PADDING, -100))
    )
    attention = _build_attention_mask(branches, branches, dtype)
    output = model(
        input_ids=tokens,
        position_ids=positions,
        attention_mask=attention,
        labels=labels,
        fused_lm_head=True,
    )
    loss_mask = labels[:, 1:] != -100
    values = output.log_probs[:, -loss_mask.size(1) :][loss_mask]
    logps: Tensor = values.new_zeros(len(ids), completion_length)
    return logps.masked_scatter(mask[:, -completion_length:] > 0, values)


@torch.no_grad()
def sample_completions(
    model: Any,
    prompts: Sequence[Sequence[int]],
    group_size: int,
    *,
    max_new_tokens: int,
    temperature: float,
    stop_token_ids: Sequence[int],
) -> list[list[int]]:
    """Sample `group_size` completions per prompt from one KV cache. Temperature 0 is greedy."""
    device, dtype = model.device, model.dtype
    rows = [torch.tensor(prompt, device=device) for prompt in prompts]
    tokens = pad_sequence([row[:-1] for row in rows], batch_first=True, padding_side="left")
    prompt_mask = pad_sequence(
        [row[:-1] * 0 + 1 for row in rows], batch_first=True, padding_side="left"
    )
    positions = (prompt_mask.cumsum(1) - 1).clamp(min=0)
    cache = {_CACHE_ARGUMENT: DynamicCache(config=model.config), "use_cache": True}
    model(
        input_ids=tokens,
        attention_mask=prompt_mask,
        position_ids=positions,
        logits_to_keep=1,
        **cache,
    )
    key_branches = prompt_mask + _PADDING
    branches = torch.arange(1, group_size + 1, device=device).expand(len(rows), group_size)
    last_tokens = torch.stack([row[-1:] for row in rows]).expand_as(branches)
    position = prompt_mask.sum(1, keepdim=True).expand_as(branches)
    done, sampled = torch.zeros_like(branches, dtype=torch.bool), []
    for step in range(max_new_tokens):
        key_branches = torch.cat([key_branches, branches], dim=1)
        logits = model(
            input_ids=last_tokens,
            position_ids=position + step,
            attention_mask=_build_attention_mask(branches, key_branches, dtype),
            **cache,
        ).logits.float()
        last_tokens = _sample_tokens(logits, temperature)
        sampled.append(last_tokens.masked_fill(done, _PADDING))
        done = done | torch.isin(last_tokens, torch.tensor(stop_token_ids, device=device))
        if done.all():
            break
    completions = torch.stack(sampled, dim=-1).flatten(0, 1).tolist()
    return [[token for token in completion if token != _PADDING] for completion in completions]


def _pack_group(prompt: Tensor, completions: list[Tensor]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Pack a group into one sequence, and return its tokens, positions, branch ids and labels.

    Each branch starts with the prompt's last token, which predicts the completion's first token.
    """
    prefix, last = prompt[:-1], prompt[-1:]
    suffixes = [torch.cat([last, completion]) for completion in completions]
    positions = torch.arange(len(prompt) + max(map(len, completions)), device=prompt.device)
    suffix_positions = [positions[len(prefix) :][: len(suffix)] for suffix in suffixes]
    suffix_branches = [suffix * 0 + number for number, suffix in enumerate(suffixes, 1)]
    suffix_labels = [torch.cat([last * 0 - 100, completion]) for completion in completions]
    return (
        torch.cat([prefix, *suffixes]),
        torch.cat([positions[: len(prefix)], *suffix_positions]),
        torch.cat([prefix * 0 + _PROMPT, *suffix_branches]),
        torch.cat([prefix * 0 - 100, *suffix_labels]),
    )


def _build_attention_mask(queries: Tensor, keys: Tensor, dtype: torch.dtype) -> Tensor:
    """A token attends causally to the prompt and its branch. `queries` is a suffix of `keys`."""
    order = torch.arange(keys.size(1), device=keys.device)
    is_causal = order <= order[-queries.size(1) :, None]
    is_visible = (keys[:, None] == _PROMPT) | (keys[:, None] == queries[:, :, None])
    is_masked = ~(is_causal & is_visible)[:, None]
    return torch.zeros_like(is_masked, dtype=dtype).masked_fill(is_masked, torch.finfo(dtype).min)


def _sample_tokens(logits: Tensor, temperature: float) -> Tensor:
    if not temperature:
        return logits.argmax(-1)
    probabilities = (logits / temperature).softmax(-1)
    return torch.multinomial(probabilities.flatten(0, 1), 1).view(logits.shape[:2])
