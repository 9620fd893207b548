"""A tiny model with random weights, and a tokenizer trained on a few lines."""

import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast
from trl.chat_template_utils import qwen2_5_chat_template

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def format_read_call(name):
    return f'<tool_call>\n{{"name": "read_skill", "arguments": {{"name": "{name}"}}}}\n</tool_call>'


def build_tiny_tokenizer(texts=()):
    """Train a BPE tokenizer with no pre-tokenization, so tokens span the quotes around a name."""
    bpe = ByteLevelBPETokenizer()
    bpe._tokenizer.pre_tokenizer.use_regex = False
    lines = [*texts] or [format_read_call(name) for name in ("pdf", "pdf-tools", "mail")] * 2
    special = ["<|pad|>", "<|im_start|>", "<|im_end|>"]
    bpe.train_from_iterator(lines, 600, special_tokens=special, show_progress=False)
    return PreTrainedTokenizerFast(
        tokenizer_object=bpe._tokenizer,
        pad_token="<|pad|>",
        eos_token="<|im_end|>",
        chat_template=qwen2_5_chat_template,
    )


def build_tiny_model(tokenizer, hidden_size=32):
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=hidden_size,
        intermediate_size=2 * hidden_size,
        num_hidden_layers=2,
        num_attention_heads=2,
        bos_token_id=None,
        pad_token_id=tokenizer.pad_token_id,
        eos_token_id=tokenizer.eos_token_id,
        initializer_range=0.1,
    )
    return LlamaForCausalLM(config)
