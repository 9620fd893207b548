"""Own the sandboxes, teacher and evolving library of a full-mode run."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from skillcull.core.errors import SkillcullError
from skillcull.core.utils.frontmatter import parse_document
from skillcull.core.utils.object_store import ObjectStore
from skillcull.core.utils.text import decode_text, to_single_line
from skillcull.sandboxes.agents.skill_files import SKILL_ENTRY_FILE
from skillcull.sandboxes.backends.docker.engine import DockerEngine
from skillcull.sandboxes.tasks.loader import load_tasks
from skillcull.shadow.canary.subjects.skills import normalize_entry_name
from skillcull.shadow.forge import gates
from skillcull.shadow.forge.repair_requests import RepairRequest
from skillcull.shadow.forge.teacher import (
    TEACHER_INSTRUCTIONS,
    build_teacher_prompt,
    create_teacher,
    parse_draft,
)
from skillcull.trainer.data.examples import SkillCard, SlateExample
from skillcull.trainer.full_mode.environment import SandboxEnvironment
from skillcull.trainer.full_mode.evolution import EvolvingLibrary
from skillcull.trainer.full_mode.forge_callback import LIBRARY_FILE, ForgeCallback
from skillcull.trainer.grpo import DatasetRow, SkillGateTrainer
from skillcull.trainer.jobs.job import TrainingJob
from skillcull.trainer.rollouts import Rollouts, outcome_reward


class FullModeSession(ExitStack):
    def __init__(self, job: TrainingJob, checkpoint: str | None) -> None:
        super().__init__()
        assert job.tasks
        self._job, self._store = job, ObjectStore(job.objects)
        self._tasks = {task.name: task for task in load_tasks(job.tasks)}
        self._teacher = create_teacher(*job.teacher) if job.teacher else None
        self._engine = self.enter_context(DockerEngine())
        library_path = Path(checkpoint or "", LIBRARY_FILE)
        is_resuming = checkpoint and library_path.exists()
        self.library = (
            EvolvingLibrary.from_json(library_path.read_bytes())
            if is_resuming
            else EvolvingLibrary(dict(job.data.cards))
        )

    def build_trainer_arguments(self) -> dict[str, Any]:
        rollouts = Rollouts(self._open_environment, self._job.recipe.turns)
        return {"reward_funcs": outcome_reward, "rollout_func": rollouts}

    def build_forge_callback(self, trainer: SkillGateTrainer) -> ForgeCallback:
        return ForgeCallback(trainer, self.library, self._rewrite_skill if self._teacher else None)

    def _open_environment(self, row: DatasetRow) -> SandboxEnvironment:
        example = SlateExample.model_validate_json(row["example"])
        skills = {
            name: self._load_files(self.library.cards[name])
            for name in example.slate
            if "/" not in name
        }
        return SandboxEnvironment(self._engine, self._tasks[example.sandbox_task or ""], skills)

    def _load_files(self, card: SkillCard) -> dict[str, bytes]:
        files = (
            normalize_entry_name(self._store.read_version_files(card.version))
            if card.version
            else {}
        )
        return files | ({SKILL_ENTRY_FILE: card.text.encode()} if card.text else {})

    def _rewrite_skill(self, card: SkillCard) -> SkillCard | None:
        """Return the teacher's rewrite, if valid. The following steps evaluate it, not a canary."""
        assert self._teacher
        text = decode_text(self._load_files(card)[SKILL_ENTRY_FILE])
        request = RepairRequest(
            skill=card.name, version="", reason="Only about half of its uses succeed."
        )
        try:
            draft = parse_draft(
                self._teacher.request_completion(
                    TEACHER_INSTRUCTIONS, build_teacher_prompt(request, text, None)
                )
            )
        except SkillcullError:  # A failed rewrite must not abort the training run.
            return None
        new_text = draft.skill_md if draft else None
        if not new_text or gates.check_static_gates(
            gates.SkillTexts(text, None), gates.SkillTexts(new_text, None)
        ):
            return None
        description = to_single_line(
            str(parse_document(new_text).frontmatter.get("description", card.description))
        )
        return card._replace(description=description, text=new_text)
