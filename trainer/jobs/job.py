"""The input of a training run, and the layout of its directory."""

import json
from pathlib import Path

from pydantic import BaseModel

from skillcull.core.utils.files import write_atomically
from skillcull.trainer.data.examples import SelectorDataset
from skillcull.trainer.jobs.recipe import TrainingRecipe


class TrainingJob(BaseModel):
    """The content of `job.json`. Its digest names the run, so the field names must not change."""

    recipe: TrainingRecipe
    data: SelectorDataset
    objects: Path
    """The directory of the object store that contains the skills' files."""
    tasks: Path | None = None
    teacher: tuple[str, str | None, str | None] | None = None
    """The arguments of `create_teacher`."""


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.job_path = path / "job.json"
        self.tasks_path = path / "tasks.json"
        self.cold_start_directory = path / "cold-start"
        self.checkpoint_directory = path / "checkpoints"
        self.adapter_directory = path / "adapter"
        self.audit_path = path / "audit.jsonl"

    def load_job(self) -> TrainingJob:
        return TrainingJob.model_validate_json(self.job_path.read_bytes())

    def load_task_digests(self) -> set[str]:
        """Return the digests of the tasks that this run was trained on, if they are recorded."""
        return set(json.loads(self.tasks_path.read_bytes())) if self.tasks_path.exists() else set()

    def save_task_digests(self, digests: list[str]) -> None:
        write_atomically(self.tasks_path, json.dumps(digests).encode())

    def get_choices_path(self, weights_directory: Path) -> Path:
        """Return the file of the held-out choices of the model in `weights_directory`."""
        return self.path / f"choices-{weights_directory.parent.name}-{weights_directory.name}.json"
