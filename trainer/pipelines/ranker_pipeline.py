"""`skillcull learn`: train a ranker, and compare it with the current ranking."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skillcull.core.ledger.releases import publication, selectors
from skillcull.core.ledger.releases.objects import share_objects
from skillcull.core.ledger.releases.selectors import TrainedSelector
from skillcull.core.operations.workspace import Workspace
from skillcull.core.search.ranker.model import get_ranker_key, load_ranker, save_ranker
from skillcull.core.search.ranker.training import (
    train_ranker,
)
from skillcull.core.utils.hashing import compute_digest
from skillcull.trainer.data.labels import OracleLabel, normalize_task
from skillcull.trainer.evaluation.cross_validation import RankerCrossValidator, StrengthEvaluation
from skillcull.trainer.evaluation.metrics import (
    MIN_HELD_OUT_TASKS,
    format_percentage_points,
)
from skillcull.trainer.jobs.job import RunDirectory

logger = logging.getLogger(__name__)

MAX_TRAINING_EXAMPLES = 5_000


def learn_ranker(workspace: Workspace, labels: Sequence[OracleLabel]) -> TrainedSelector:
    """Train and record a ranker on the last `MAX_TRAINING_EXAMPLES` labels, which need oracles."""
    library, labels = workspace.library, labels[-MAX_TRAINING_EXAMPLES:]
    with workspace.ledger.begin_read() as db:
        current = publication.load_current_release(db).ranker
    runs_directory = workspace.home.training
    task_digests = [compute_digest(normalize_task(label.task)) for label in labels]
    known_digests = RunDirectory(runs_directory / current).load_task_digests() if current else set()
    is_new = [digest not in known_digests for digest in task_digests]
    validator = RankerCrossValidator(library, labels)
    evaluations = validator.evaluate_strengths(load_ranker(library.store, current), is_new)
    acceptable = (candidate for candidate in evaluations if candidate.is_within_loss_limit)
    evaluation = next(acceptable, evaluations[-1])
    logger.debug("Ranker cross-validation on %d labels selected %s", len(labels), evaluation)
    ranker = train_ranker(validator.examples, validator.similarity)
    name = save_ranker(library.store, replace(ranker, strength=np.array(evaluation.strength)))
    RunDirectory(runs_directory / name).save_task_digests(task_digests)
    is_improvement = (
        evaluation.is_within_loss_limit and evaluation.gain is not None and evaluation.gain.low > 0
    )
    reason = _describe_evaluation(evaluation, current)
    selector = TrainedSelector(name, current, is_improvement, reason)
    with workspace.ledger.begin_write() as db:
        selectors.record_selector(db, selector)
        share_objects(db, library.store, [get_ranker_key(name)])
    return selector


def _describe_evaluation(evaluation: StrengthEvaluation, current: str | None) -> str:
    if not evaluation.gain or not evaluation.unseen_skill_gain:
        return (
            f"Fewer than {MIN_HELD_OUT_TASKS} tasks are new to the current ranker: "
            "too few to compare."
        )
    baseline = "the current ranker" if current else "search"
    return (
        f"Held-out tasks with the right skill first: {format_percentage_points(evaluation.gain)} "
        f"against {baseline}. "
        f"For skills with no history: {format_percentage_points(evaluation.unseen_skill_gain)}."
    )
