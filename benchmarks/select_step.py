"""A select step of `SkillGateTrainer` beside stock `GRPOTrainer`: select_step.py [MODEL [PROMPTS]]

Both use LoRA, the same prompts of about 1,000 tokens, 8 rollouts of each, a KL term, activation
checkpointing, and transformers for generation. On a CPU, times are the CPU seconds of one step. On
a GPU they are wall-clock seconds: the mean of two steps, after one to warm up.
"""

import gc
import sys
import tempfile
import time
from statistics import mean

import torch
from datasets import Dataset
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from skillcull.trainer.data.examples import SkillCard, SlateExample
from skillcull.trainer.grpo import SkillGateConfig, SkillGateTrainer
from skillcull.trainer.worker.policy import load_policy, render_prompt

DESCRIPTION = (
    "Covers subject {0} from start to end: setting up the tools, checking the inputs, running each "
    "step in order and reporting what changed. Use it when a task mentions subject {0}."
)
HAS_GPU = torch.cuda.is_available()


def read_clock() -> float:
    if not HAS_GPU:
        return time.process_time()
    torch.cuda.synchronize()
    return time.perf_counter()


class StepTimer(TrainerCallback):
    def __init__(self):
        self.durations = []

    def on_step_begin(self, *_, **__):
        self.start_time = read_clock()

    def on_step_end(self, *_, **__):
        self.durations.append(read_clock() - self.start_time)


def build_row(tokenizer, index: int) -> dict[str, str]:
    cards = {f"skill-{n}": SkillCard(f"skill-{n}", DESCRIPTION.format(n)) for n in range(16)}
    example = SlateExample(
        task=f"Do subject {index}.", oracle=f"skill-{index % 16}", provenance="person",
        slate=[*cards], misleading=[],
    )  # fmt: skip
    return {"prompt": render_prompt(tokenizer, example, cards), "oracle": example.oracle}


def time_step(model_name: str, prompt_count: int, trainer_class, config_class) -> float:
    gc.collect()
    if HAS_GPU:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    torch.manual_seed(0)
    model, tokenizer = load_policy(model_name, lora_rank=16)
    rows = [build_row(tokenizer, index) for index in range(prompt_count)]
    with tempfile.TemporaryDirectory() as output_directory:
        config = config_class(
            output_directory, use_cpu=not HAS_GPU, bf16=HAS_GPU, beta=3e-5,
            max_steps=3 if HAS_GPU else 1, max_completion_length=35, num_generations=8,
            per_device_train_batch_size=8, gradient_accumulation_steps=prompt_count,
            save_strategy="no", report_to=[], disable_tqdm=True, logging_strategy="no",
        )  # fmt: skip
        trainer_class(
            model, lambda prompts, **_: [float(n % 2) for n in range(len(prompts))], config,
            Dataset.from_list(rows), processing_class=tokenizer, callbacks=[timer := StepTimer()],
        ).train()  # fmt: skip
    seconds, token_count = mean(timer.durations[-2:]), len(tokenizer.encode(rows[0]["prompt"]))
    memory = f", {torch.cuda.max_memory_allocated() / 1e9:.1f} GB allocated" if HAS_GPU else ""
    print(f"{trainer_class.__name__}: {seconds:.1f} s{memory}, {token_count} tokens a prompt")
    return seconds


def compare_trainers(model_name="HuggingFaceTB/SmolLM2-135M-Instruct", prompt_count="1") -> None:
    skillgate_seconds = time_step(model_name, int(prompt_count), SkillGateTrainer, SkillGateConfig)
    stock_seconds = time_step(model_name, int(prompt_count), GRPOTrainer, GRPOConfig)
    print(f"{stock_seconds / skillgate_seconds:.1f} times faster")


if __name__ == "__main__":
    compare_trainers(*sys.argv[1:])
