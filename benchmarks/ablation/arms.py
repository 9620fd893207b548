"""Train one arm with `SkillGateTrainer`, and score it on held-out oracle skills."""

from pathlib import Path
from random import Random
from statistics import mean
from tempfile import TemporaryDirectory

import torch
from datasets import Dataset
from simulation import (
    HELD_OUT,
    REPLY_TOKENS,
    TOKENIZER,
    TRAINING,
    compute_success_probability,
    encode_words,
    sample_task,
)
from transformers import LlamaForCausalLM, PrinterCallback, TrainerCallback

from skillcull.plugin.selector.tool_calls import parse_read_skill_names
from skillcull.trainer.evaluation.metrics import compute_metrics
from skillcull.trainer.grpo import SkillGateConfig, SkillGateTrainer
from skillcull.trainer.skillgate.audit import audit_starvation
from skillcull.trainer.skillgate.credit import CreditArm
from skillcull.trainer.skillgate.shared_prompt import sample_completions

STEP_COUNT, PROMPTS_PER_STEP, ROLLOUTS_PER_PROMPT = 100, 8, 8
EVALUATION_INTERVAL, EVALUATION_TASK_COUNT = 20, 400

Scores = dict[str, float]


def evaluate_model(model: LlamaForCausalLM, seed: int, temperature: float = 1) -> Scores:
    rng = Random(f"held out {seed}")
    tasks = [sample_task(HELD_OUT, rng) for _ in range(EVALUATION_TASK_COUNT)]
    prompts = [encode_words(task.prompt) for task in tasks]
    stop_token_ids = [TOKENIZER.eos_token_id]
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        completions = sample_completions(
            model,
            prompts,
            1,
            max_new_tokens=REPLY_TOKENS,
            temperature=temperature,
            stop_token_ids=stop_token_ids,
        )
    replies = [TOKENIZER.convert_ids_to_tokens(ids) for ids in completions]
    selection_metrics = compute_metrics(
        [t.to_example() for t in tasks], [parse_read_skill_names("".join(r)) for r in replies]
    )
    return {
        "clean single-oracle": selection_metrics.clean_single_oracle.estimate,
        "misleading exposure": selection_metrics.misleading_exposure.estimate,
        "success": mean(map(compute_success_probability, replies, [task.oracle for task in tasks])),
    }


class EvaluationCallback(TrainerCallback):
    """Score the model periodically, and keep the first rollouts for the starvation audit."""

    def __init__(self, trainer: SkillGateTrainer, seed: int) -> None:
        self.trainer, self.seed = trainer, seed
        self.curve = [{"step": 0} | evaluate_model(trainer.model, seed)]
        self.early_groups = []

    def on_step_end(self, args, state, control, **_) -> None:
        if state.global_step <= EVALUATION_INTERVAL:
            self.early_groups += self.trainer.groups
        if state.global_step % EVALUATION_INTERVAL == 0:
            self.curve.append(
                {"step": state.global_step} | evaluate_model(self.trainer.model, self.seed)
            )


def train_arm(initial_model_path: Path, arm: CreditArm, learning_rate: float, seed: int) -> dict:
    """Return the run's scores. For a given `seed`, every arm gets the same task sequence."""
    rng = Random(f"training {seed}")
    tasks = [sample_task(TRAINING, rng) for _ in range(STEP_COUNT * PROMPTS_PER_STEP)]
    rows = Dataset.from_list([{"prompt": " ".join(t.prompt), "oracle": t.oracle} for t in tasks])

    def compute_rewards(completion_ids: list[list[int]], oracle: list[str], **_) -> list[float]:
        replies = map(TOKENIZER.convert_ids_to_tokens, completion_ids)
        return [float(rng.random() < p) for p in map(compute_success_probability, replies, oracle)]

    with TemporaryDirectory() as output_directory:
        settings = SkillGateConfig(
            output_directory, arm=arm, seed=seed, learning_rate=learning_rate,
            lr_scheduler_type="constant", max_steps=STEP_COUNT, num_generations=ROLLOUTS_PER_PROMPT,
            max_completion_length=REPLY_TOKENS, activation_checkpointing=False,
            per_device_train_batch_size=PROMPTS_PER_STEP * ROLLOUTS_PER_PROMPT,
            use_cpu=True, bf16=False, save_strategy="no", logging_strategy="no", report_to=[],
            disable_tqdm=True,
        )  # fmt: skip
        trainer = SkillGateTrainer(
            str(initial_model_path), compute_rewards, settings, rows, processing_class=TOKENIZER
        )
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(callback := EvaluationCallback(trainer, seed))
        trainer.train()
    starvation = max(audit_starvation(callback.early_groups), key=lambda row: row.trajectories)
    return {
        "curve": callback.curve,
        "greedy": evaluate_model(trainer.model, seed, temperature=0),
        "starvation": starvation._asdict(),
    }
