"""`skillcull train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skillcull.cli import options
from skillcull.cli.rendering.console import print_stderr, print_stdout
from skillcull.core.errors import InvalidInputError

if TYPE_CHECKING:
    from skillcull.sandboxes.tasks.loader import SandboxTask


def train_selector(
    recipe_name: Annotated[
        str, typer.Option("--recipe", help="`cpu`, `gpu`, `paper`, or a TOML file.")
    ] = "gpu",
    model: Annotated[str | None, typer.Option(help="Overrides the recipe's model.")] = None,
    labels: options.LabelsOption = None,
    tasks: Annotated[Path | None, typer.Option(help="Harbor tasks, for full mode.")] = None,
    teacher: Annotated[
        str | None, typer.Option(help="The endpoint that writes decoys and rewrites.")
    ] = None,
    teacher_model: options.TeacherModelOption = None,
    teacher_key_variable: options.KeyVariableOption = None,
    reverse_check: Annotated[
        str | None,
        typer.Option(
            metavar="AGENT-COMMAND", help="Replay each task with a retired skill injected."
        ),
    ] = None,
    accelerate_config: Annotated[
        Path | None,
        typer.Option(
            help="An Accelerate config file, for multi-process training.",
            dir_okay=False,
            exists=True,
        ),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Train even with little new data.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show the data set and the memory estimate.")
    ] = False,
) -> None:
    """Train a selector on the ledger, and propose it if it is better."""
    from filelock import FileLock, Timeout

    from skillcull.cli.rendering.training import (
        LABELS_HINT,
        print_job_summary,
        print_training_result,
    )
    from skillcull.cli.workflows.canary.case_sources import resolve_tasks_path
    from skillcull.core.operations.workspace import open_workspace
    from skillcull.core.utils.files import PRIVATE_FILE_MODE
    from skillcull.sandboxes.tasks.loader import load_tasks
    from skillcull.shadow.forge.teacher import create_teacher
    from skillcull.trainer.data.builder import DatasetBuilder
    from skillcull.trainer.jobs.job import TrainingJob
    from skillcull.trainer.jobs.recipe import load_recipe
    from skillcull.trainer.pipelines import selector_pipeline

    recipe = load_recipe(recipe_name)
    recipe.model = model or recipe.model
    if Path(recipe.model).exists():
        recipe.model = str(Path(recipe.model).resolve())
    is_full_mode = recipe.mode == "full"
    if not tasks and (is_full_mode or reverse_check):
        raise InvalidInputError("Pass --tasks: a directory of Harbor tasks, or `bundled`.")
    suite = load_tasks(resolve_tasks_path(tasks)) if tasks else []
    teacher_config = (teacher, teacher_model, teacher_key_variable) if teacher else None
    with open_workspace() as workspace:
        builder = DatasetBuilder(workspace, labels)
        for warning in builder.warnings:
            print_stderr(warning)
        if not builder.labels:
            print_stderr(LABELS_HINT)
        labelled_tasks = [label.task for label in builder.labels]
        new_task_count = selector_pipeline.count_new_tasks(workspace, labelled_tasks)
        if not dry_run:
            if not builder.labels or (new_task_count < recipe.min_new_tasks and not force):
                counts = f"{new_task_count:,} of the {recipe.min_new_tasks}"
                print_stdout(f"Too little new data: {counts} labelled tasks needed.")
                return
            selector_pipeline.require_training_dependencies()
        decoy_teacher = create_teacher(*teacher_config) if teacher_config and not dry_run else None
        data = builder.build_dataset(decoy_teacher, suite, is_full_mode)
        data.held_out = data.held_out[: recipe.held_out]
        if reverse_check and not dry_run:
            data.demonstrations = builder.run_reverse_check(data, suite, reverse_check)
        job = TrainingJob(
            recipe=recipe,
            data=data,
            objects=workspace.home.objects,
            tasks=_get_suite_directory(suite),
            teacher=teacher_config,
        )
        print_job_summary(job)
        if dry_run:
            return
        has_examples = any(example.sandbox_task or not is_full_mode for example in data.train)
        if not (data.demonstrations and has_examples):
            raise InvalidInputError(
                "Nothing is left to train on. Full mode needs labels for its --tasks."
            )
        try:
            with FileLock(workspace.home.path / "training.lock", timeout=0, mode=PRIVATE_FILE_MODE):
                print_stdout(f"Training. Each stage writes a log under {workspace.home.training}.")
                result = selector_pipeline.train_selector(
                    workspace, job, labelled_tasks, accelerate_config
                )
                print_training_result(result)
        except Timeout:
            print_stdout("Another training run is in progress.")


def _get_suite_directory(suite: "list[SandboxTask]") -> Path | None:
    """Return the absolute path from which a worker process loads `suite` again."""
    if not suite:
        return None
    first_directory = suite[0].directory.resolve()
    return first_directory.parent if len(suite) > 1 else first_directory
