"""Run one stage, directly or under accelerate. Arguments: `STAGE RUN_DIRECTORY [WEIGHTS]`."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from accelerate import PartialState
from datasets import Dataset
from transformers import GenerationConfig
from transformers.trainer_utils import get_last_checkpoint
from trl import SFTConfig, SFTTrainer

from skillcull.core.utils.signals import exit_on_termination
from skillcull.plugin.selector.tool_calls import parse_read_skill_names
from skillcull.trainer.data.examples import SlateExample
from skillcull.trainer.full_mode.session import FullModeSession
from skillcull.trainer.grpo import DatasetRow, SkillGateConfig, SkillGateTrainer
from skillcull.trainer.jobs.job import RunDirectory, TrainingJob
from skillcull.trainer.jobs.worker_process import exit_with_parent
from skillcull.trainer.worker.audit_callback import AuditCallback
from skillcull.trainer.worker.policy import load_policy, render_prompt

_SHARED_SETTINGS = ("use_cpu", "bf16", "gradient_checkpointing", "activation_checkpointing")
_SAVE_INTERVAL_STEPS = 10


def run_cold_start(run: RunDirectory, job: TrainingJob) -> None:
    recipe = job.recipe
    model, tokenizer = load_policy(recipe.model, recipe.lora_rank)
    settings = SFTConfig(
        output_dir=str(run.checkpoint_directory / "cold-start"),
        max_steps=max(recipe.sft_steps, 1),
        learning_rate=recipe.sft_rate if recipe.sft_steps else 0,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=max(recipe.sft_batch // _get_process_count(), 1),
        max_length=None,
        save_strategy="no",
        report_to=[],
        **{name: recipe.trl[name] for name in _SHARED_SETTINGS if name in recipe.trl},
    )
    rows = Dataset.from_list(list(_build_sft_rows(tokenizer, job)))
    trainer = SFTTrainer(model, settings, train_dataset=rows, processing_class=tokenizer)
    trainer.train()
    _save_model(trainer, run.cold_start_directory)


def run_grpo(run: RunDirectory, job: TrainingJob) -> None:
    recipe, full_mode = job.recipe, job.recipe.mode == "full"
    model, tokenizer = load_policy(run.cold_start_directory)
    checkpoint = get_last_checkpoint(run.checkpoint_directory)
    examples = [example for example in job.data.train if example.sandbox_task or not full_mode]
    rows = [{"example": example.model_dump_json(), "prompt": ""} for example in examples]
    # TRL drops an incomplete last batch, which may be the only one.
    rows *= -(-recipe.prompts // len(rows))

    def build_row(example: SlateExample, cards: Any) -> DatasetRow:
        prompt = render_prompt(tokenizer, example, cards, full_mode=full_mode)
        return {"prompt": prompt, "oracle": example.oracle, "example": example.model_dump_json()}

    with ExitStack() as stack:
        session = stack.enter_context(FullModeSession(job, checkpoint)) if full_mode else None

        def revise_row(row: DatasetRow) -> DatasetRow:
            example = SlateExample.model_validate_json(row["example"])
            if session:
                return build_row(session.library.revise_example(example), session.library.cards)
            return build_row(example, job.data.cards)

        trainer = SkillGateTrainer(
            model,
            args=_build_grpo_config(run, job),
            train_dataset=Dataset.from_list(rows),
            processing_class=tokenizer,
            revise=revise_row,
            **(session.build_trainer_arguments() if session else {"reward_funcs": choice_reward}),
        )
        trainer.add_callback(AuditCallback(trainer, run.audit_path))
        if session:
            trainer.add_callback(session.build_forge_callback(trainer))
        if recipe.steps:
            trainer.train(resume_from_checkpoint=checkpoint)
        _save_model(trainer, run.adapter_directory)


def choice_reward(completions: list[str], oracle: list[str | None], **_: Any) -> list[float]:
    """Reward the correct selection. It affects only execution tokens, so it trains not reading."""
    pairs = zip(completions, oracle, strict=True)
    return [
        float({*parse_read_skill_names(text)} == {expected} - {None}) for text, expected in pairs
    ]


def run_selection(run: RunDirectory, job: TrainingJob, weights_directory: Path) -> None:
    """Save the model's choice for each held-out example, decoded greedily as in the reranker."""
    model, tokenizer = load_policy(weights_directory, is_trainable=False)
    model = model.to(PartialState(cpu=job.recipe.trl.get("use_cpu", False)).device).eval()
    stop_token_ids = model.generation_config.eos_token_id or tokenizer.eos_token_id
    greedy = GenerationConfig(
        do_sample=False,
        max_new_tokens=job.recipe.reply_tokens,
        eos_token_id=stop_token_ids,
        pad_token_id=tokenizer.pad_token_id,
    )
    choices = []
    for example in job.data.held_out:
        text = render_prompt(
            tokenizer, example, job.data.cards, full_mode=job.recipe.mode == "full"
        )
        prompt = tokenizer(text, add_special_tokens=False, return_tensors="pt").to(model.device)
        reply = model.generate(**prompt, generation_config=greedy)[0, prompt["input_ids"].size(1) :]
        choices.append(parse_read_skill_names(tokenizer.decode(reply)))
    run.get_choices_path(weights_directory).write_text(json.dumps(choices))


def _build_sft_rows(tokenizer: Any, job: TrainingJob) -> Iterator[DatasetRow]:
    """Yield one row per assistant turn, with labels only on that turn."""
    full_mode, cards = job.recipe.mode == "full", job.data.cards
    for demonstration in job.data.demonstrations:
        render = partial(
            render_prompt, tokenizer, demonstration.example, cards, full_mode=full_mode
        )
        for index, turn in enumerate(demonstration.turns):
            if turn["role"] != "assistant":
                continue
            before = render(turns=demonstration.turns[:index])
            after = render(turns=demonstration.turns[: index + 1], add_generation_prompt=False)
            common_prefix = os.path.commonprefix([before, after])  # noqa: RUF071 (text, not paths)
            prompt, reply = tokenizer(
                [before, after[len(common_prefix) :].rstrip()], add_special_tokens=False
            )["input_ids"]
            yield {"input_ids": prompt + reply, "labels": [-100] * len(prompt) + reply}


def _build_grpo_config(run: RunDirectory, job: TrainingJob) -> SkillGateConfig:
    recipe = job.recipe
    device_batch_size = recipe.trl.get("per_device_train_batch_size", recipe.rollouts)
    settings: dict[str, Any] = {
        "output_dir": str(run.checkpoint_directory),
        "arm": recipe.arm,
        "max_steps": max(recipe.steps, 1),
        "learning_rate": recipe.rate,
        "lr_scheduler_type": "constant",
        "num_generations": recipe.rollouts,
        "per_device_train_batch_size": device_batch_size,
        "gradient_accumulation_steps": max(
            recipe.prompts * recipe.rollouts // (device_batch_size * _get_process_count()), 1
        ),
        "max_completion_length": recipe.reply_tokens,
        "use_vllm": recipe.vllm != "off",
        "vllm_mode": "server" if recipe.vllm == "server" else "colocate",
        "save_steps": _SAVE_INTERVAL_STEPS,
        "save_total_limit": 2,
        "logging_steps": 1,
        "report_to": [],
    }
    return SkillGateConfig(**settings | recipe.trl)


def _get_process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def _save_model(trainer: Any, output_directory: Path) -> None:
    """Save atomically, since the existence of `output_directory` marks the stage as complete."""
    temporary_directory = output_directory.with_suffix(".draft")
    trainer.save_model(str(temporary_directory))
    trainer.accelerator.wait_for_everyone()
    if trainer.accelerator.is_main_process:
        temporary_directory.rename(output_directory)


if __name__ == "__main__":
    _stage, _directory, *_weights = sys.argv[1:]
    _run = RunDirectory(Path(_directory))
    _stages: dict[str, Any] = {
        "cold-start": run_cold_start,
        "reinforce": run_grpo,
        "choose": run_selection,
    }
    with exit_on_termination():
        exit_with_parent()
        _stages[_stage](_run, _run.load_job(), *map(Path, _weights))
