"""Load the policy model, and render examples with its chat template."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from peft import AutoPeftModelForCausalLM, LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl.chat_template_utils import qwen2_5_chat_template

from skillcull.plugin.selector import selector_prompt
from skillcull.sandboxes.agents.tools import SHELL_TOOL
from skillcull.trainer.data.examples import SkillCard, SlateExample


def load_policy(
    source: str | Path, lora_rank: int = 0, *, is_trainable: bool = True
) -> tuple[Any, Any]:
    """Return the model and tokenizer of `source`, which is a base model or a saved adapter.

    A non-zero `lora_rank` adds a new adapter to a base model.
    """
    tokenizer = AutoTokenizer.from_pretrained(source)
    if "tools" not in (tokenizer.chat_template or ""):  # SmolLM2's template has no tool calls.
        tokenizer.chat_template = qwen2_5_chat_template
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    is_adapter = Path(source, "adapter_config.json").exists()
    # In 16 bits, small updates to base weights round to zero, and CPU backward passes are slow.
    is_frozen_on_gpu = (is_adapter or lora_rank) and torch.cuda.is_available()
    dtype = "auto" if is_frozen_on_gpu or not is_trainable else torch.float32
    if is_adapter:
        adapted = AutoPeftModelForCausalLM.from_pretrained(
            source, is_trainable=is_trainable, dtype=dtype
        )
        return adapted, tokenizer
    model = AutoModelForCausalLM.from_pretrained(source, dtype=dtype)
    if not lora_rank:
        return model, tokenizer
    lora = LoraConfig(
        r=lora_rank, lora_alpha=2 * lora_rank, target_modules="all-linear", task_type="CAUSAL_LM"
    )
    return get_peft_model(model, lora), tokenizer


def render_prompt(
    tokenizer: Any,
    example: SlateExample,
    cards: Mapping[str, SkillCard],
    *,
    full_mode: bool = False,
    turns: Sequence[dict[str, Any]] = (),
    add_generation_prompt: bool = True,
) -> str:
    messages = selector_prompt.build_messages(example.task, [cards[name] for name in example.slate])
    tools = [selector_prompt.get_read_tool_schema(), *([SHELL_TOOL] if full_mode else [])]
    text: str = tokenizer.apply_chat_template(
        [*messages, *turns],
        tools=tools,
        tokenize=False,
        add_generation_prompt=add_generation_prompt,
        enable_thinking=False,
    )
    return text
