"""Saves a model of a Qwen3 shape with random weights: random_model.py SHAPE DIRECTORY

It needs the time and memory of the real model, and no download.
"""

import re
import sys
from pathlib import Path

import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast, Qwen3Config
from trl.chat_template_utils import qwen2_5_chat_template

VOCABULARY_SIZE = 151_936
SHAPES = {  # hidden size, intermediate size, layers, attention heads
    "4B": (2560, 9728, 36, 32),
    "1.7B": (2048, 6144, 28, 16),
    "tiny": (32, 64, 2, 8),
}


def build_tokenizer() -> PreTrainedTokenizerFast:
    """Trained on the standard library's source, which gives about one token for a word."""
    tokenizer = ByteLevelBPETokenizer()
    files = sorted(Path(re.__file__).parents[1].glob("*.py"))
    tokenizer.train(
        [*map(str, files)],
        VOCABULARY_SIZE,
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        show_progress=False,
    )
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer._tokenizer,
        pad_token="<|endoftext|>",
        eos_token="<|im_end|>",
        chat_template=qwen2_5_chat_template,
    )


def save_random_model(shape: str, directory: str) -> None:
    tokenizer = build_tokenizer()
    hidden_size, intermediate_size, layer_count, head_count = SHAPES[shape]
    config = Qwen3Config(
        vocab_size=VOCABULARY_SIZE, hidden_size=hidden_size, intermediate_size=intermediate_size,
        num_hidden_layers=layer_count, num_attention_heads=head_count, num_key_value_heads=8,
        head_dim=min(128, hidden_size), tie_word_embeddings=True,
        pad_token_id=tokenizer.pad_token_id, eos_token_id=tokenizer.eos_token_id,
    )  # fmt: skip
    torch.manual_seed(0)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(directory)
    tokenizer.save_pretrained(directory)


if __name__ == "__main__":
    save_random_model(*sys.argv[1:])
