"""Simulate SkillGate's ablation with a tiny model: python benchmarks/ablation OUTPUT_DIRECTORY

Writes the initial model, each run's scores and `ablation.png`, and reuses existing results.
Requires the `train` extra and matplotlib.
"""

import json
import sys
from pathlib import Path

from arms import train_arm
from initial_model import train_initial_model
from results import format_table, plot_curves

from skillcull.trainer.skillgate.credit import CreditArm

ARMS: list[CreditArm] = ["outcome-only", "skillgate"]
LEARNING_RATES = [1e-4, 3e-4, 1e-3, 3e-3]
TUNING_SEED, SEEDS = 0, [1, 2, 3]


def load_or_train(output_directory: Path, arm: CreditArm, rate: float, seed: int) -> dict:
    result_path = output_directory / f"{arm}-{rate:g}-{seed}.json"
    if not result_path.exists():
        result_path.write_text(json.dumps(train_arm(output_directory / "start", arm, rate, seed)))
    result = json.loads(result_path.read_text())
    print(f"{arm}, rate {rate:g}, seed {seed}: {result['curve'][-1]}", flush=True)
    return result


def tune_learning_rates(output_directory: Path, arm: CreditArm) -> list[float]:
    """Return the best two: at the best one, outcome-only collapses on some other seeds."""

    def get_final_score(rate: float) -> float:
        return load_or_train(output_directory, arm, rate, TUNING_SEED)["curve"][-1][
            "clean single-oracle"
        ]

    return sorted(LEARNING_RATES, key=get_final_score)[-2:]


def main(output_directory: Path) -> None:
    if not (output_directory / "start").exists():
        train_initial_model().save_pretrained(output_directory / "start")
    rates = sorted({rate for arm in ARMS for rate in tune_learning_rates(output_directory, arm)})
    runs = {
        f"{arm}, rate {rate:g}": [
            load_or_train(output_directory, arm, rate, seed) for seed in SEEDS
        ]
        for arm in ARMS
        for rate in rates
    }
    print(format_table(runs))
    plot_curves(runs, output_directory / "ablation.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
