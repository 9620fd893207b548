"""Prints the data and the results of `learn` and `train`."""

from collections import Counter
from typing import TYPE_CHECKING

from skillcull.cli.rendering.console import print_stdout
from skillcull.core.utils.text import format_count

if TYPE_CHECKING:
    from skillcull.trainer.jobs.job import TrainingJob
    from skillcull.trainer.pipelines.selector_pipeline import TrainingResult

LABELS_HINT = (
    "A task is labelled if its text is stored, it read exactly one installed skill, and it has a "
    "verified success. --labels adds more."
)


def print_job_summary(job: "TrainingJob") -> None:
    data, recipe = job.data, job.recipe
    for split, examples in (("Training", data.train), ("Held out", data.held_out)):
        source_counts = Counter(e.provenance if e.oracle else "no skill fits" for e in examples)
        sources = ", ".join(f"{count:,} {source}" for source, count in source_counts.items())
        oracles = format_count(len({example.oracle for example in examples} - {None}), "oracle")
        size = format_count(len(examples), "example")
        print_stdout(f"{split}: {size} with {oracles} ({sources or 'none'})")
    print_stdout(f"Cold start: {format_count(len(data.demonstrations), 'demonstration')}")
    gigabytes = recipe.estimate_memory_gigabytes()
    memory = f"roughly {gigabytes:g} GB" if gigabytes else "an unknown amount"
    print_stdout(f"{recipe.model}, {recipe.steps} {recipe.mode} steps: {memory} of memory.")


def print_training_result(result: "TrainingResult") -> None:
    from skillcull.trainer.pipelines.selector_pipeline import describe_result

    for selector, metrics in result.metrics.items():
        print_stdout(f"{selector.capitalize()}:")
        for name, rate in metrics:
            if rate:
                value = f"{rate.estimate:.0%} ({rate.low:.0%} to {rate.high:.0%})"
                print_stdout(f"  {name.replace('_', ' ')}: {value}")
    print_stdout(describe_result(result))
    print_stdout(f"The adapter is in {result.adapter_directory}.")
    print_proposal_status(result.name, result.is_improvement)


def print_proposal_status(name: str, is_proposed: bool) -> None:
    print_stdout(f"`skillcull apply {name}` releases it." if is_proposed else "It is not proposed.")
