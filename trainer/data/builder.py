"""Build a dataset from the ledger and an optional label file."""

import logging
import random
from collections.abc import Sequence
from pathlib import Path

from skillcull.core.ledger.queries.training_episodes import load_training_episodes
from skillcull.core.operations.workspace import Workspace
from skillcull.core.redaction.redactor import redact
from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.backends.docker.engine import DockerEngine
from skillcull.sandboxes.runners.harbor import run_task
from skillcull.sandboxes.tasks.loader import SandboxTask
from skillcull.shadow.canary.subjects.skills import read_skill_files
from skillcull.shadow.forge.teacher import Teacher
from skillcull.shadow.lifecycle.review import review_library
from skillcull.trainer.data import labels
from skillcull.trainer.data.demonstrations import build_demonstrations, filter_by_reverse_check
from skillcull.trainer.data.examples import SelectorDataset, SftDemonstration, SlateExample
from skillcull.trainer.data.label_resolver import LabelResolver
from skillcull.trainer.data.labels import OracleLabel
from skillcull.trainer.data.slates import TrainingSlateBuilder

logger = logging.getLogger(__name__)

_MAX_EPISODES = 20_000


class DatasetBuilder:
    """Collect labels on construction. Only `build_dataset` runs searches and the teacher."""

    def __init__(self, workspace: Workspace, labels_path: Path | None) -> None:
        self._workspace = workspace
        with workspace.ledger.begin_read() as db:
            review = review_library(db, workspace.library)
            self._episodes = load_training_episodes(db, _MAX_EPISODES)
        assessed_skills = {
            skill.status.name: skill
            for skill in review.assessed_skills
            if skill.testable and skill.is_seed
        }
        self._skills = {
            name: review.skills[name]
            for name, skill in assessed_skills.items()
            if not skill.status.blocked
        }
        self.retired_names = {
            skill.status.name for skill in review.assessed_skills if skill.status.state == "retired"
        }
        self._harmful_names = self.retired_names | {
            name for name, skill in assessed_skills.items() if skill.assessment.verdict == "hurts"
        }
        resolver = LabelResolver(workspace.library, self._skills.keys() - self._harmful_names)
        file_labels = resolver.read_file(labels_path) if labels_path else []
        derived_labels = resolver.resolve_logged(
            labels.derive_labels(self._episodes, assessed_skills)
        )
        self.labels = labels.select_strongest_labels([*file_labels, *derived_labels])
        logger.debug("Collected %d labels from %d episodes", len(self.labels), len(self._episodes))
        self.warnings = resolver.list_warnings()
        """One message for each kind of label that was skipped."""

    def build_dataset(
        self, teacher: Teacher | None, tasks: Sequence[SandboxTask], full_mode: bool
    ) -> SelectorDataset:
        """Build the training and held-out examples, and the SFT demonstrations.

        Args:
            teacher: Generates decoy skills, if set.
            tasks: Sandbox tasks, matched to examples by their instruction.
            full_mode: Whether demonstrations include the turns after the skill read.
        """
        slate_builder = TrainingSlateBuilder(
            self._workspace.library, self._skills, self._harmful_names, teacher
        )
        task_names = {labels.normalize_task(redact(task.instruction)): task.name for task in tasks}

        def build_examples(subset: list[OracleLabel]) -> list[SlateExample]:
            examples = [
                example for label in subset for example in slate_builder.build_examples(label)
            ]
            for example in examples:
                example.sandbox_task = task_names.get(labels.normalize_task(example.task))
            random.Random(0).shuffle(examples)
            return examples

        train, held_out = map(build_examples, labels.split_labels(self.labels))
        demonstrations = build_demonstrations(
            self._workspace.home, train, self._episodes, self.retired_names, full_mode
        )
        return SelectorDataset(
            cards=slate_builder.cards,
            train=train,
            held_out=held_out,
            demonstrations=list(demonstrations),
        )

    def run_reverse_check(
        self, data: SelectorDataset, tasks: Sequence[SandboxTask], command: str
    ) -> list[SftDemonstration]:
        """Return the demonstrations whose tasks still pass with a retired skill injected.

        The agent `command` runs each task with its oracle and the best-matching retired skill.
        """
        library, tasks_by_name = self._workspace.library, {task.name: task for task in tasks}
        agent = create_agent(command=command)

        def passes_with_retired_skill(example: SlateExample) -> bool:
            retired = (
                skill for skill in library.search(example.task) if skill.name in self.retired_names
            )
            if not (injected := next(retired, None)):
                return True
            selected_skills = [injected, *filter(None, [self._skills.get(example.oracle or "")])]
            skills = {skill.name: read_skill_files(library, skill) for skill in selected_skills}
            task = tasks_by_name[example.sandbox_task or ""]
            return run_task(engine, task, agent, skills).reward == 1

        with DockerEngine() as engine:
            return filter_by_reverse_check(data.demonstrations, passes_with_retired_skill)
