"""`SkillGateTrainer`: TRL's GRPO with per-token credit assignment."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import torch
from accelerate.utils import gather_object
from torch.nn.utils.rnn import pad_sequence
from trl import GRPOConfig, GRPOTrainer
from trl.trainer.utils import split_tensor_dict

from skillcull.trainer.skillgate import shared_prompt, token_trace
from skillcull.trainer.skillgate.credit import CreditArm, RolloutTrajectory, assign_credit
from skillcull.trainer.skillgate.loss import compute_token_losses

DatasetRow = dict[str, Any]


@dataclass
class SkillGateConfig(GRPOConfig):
    """The defaults are the paper's."""

    arm: CreditArm = "skillgate"
    selector_weight: float = 0.2
    share_prompts: bool = True
    beta: float = 3e-5
    epsilon_high: float | None = 0.28
    adam_beta2: float = 0.98
    # TRL's default masks whole sequences, so drift in execution tokens would mask identity tokens.
    vllm_importance_sampling_mode: str = "token_truncate"
    vllm_server_host: str = "127.0.0.1"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mask_truncated_completions or self.loss_type != "dapo":
            raise ValueError(
                "SkillGate requires loss_type='dapo' and mask_truncated_completions=False: it has "
                "its own loss, which must include the reads of truncated rollouts."
            )


class SkillGateTrainer(GRPOTrainer):
    """Accepts `GRPOTrainer`'s arguments. The dataset needs `oracle`: a skill name or None."""

    args: SkillGateConfig

    def __init__(
        self, *args: Any, revise: Callable[[DatasetRow], DatasetRow] = dict, **kwargs: Any
    ) -> None:
        """`revise` transforms each row just before its rollouts, to support a changing library."""
        super().__init__(*args, **kwargs)
        self._revise = revise
        self.rows: list[DatasetRow] = []
        """This process's rows of the current batch, for use by a `rollout_func`."""
        self.groups: list[list[RolloutTrajectory]] = []
        """The trajectory groups of the latest batch, gathered from all processes."""
        self._unshuffled_batch: DatasetRow | None = None
        self._shares_prompts = self.args.share_prompts and shared_prompt.supports_prompt_sharing(
            self.model
        )

    def _generate_and_score_completions(self, inputs: list[DatasetRow]) -> DatasetRow:
        self.rows = [self._revise(row) for row in inputs]
        batch: DatasetRow = super()._generate_and_score_completions(self.rows)
        local = [(*self.trace(batch, index), row["oracle"]) for index, row in enumerate(self.rows)]
        gathered = zip(gather_object(local), self._rewards, strict=True)
        trajectories = [
            RolloutTrajectory(roles, reads, oracle, reward)
            for (roles, reads, oracle), reward in gathered
        ]
        group_size = self.num_generations if self.model.training else self.num_generations_eval
        self.groups = [
            trajectories[start : start + group_size]
            for start in range(0, len(trajectories), group_size)
        ]
        offset = self.accelerator.process_index * len(local)
        advantages = [
            torch.tensor(credit.task) + self.args.selector_weight * torch.tensor(credit.selector)
            for credit in assign_credit(self.groups, self.args.arm)[offset : offset + len(local)]
        ]
        padded = pad_sequence(advantages, batch_first=True).to(batch["completion_ids"].device)
        batch["advantages"] = torch.nn.functional.pad(
            padded, (0, batch["completion_ids"].size(1) - padded.size(1))
        )
        clean_read_rate = sum(
            set(trajectory.reads) == {trajectory.oracle} - {None} for trajectory in trajectories
        ) / len(trajectories)
        self._metrics["train" if self.model.training else "eval"]["right_choice"].append(
            clean_read_rate
        )
        self._unshuffled_batch = dict(batch) if self.model.training else None
        return batch

    def trace(self, batch: DatasetRow, index: int) -> tuple[list[int], list[str]]:
        """Return the token roles and reads of a rollout. Override it for another call format."""
        length = int(batch["completion_mask"][index].sum())
        generated = batch["tool_mask" if "tool_mask" in batch else "completion_mask"][
            index, :length
        ].tolist()
        ids = batch["completion_ids"][index, :length].tolist()
        return token_trace.trace_tokens(self.processing_class, ids, generated, self.eos_token_ids)

    def _calculate_rewards(self, *args: Any, **kwargs: Any) -> torch.Tensor:
        rewards_per_function: torch.Tensor = super()._calculate_rewards(*args, **kwargs)
        summed = (
            rewards_per_function * self.reward_weights.to(rewards_per_function.device)
        ).nansum(dim=1)
        self._rewards: list[float] = summed.masked_fill(
            rewards_per_function.isnan().all(dim=1), torch.nan
        ).tolist()
        return rewards_per_function

    def _prepare_inputs(self, generation_batch: Any) -> Any:
        """Undo TRL's shuffle, which would separate rollouts that share a prompt."""
        inputs = super()._prepare_inputs(generation_batch)
        if self._unshuffled_batch is None:
            return inputs
        self._buffered_inputs = split_tensor_dict(
            self._unshuffled_batch, self.args.steps_per_generation
        )
        self._unshuffled_batch = None
        return self._buffered_inputs[self._step % self.args.steps_per_generation]

    def _compute_loss(self, model: Any, inputs: DatasetRow) -> torch.Tensor:
        length = max(int(inputs["completion_mask"].sum(dim=1).max()), 1)

        def get_column(key: str) -> Any:
            return inputs[key][:, :length] if key in inputs else None

        ids = torch.cat([inputs["prompt_ids"], get_column("completion_ids")], dim=1)
        attention = torch.cat([inputs["prompt_mask"], get_column("completion_mask")], dim=1)
        logps, _, _ = self._get_per_token_logps_and_entropies(model, ids, attention, length)
        old_logps, correction = get_column("old_per_token_logps"), torch.ones_like(logps)
        if self.use_vllm and self.vllm_importance_sampling_correction:
            drift = (logps.detach() if old_logps is None else old_logps) - get_column(
                "sampling_per_token_logps"
            )
            correction = drift.nan_to_num().exp().clamp(max=self.vllm_importance_sampling_clip_max)
        losses = compute_token_losses(
            logps,
            get_column("advantages"),
            old_logps,
            get_column("ref_per_token_logps"),
            clip=(self.epsilon_low, self.epsilon_high),
            beta=self.beta,
            correction=correction,
        )
        loss_mask = get_column("completion_mask") * (
            get_column("tool_mask") if "tool_mask" in inputs else 1
        )
        generated_count = inputs["num_items_in_batch"].clamp(min=1) / self.accelerator.num_processes
        if self.model.training:
            generated_count *= (
                self.current_gradient_accumulation_steps / self.args.steps_per_generation
            )
        loss: torch.Tensor = (losses * loss_mask).sum() / generated_count
        return loss

    def _get_per_token_logps_and_entropies(
        self,
        model: Any,
        ids: Any,
        mask: Any,
        length: int,
        batch_size: int | None = None,
        **kwargs: Any,
    ) -> Any:
        chunk_size = batch_size or len(ids)
        # The shared mask is quadratic, so sharing is faster only if the prompt is longer than the
        # group's completions.
        has_short_completions = min(chunk_size, self.num_generations) * length <= ids.size(1)
        if not (self._shares_prompts and has_short_completions) or any(
            value is not None for value in kwargs.values()
        ):
            return super()._get_per_token_logps_and_entropies(
                model, ids, mask, length, batch_size, **kwargs
            )
        with self.accelerator.autocast():
            chunks = zip(ids.split(chunk_size), mask.split(chunk_size), strict=True)
            logps = [
                shared_prompt.compute_shared_logps(model, *chunk, length, self.model.dtype)
                for chunk in chunks
            ]
        return torch.cat(logps), None, None

    def _generate_single_turn(
        self, prompt_ids: list[list[int]], images: Any, num_generations: int
    ) -> Any:
        group_sizes = {len(list(group)) for _, group in groupby(prompt_ids)}
        has_local_model = not (self.use_vllm or self.is_fsdp_enabled or self.is_deepspeed_enabled)
        args = self.args
        is_default_sampling = args.top_p == args.repetition_penalty == 1 and not (
            args.top_k or args.min_p or args.generation_kwargs
        )
        if not (
            self._shares_prompts
            and has_local_model
            and is_default_sampling
            and len(group_sizes) == 1
            and group_sizes != {1}
        ):
            return super()._generate_single_turn(prompt_ids, images, num_generations)
        (group_size,), model = group_sizes, self.accelerator.unwrap_model(self.model)
        was_training = model.training
        model.eval()  # Gradient checkpointing would disable the KV cache.
        try:
            completions = shared_prompt.sample_completions(
                model,
                prompt_ids[::group_size],
                group_size,
                max_new_tokens=self.max_completion_length,
                temperature=self.temperature,
                stop_token_ids=self.eos_token_ids,
            )
        finally:
            model.train(was_training)
        return completions, None, None
