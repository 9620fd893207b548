"""Train both arms' initial model: pretrain on slate lookups, then imitate a noisy teacher."""

from collections.abc import Callable
from random import Random

import torch
from simulation import (
    CALL_PREFIX,
    TOKENIZER,
    TRAINING,
    encode_words,
    sample_demonstration,
    sample_task,
    sample_teacher_choice,
)
from torch.nn.functional import cross_entropy
from transformers import LlamaConfig, LlamaForCausalLM

PRETRAINING_STEPS, SFT_STEPS, BATCH_SIZE, LOOKUP_COUNT = 600, 700, 16, 12
SLATE_TOKENS = 16 * 3


def train_initial_model() -> LlamaForCausalLM:
    torch.manual_seed(0)
    rng = Random("start")
    config = LlamaConfig(
        vocab_size=len(TOKENIZER),
        hidden_size=64,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        bos_token_id=None,
        pad_token_id=TOKENIZER.pad_token_id,
        eos_token_id=TOKENIZER.eos_token_id,
        initializer_range=0.06,
        rope_parameters={"rope_type": "default", "rope_theta": 1e6},
        attn_implementation="eager",
    )
    model = LlamaForCausalLM(config)
    _fit_model(model, PRETRAINING_STEPS, 3e-3, lambda: _compute_lookup_loss(model, rng))
    model.set_attn_implementation("sdpa")
    _fit_model(model, SFT_STEPS, 1e-3, lambda: _compute_imitation_loss(model, rng))
    return model


def _fit_model(
    model: LlamaForCausalLM,
    step_count: int,
    learning_rate: float,
    compute_loss: Callable[[], torch.Tensor],
) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), learning_rate, betas=(0.9, 0.98))
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, step_count)
    for _ in range(step_count):
        optimizer.zero_grad()
        compute_loss().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()


def _compute_lookup_loss(model: LlamaForCausalLM, rng: Random) -> torch.Tensor:
    """Train the lookup of a skill's name by its description, which pretrained models have.

    Token loss alone converges too slowly, so attention is supervised too: layer 1 attends to
    the two preceding tokens, and layer 2 to the chosen name in the slate.
    """
    rows, name_positions = [], []
    for _ in range(BATCH_SIZE):
        task = sample_task(TRAINING, rng)
        queried_skills = rng.choices(
            [skill for skill in task.slate if skill in TRAINING], k=LOOKUP_COUNT
        )
        answers = [
            (*skill, CALL_PREFIX, sample_teacher_choice(skill, task, rng))
            for skill in queried_skills
        ]
        lookups = [word for answer in answers for word in answer]
        rows.append(encode_words(task.prompt[:SLATE_TOKENS] + lookups))
        name_positions.append([task.prompt.index(answer[-1]) for answer in answers])
    ids, calls = torch.tensor(rows), slice(SLATE_TOKENS + 2, None, 4)
    output = model(input_ids=ids, output_attentions=True)
    first, second = output.attentions
    attention_weights = [
        first[:, 0].diagonal(-1, 1, 2),
        first[:, 1].diagonal(-2, 1, 2),
        second[:, 0, calls].gather(2, torch.tensor(name_positions)[..., None]),
    ]
    name_loss = cross_entropy(output.logits[:, calls].mT, ids[:, 1:][:, calls])
    return name_loss - sum((weights + 1e-9).log().mean() for weights in attention_weights)


def _compute_imitation_loss(model: LlamaForCausalLM, rng: Random) -> torch.Tensor:
    tasks = [sample_task(TRAINING, rng) for _ in range(BATCH_SIZE)]
    ids = torch.tensor(
        [encode_words(task.prompt + sample_demonstration(task, rng)) for task in tasks]
    )
    prompt_length = len(tasks[0].prompt)
    logits = model(input_ids=ids).logits[:, prompt_length - 1 : -1]
    losses = cross_entropy(logits.mT, ids[:, prompt_length:], reduction="none")
    return losses[:, :3].mean() + losses[:, 3:].mean()  # weight the call and the work equally
