"""Replays the reference vectors through the real trainer. Also a script, for several processes.

The "model" is a table with one log-probability for each token of the batch, so that the gradient of
the table is the vectors' `dloss_dlogp`.
"""

import json
import sys
import tempfile
from pathlib import Path

import torch
from datasets import Dataset
from tiny_models import DEVICE, build_tiny_model, build_tiny_tokenizer
from transformers import TrainerCallback

from skillcull.trainer.grpo import SkillGateConfig, SkillGateTrainer
from skillcull.trainer.skillgate.token_roles import EXECUTION, OBSERVATION, WRAPPER

VECTORS = json.loads((Path(__file__).parents[1] / "trainer/skillgate-vectors.json").read_text())[
    "vectors"
]
ROLES = {"obs": OBSERVATION, "exec": EXECUTION, "call": WRAPPER}
ARMS = {"clean": "skillgate", "first_oracle": "first-oracle"}
FIRST_ID = 10
PADDING_TRAJECTORY = {
    "roles": ["obs"],
    "reads": [],
    "reward": None,
    "logp": [0],
    "old_logp": [0],
    "ref_logp": [0],
}


def parse_roles(trajectory):
    return [ROLES[role] if role in ROLES else int(role[3:]) for role in trajectory["roles"]]


def replay_vector(vector, accumulate=False, bf16=False):
    """Return the gradient of each token of the batch, in order."""
    # TRL requires equal group sizes, and two processes require an even size.
    group_size, config = (
        max(len(group) + len(group) % 2 for group in vector["groups"]),
        vector["config"],
    )
    batch = [
        t
        for group in vector["groups"]
        for t in group + [PADDING_TRAJECTORY] * (group_size - len(group))
    ]
    is_real = [t is not PADDING_TRAJECTORY for t in batch for _ in t["roles"]]
    tables = {
        key: torch.tensor([0.0] * FIRST_ID + [value for t in batch for value in t[key]]).to(DEVICE)
        for key in ("logp", "old_logp", "ref_logp")
    }
    starts = [FIRST_ID + sum(len(t["roles"]) for t in batch[:index]) for index in range(len(batch))]

    def generate_rollouts(prompts, trainer):
        first = trainer.accelerator.process_index * len(prompts)
        indexes = range(first, first + len(prompts))
        return {
            "prompt_ids": [[5, 6]] * len(indexes),
            "completion_ids": [
                list(range(starts[index], starts[index] + len(batch[index]["roles"])))
                for index in indexes
            ],
            "logprobs": None,
            "env_mask": [
                [int(role != "obs") for role in batch[index]["roles"]] for index in indexes
            ],
            "scripted_rewards": [batch[index]["reward"] for index in indexes],
        }

    class ReplayTrainer(SkillGateTrainer):
        def trace(self, generated, index):
            trajectory = batch[starts.index(int(generated["completion_ids"][index, 0]))]
            return parse_roles(trajectory), trajectory["reads"]

        def _get_per_token_logps_and_entropies(self, model, ids, mask, length, *_, **__):
            return model(ids[:, -length:]), None, None

        def _generate_and_score_completions(self, inputs):
            generated = super()._generate_and_score_completions(inputs)
            for key in ("old", "ref"):
                generated[f"{key}_per_token_logps"] = tables[f"{key}_logp"][
                    generated["completion_ids"]
                ]
            self._unshuffled_batch = dict(generated)
            return generated

    class TableGradientRecorder(TrainerCallback):
        def on_pre_optimizer_step(self, *_, **__):
            self.value = model.table.grad[FIRST_ID:][is_real].tolist()

    tokenizer = build_tiny_tokenizer()
    model = build_tiny_model(tokenizer).requires_grad_(False)
    model.table = torch.nn.Parameter(tables["logp"].clone())
    processes = torch.distributed.get_world_size() if torch.distributed.is_initialized() else 1
    steps = len(batch) // processes if accumulate else 1
    with tempfile.TemporaryDirectory() as output_directory:
        settings = SkillGateConfig(
            output_directory, use_cpu=DEVICE == "cpu", bf16=bf16, activation_checkpointing=False,
            report_to=[], beta=0, max_steps=1, max_grad_norm=0, save_strategy="no",
            disable_tqdm=True, num_generations=group_size, gradient_accumulation_steps=steps,
            per_device_train_batch_size=len(batch) // processes // steps,
            arm=ARMS[config["utility"]], selector_weight=config["lam"],
        )  # fmt: skip
        rows = Dataset.from_list([{"prompt": "p", "oracle": "oracle"}] * len(vector["groups"]))
        trainer = ReplayTrainer(
            model, lambda scripted_rewards, **_: scripted_rewards, settings, rows,
            processing_class=tokenizer, rollout_func=generate_rollouts,
            callbacks=[gradient := TableGradientRecorder()],
        )  # fmt: skip
        model.forward = lambda ids: model.table[ids]
        trainer.beta, trainer.ref_model = config["beta"], model
        trainer.train()
    return gradient.value


def get_expected_gradient(vector):
    return [value for t in vector["expected"]["trajectories"] for value in t["dloss_dlogp"]]


if __name__ == "__main__":
    torch.distributed.init_process_group("gloo")
    gradients = {vector["name"]: replay_vector(vector, accumulate=True) for vector in VECTORS}
    if torch.distributed.get_rank() == 0:
        Path(sys.argv[1]).write_text(json.dumps(gradients))
