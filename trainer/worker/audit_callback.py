"""Log the starvation audit of each training step."""

import json
from pathlib import Path
from typing import Any

from transformers import TrainerCallback

from skillcull.trainer.grpo import SkillGateTrainer
from skillcull.trainer.skillgate.audit import audit_starvation


class AuditCallback(TrainerCallback):
    """Append each step's starvation audit to a JSON Lines file."""

    def __init__(self, trainer: SkillGateTrainer, path: Path) -> None:
        self._trainer, self._path = trainer, path

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            rows = [
                {"step": state.global_step, **row._asdict()}
                for row in audit_starvation(self._trainer.groups)
            ]
            with self._path.open("a") as file:
                file.writelines(json.dumps(row) + "\n" for row in rows)
