"""Run the forge cycle between training steps."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from accelerate.utils import broadcast_object_list
from transformers import TrainerCallback

from skillcull.trainer.data.examples import SkillCard
from skillcull.trainer.full_mode.evolution import CYCLE_INTERVAL_STEPS, EvolvingLibrary
from skillcull.trainer.grpo import SkillGateTrainer

LIBRARY_FILE = "library.json"


class ForgeCallback(TrainerCallback):
    """Evolve the library along with the policy, and save it with each checkpoint."""

    def __init__(
        self,
        trainer: SkillGateTrainer,
        library: EvolvingLibrary,
        rewrite: Callable[[SkillCard], SkillCard | None] | None = None,
    ) -> None:
        self._trainer, self._library, self._rewrite = trainer, library, rewrite

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._library.record_rewards(
            trajectory for group in self._trainer.groups for trajectory in group
        )
        if state.global_step % CYCLE_INTERVAL_STEPS == 0:
            if state.is_world_process_zero:  # Only rank 0 calls the teacher, then broadcasts.
                self._library.run_cycle(state.global_step, self._rewrite)
            vars(self._library).update(broadcast_object_list([vars(self._library)])[0])

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            for directory in (args.output_dir, f"{args.output_dir}/checkpoint-{state.global_step}"):
                Path(directory, LIBRARY_FILE).write_bytes(self._library.to_json())
