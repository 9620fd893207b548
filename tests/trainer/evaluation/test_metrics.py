"""Selection metrics and their bootstrap intervals."""

from skillcull.trainer.data.examples import SlateExample
from skillcull.trainer.evaluation.metrics import compute_gain, compute_metrics


def test_metrics_and_gain():
    example = SlateExample(task="t", oracle="a", provenance="person", slate=[], misleading=["b"])
    examples, choices = [example] * 40, [["a"], ["a", "b"], ["b"], []] * 10
    metrics = compute_metrics(examples, choices)
    rates = (metrics.oracle_exposure, metrics.misleading_exposure, metrics.clean_single_oracle)
    assert [rate.estimate for rate in rates] == [0.5, 0.5, 0.25]
    assert compute_gain(examples, [["a"]] * 40, choices).low > 0.5
    assert compute_gain(examples[:4], [["a"]] * 4, choices[:4]) is None
