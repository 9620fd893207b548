"""Multi-turn rollouts, in any environment, as a `rollout_func` for `SkillGateTrainer`."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Protocol

from accelerate.utils import gather_object

from skillcull.plugin.selector.tool_calls import parse_tool_calls
from skillcull.trainer.grpo import DatasetRow, SkillGateTrainer


class RolloutEnvironment(Protocol):
    """The tools and reward of one rollout."""

    def call(self, tool: str, arguments: dict[str, Any]) -> str:
        """Execute a tool call, and return the text for the model."""

    def finish(self) -> float | None:
        """Release all resources. Return the reward, or None after an infrastructure failure."""


@dataclass
class _RolloutState:
    environment: RolloutEnvironment
    prompt: list[int]
    ids: list[int] = field(default_factory=list)
    generated: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)

    def append_tokens(
        self, ids: list[int], generated: bool, logprobs: list[float] | None = None
    ) -> None:
        self.ids += ids
        self.generated += [int(generated)] * len(ids)
        self.logprobs += logprobs or [0.0] * len(ids)


@dataclass
class Rollouts:
    """A `rollout_func`. Each row needs a `prompt` with the chat template already applied."""

    open_environment: Callable[[DatasetRow], RolloutEnvironment]
    max_turns: int = 20
    max_tokens: int = 8192
    """The limit per rollout, including tool results. `max_completion_length` limits one turn."""

    def __call__(self, prompts: list[str], trainer: SkillGateTrainer) -> dict[str, Any]:
        encoded = trainer.processing_class(prompts, add_special_tokens=False)["input_ids"]
        rollouts: list[_RolloutState] = []
        with ThreadPoolExecutor() as pool:
            try:
                for row, prompt in zip(trainer.rows, encoded, strict=True):
                    rollouts.append(_RolloutState(self.open_environment(row), prompt))
                self._run_turns(rollouts, trainer, pool)
            finally:
                rewards = list(pool.map(lambda rollout: rollout.environment.finish(), rollouts))
        return {
            "prompt_ids": encoded,
            "completion_ids": [rollout.ids for rollout in rollouts],
            "logprobs": [rollout.logprobs for rollout in rollouts] if trainer.use_vllm else None,
            "env_mask": [rollout.generated for rollout in rollouts],
            "outcome": rewards,
        }

    def _run_turns(
        self, active: list[_RolloutState], trainer: SkillGateTrainer, pool: ThreadPoolExecutor
    ) -> None:
        placeholder_contexts = [active[0].prompt]
        for turn in range(1, self.max_turns + 1):
            if not any(gather_object([bool(active)])):
                return
            # A finished process must still join the collective call, or the others would deadlock.
            contexts = [rollout.prompt + rollout.ids for rollout in active] or placeholder_contexts
            replies, logprobs, _ = trainer._generate_single_turn(contexts, None, 1)
            for index, rollout in enumerate(active):
                rollout.append_tokens(replies[index], True, logprobs[index] if logprobs else None)
            texts = trainer.processing_class.batch_decode(replies)
            results = list(pool.map(_execute_tool_calls, active, texts))
            active = [
                rollout
                for rollout, messages in zip(active, results, strict=True)
                if messages
                and turn < self.max_turns
                and self._append_tool_results(rollout, messages, trainer)
            ]

    def _append_tool_results(
        self, rollout: _RolloutState, messages: list[DatasetRow], trainer: SkillGateTrainer
    ) -> bool:
        """Return False if the rollout ends instead. Its last tool call is still credited."""
        ids = trainer._get_tool_suffix_ids(messages)
        fits = len(rollout.ids) + len(ids) + trainer.max_completion_length <= self.max_tokens
        can_continue = fits and rollout.ids[-1] in trainer.eos_token_ids
        if can_continue:
            rollout.append_tokens(ids, False)
        return bool(can_continue)


def outcome_reward(outcome: list[float | None], **_: Any) -> list[float | None]:
    """The reward function for `Rollouts`: the reward that each environment returned."""
    return outcome


def _execute_tool_calls(rollout: _RolloutState, text: str) -> list[DatasetRow]:
    return [
        {
            "role": "tool",
            "name": call.tool,
            "content": rollout.environment.call(call.tool, call.arguments),
        }
        for call in parse_tool_calls(text)
    ]
