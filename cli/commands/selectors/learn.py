"""`skillcull learn`."""

from skillcull.cli.options import LabelsOption
from skillcull.cli.rendering.console import print_stderr, print_stdout
from skillcull.core.utils.text import format_count


def train_ranker(labels: LabelsOption = None) -> None:
    """Train the search ranker on verified successes, and propose it if it is better."""
    from skillcull.cli.rendering.training import LABELS_HINT, print_proposal_status
    from skillcull.core.library.workers.embedder import SkillEmbedder
    from skillcull.core.operations.workspace import open_workspace
    from skillcull.trainer.data.builder import DatasetBuilder
    from skillcull.trainer.evaluation.metrics import MIN_HELD_OUT_TASKS
    from skillcull.trainer.pipelines.ranker_pipeline import learn_ranker

    with open_workspace() as workspace:
        builder = DatasetBuilder(workspace, labels)
        for warning in builder.warnings:
            print_stderr(warning)
        positive_labels = [label for label in builder.labels if label.oracles]
        if len(positive_labels) < MIN_HELD_OUT_TASKS:
            counts = f"{len(positive_labels)} of the {MIN_HELD_OUT_TASKS}"
            print_stdout(f"Too little data: {counts} labelled tasks needed.")
            print_stderr(LABELS_HINT)
            return
        SkillEmbedder(workspace.library).embed_all()
        ranker = learn_ranker(workspace, positive_labels)
    print_stdout(f"Learned from {format_count(len(positive_labels), 'task')}. {ranker.reason}")
    print_proposal_status(ranker.name, ranker.wins)
