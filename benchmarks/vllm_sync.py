"""Check rollouts and weight sync against a real vLLM: vllm_sync.py colocate|server [MODEL]

The learning rate is high. If vLLM has the new weights, its log-probabilities stay close to the
policy's while both diverge from the initial model's.
"""

import sys
import tempfile

import torch
from datasets import Dataset

from skillcull.trainer.grpo import SkillGateConfig, SkillGateTrainer
from skillcull.trainer.rollouts import Rollouts, outcome_reward
from skillcull.trainer.worker.policy import load_policy


class AlternatingRewardEnvironment:
    """An environment without tools whose reward alternates between 1 and 0."""

    rollout_count = 0

    def call(self, tool, arguments):
        return "There is no such tool."

    def finish(self):
        AlternatingRewardEnvironment.rollout_count += 1
        return float(AlternatingRewardEnvironment.rollout_count % 2)


class LogProbabilityTrainer(SkillGateTrainer):
    def _compute_loss(self, model, inputs):
        ids = torch.cat([inputs["prompt_ids"], inputs["completion_ids"]], dim=1)
        mask = torch.cat(
            [inputs["prompt_mask"], completion_mask := inputs["completion_mask"]], dim=1
        )
        with torch.no_grad():
            policy_logps, _, _ = self._get_per_token_logps_and_entropies(
                model, ids, mask, completion_mask.size(1)
            )
        vllm_logps, initial_logps = (
            inputs["sampling_per_token_logps"],
            inputs["ref_per_token_logps"],
        )
        policy_distance, initial_distance = (
            (logps - vllm_logps)[completion_mask > 0].abs().mean()
            for logps in (policy_logps, initial_logps)
        )
        step = self.state.global_step
        print(
            f"Step {step}: vLLM is {policy_distance:.3f} from the policy, "
            f"{initial_distance:.3f} from the start"
        )
        return super()._compute_loss(model, inputs)


def main(mode: str, model_name: str = "HuggingFaceTB/SmolLM2-135M-Instruct") -> None:
    model, tokenizer = load_policy(model_name, lora_rank=8)
    messages = [{"role": "user", "content": "Say something about the sea."}]
    prompt = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    with tempfile.TemporaryDirectory() as output_directory:
        settings = SkillGateConfig(
            output_directory, use_vllm=True, vllm_mode=mode, vllm_max_model_length=256, max_steps=3,
            learning_rate=5e-3, num_generations=4, per_device_train_batch_size=4,
            gradient_accumulation_steps=1, steps_per_generation=1, max_completion_length=12,
            use_cpu=not torch.cuda.is_available(), save_strategy="no", report_to=[],
        )  # fmt: skip
        rows = Dataset.from_list([{"prompt": prompt, "oracle": None}])
        rollouts = Rollouts(lambda _: AlternatingRewardEnvironment())
        LogProbabilityTrainer(model, outcome_reward, settings, rows, processing_class=tokenizer,
                  rollout_func=rollouts).train()  # fmt: skip


if __name__ == "__main__":
    main(*sys.argv[1:])
