"""Format the results table and plot the learning curves, as means and ranges over seeds."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

METRICS = ["clean single-oracle", "misleading exposure", "success"]

Runs = dict[str, list[dict]]
"""One run per seed, keyed by arm and learning rate."""


def format_table(runs: Runs) -> str:
    rows = {"start": [run["curve"][0] for run in next(iter(runs.values()))]}
    rows |= {label: [run["curve"][-1] for run in seed_runs] for label, seed_runs in runs.items()}
    rows |= {
        f"{label}, greedy": [run["greedy"] for run in seed_runs]
        for label, seed_runs in runs.items()
    }
    lines = [["", *METRICS], ["---"] * (1 + len(METRICS))]
    for label, scores in rows.items():
        lines.append(
            [
                label,
                *(
                    _format_mean_and_range([score[metric] for score in scores])
                    for metric in METRICS
                ),
            ]
        )
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _format_mean_and_range(values: list[float]) -> str:
    return f"{np.mean(values):.1%} ({min(values):.1%} to {max(values):.1%})"


def plot_curves(runs: Runs, path: Path) -> None:
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    for axes, metric in zip(figure.subplots(1, len(METRICS), sharey=True), METRICS, strict=True):
        for label, seed_runs in runs.items():
            steps = [point["step"] for point in seed_runs[0]["curve"]]
            values = np.array([[point[metric] for point in run["curve"]] for run in seed_runs])
            (line,) = axes.plot(steps, values.mean(0), marker=".", label=label)
            axes.fill_between(
                steps, values.min(0), values.max(0), color=line.get_color(), alpha=0.2, linewidth=0
            )
        axes.set(title=metric.capitalize(), xlabel="Step", ylim=(0, 1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.suptitle("Simulation with a tiny model, on unseen oracles: mean and range over seeds")
    figure.savefig(path, dpi=110)
