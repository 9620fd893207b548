"""`skillcull train`: run the SFT cold start and GRPO in workers, and evaluate the result."""

import json
import logging
import os
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

from pydantic import BaseModel

from skillcull.core.errors import ExternalServiceError, MissingDependencyError
from skillcull.core.ledger.releases import publication, selectors
from skillcull.core.ledger.releases.selectors import TrainedSelector
from skillcull.core.operations.workspace import Workspace
from skillcull.core.redaction.redactor import redact
from skillcull.core.utils.files import write_atomically
from skillcull.core.utils.hashing import compute_digest
from skillcull.shadow.statistics.verdict import EffectEstimate
from skillcull.trainer.data.examples import SlateExample
from skillcull.trainer.evaluation.metrics import (
    MIN_HELD_OUT_TASKS,
    SelectorMetrics,
    SkillChoices,
    compute_gain,
    compute_metrics,
    format_percentage_points,
)
from skillcull.trainer.jobs.job import RunDirectory, TrainingJob
from skillcull.trainer.jobs.worker_process import run_worker

logger = logging.getLogger(__name__)

_SEARCH_DEPTH = 400


class TrainingResult(BaseModel):
    name: str
    adapter_directory: Path
    held_out_count: int
    metrics: dict[str, SelectorMetrics]
    """Keyed by `search`, `current` (if a selector is released), `cold start` and `trained`."""
    gain: EffectEstimate | None
    """The gain over the current selector, or over search if there is none."""

    @property
    def is_improvement(self) -> bool:
        return self.gain is not None and self.gain.low > 0


def require_training_dependencies() -> None:
    if not all(map(find_spec, ("torch", "trl", "peft"))):
        raise MissingDependencyError(
            "Training requires the `train` extra. In a clone, run: uv tool install '.[train]'"
        )


def count_new_tasks(workspace: Workspace, tasks: Sequence[str]) -> int:
    """Count the distinct `tasks` that the last completed run was not trained on."""
    with workspace.ledger.begin_read() as db:
        names = [
            selector.name
            for selector in selectors.list_trained_selectors(db)
            if selectors.get_selector_kind(selector.name) == "selector"
        ]
    digests = set(map(compute_digest, tasks))
    if names:
        digests -= RunDirectory(workspace.home.training / names[-1]).load_task_digests()
    return len(digests)


def train_selector(
    workspace: Workspace, job: TrainingJob, tasks: Sequence[str], accelerate_config: Path | None
) -> TrainingResult:
    """Train, evaluate and record a selector.

    An identical `job` has the same run directory, and resumes from its last stage or checkpoint.

    Args:
        tasks: The text of all labelled tasks, recorded for `count_new_tasks`.
        accelerate_config: If set, the training stages run under `accelerate launch`.

    Raises:
        ExternalServiceError: A worker exited with an error.
    """
    job_json = job.model_dump_json().encode()
    name = f"selector-{compute_digest(job_json, length=10)}"
    run = RunDirectory(workspace.home.training / name)
    write_atomically(run.job_path, job_json)
    run.save_task_digests([compute_digest(task) for task in tasks])
    launcher = ["-m", "accelerate.commands.launch", "--config_file", str(accelerate_config)]
    for stage, output_directory in (
        ("cold-start", run.cold_start_directory),
        ("reinforce", run.adapter_directory),
    ):
        if not output_directory.exists():
            _run_stage(run, stage, launcher=launcher if accelerate_config else [])
    with workspace.ledger.begin_read() as db:
        current = publication.load_current_release(db).selector
    examples = job.data.held_out
    choices: dict[str, SkillChoices] = {
        "search": [_choose_by_search(workspace, example) for example in examples]
    }
    if current:
        choices["current"] = _load_choices(
            run, RunDirectory(workspace.home.training / current).adapter_directory
        )
    choices |= {
        "cold start": _load_choices(run, run.cold_start_directory),
        "trained": _load_choices(run, run.adapter_directory),
    }
    result = TrainingResult(
        name=name,
        adapter_directory=run.adapter_directory,
        held_out_count=len(examples),
        metrics={
            selector_name: compute_metrics(examples, chosen)
            for selector_name, chosen in choices.items()
        },
        gain=compute_gain(
            examples, choices["trained"], choices["current" if current else "search"]
        ),
    )
    with workspace.ledger.begin_write() as db:
        selectors.record_selector(
            db, TrainedSelector(name, current, result.is_improvement, describe_result(result))
        )
    return result


def describe_result(result: TrainingResult) -> str:
    if not (gain := result.gain):
        return (
            f"Fewer than {MIN_HELD_OUT_TASKS} tasks with an oracle are held out: "
            "too few to compare."
        )
    baseline = "the current selector" if "current" in result.metrics else "search"
    points = format_percentage_points(gain)
    return f"Held-out tasks on which only the oracle was read: {points} against {baseline}."


def _choose_by_search(workspace: Workspace, example: SlateExample) -> list[str]:
    ranked = islice(workspace.library.search(example.task), _SEARCH_DEPTH)
    return list(islice((skill.name for skill in ranked if skill.name in example.slate), 1))


def _load_choices(run: RunDirectory, weights_directory: Path) -> SkillChoices:
    if not run.get_choices_path(weights_directory).exists():
        _run_stage(run, "choose", str(weights_directory))
    chosen: SkillChoices = json.loads(run.get_choices_path(weights_directory).read_bytes())
    return chosen


def _run_stage(
    run: RunDirectory, stage: str, *arguments: str, launcher: Sequence[str] = ()
) -> None:
    """Run `stage` in its own process, which frees its memory on exit and supports accelerate."""
    command = [
        sys.executable,
        "-P",
        *launcher,
        "-m",
        "skillcull.trainer.worker.main",
        stage,
        str(run.path),
    ]
    overrides = {
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "VLLM_NO_USAGE_STATS": "1",
        "TRL_EXPERIMENTAL_SILENCE": "1",
    }
    environment = {
        name: value for name, value in os.environ.items() if name != "OPENBLAS_NUM_THREADS"
    }
    log_path = run.path / f"{stage}.log"
    logger.debug("Running stage %s, with output in %s", stage, log_path)
    with log_path.open("a") as file:
        exit_code = run_worker([*command, *arguments], environment | overrides, file)
    if exit_code:
        cause = log_path.read_text(errors="replace").strip().rpartition("\n")[2][:500]
        raise ExternalServiceError(
            f"The {stage} stage failed: {redact(cause)}\n"
            f"See {log_path}. Rerun the command to resume."
        )
