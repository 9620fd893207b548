"""The trainer's checks on one NVIDIA GPU: gpu.py SCRATCH_DIRECTORY [tests|step|resume|fsdp]...

The models have random weights, so this measures time and memory, and not what is learned.
Generation is by transformers, not vLLM.
"""

import argparse
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import contextmanager
from pathlib import Path

from select_step import DESCRIPTION

BENCHMARKS = Path(__file__).resolve().parent
FSDP_CONFIG = {
    "compute_environment": "LOCAL_MACHINE",
    "distributed_type": "FSDP",
    "num_processes": 1,
    "main_process_ip": "127.0.0.1",
    "mixed_precision": "bf16",
    "fsdp_config": {"fsdp_version": 2, "fsdp_auto_wrap_policy": "TRANSFORMER_BASED_WRAP"},
}


def run_python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True)


def create_model(scratch: Path, shape: str) -> Path:
    if not (directory := scratch / f"random-{shape}").exists():
        run_python(BENCHMARKS / "random_model.py", shape, directory)
    return directory


@contextmanager
def measure_peak_memory():
    """The driver's figure, which includes CUDA's context and the allocator's cache."""
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "-lms=200"]
    samples, start_time = [0], time.monotonic()
    with subprocess.Popen(query, stdout=subprocess.PIPE) as monitor:
        threading.Thread(target=samples.extend, args=[map(int, monitor.stdout)]).start()
        try:
            yield
        finally:
            monitor.terminate()
            monitor.wait()
    print(f"{time.monotonic() - start_time:.0f} s, peak {max(samples) * 2**20 / 1e9:.1f} GB")


def prepare_training(directory: Path, model: Path, recipe: str) -> list[str]:
    """Write 64 skills, their labels and the recipe, and return the `train` command."""
    for index in range(64):
        (skill := directory / f"skills/skill-{index}").mkdir(parents=True)
        frontmatter = f"name: skill-{index}\ndescription: '{DESCRIPTION.format(index)}'"
        (skill / "SKILL.md").write_text(f"---\n{frontmatter}\n---\nFollow the steps.\n")
    labels = ({"task": f"Do subject {n}.", "oracle": f"skill-{n}"} for n in range(64))
    (directory / "labels.jsonl").write_text("\n".join(map(json.dumps, labels)))
    (directory / "recipe.toml").write_text(f'model = "{model}"\nheld_out = 2\n{recipe}')
    os.environ.update(SKILLCULL_HOME=f"{directory}/home", SKILLCULL_SKILLS=f"{directory}/skills")
    command = [sys.executable, "-m", "skillcull.cli", "train", "--force"]
    return [*command, f"--recipe={directory}/recipe.toml", f"--labels={directory}/labels.jsonl"]


def check_tests(scratch: Path, shape: str | None) -> None:
    tests = [
        BENCHMARKS.parent / f"tests/trainer/skillgate/test_{n}.py"
        for n in ("loss", "shared_prompt")
    ]
    run_python("-m", "pytest", "-q", *tests)


def check_step(scratch: Path, shape: str | None) -> None:
    run_python(BENCHMARKS / "select_step.py", create_model(scratch, shape or "4B"), 16)


def check_resume(scratch: Path, shape: str | None) -> None:
    """The `gpu` recipe's batch, stopped with SIGTERM after its first checkpoint."""
    model = create_model(scratch, shape or "4B")
    command = prepare_training(scratch / "resume", model, "sft_steps = 2\nsteps = 12")
    runs = scratch / "resume/home/training"
    with measure_peak_memory():
        with subprocess.Popen(command) as process:
            while process.poll() is None and not any(runs.glob("*/*/*-10/trainer_state.json")):
                time.sleep(0.2)
            process.terminate()
        assert not any(runs.glob("*/adapter")), "The run ended before it could be stopped."
        subprocess.run(command, check=True)
    (audit,) = runs.glob("*/audit.jsonl")
    steps = [json.loads(line)["step"] for line in audit.read_text().splitlines()]
    assert steps == sorted(steps), "The second run did not resume from the checkpoint."
    assert set(steps) == set(range(1, 13))


def check_fsdp(scratch: Path, shape: str | None) -> None:
    """All weights. With one GPU, FSDP wraps the layers but has nothing to shard them over."""
    model = create_model(scratch, shape or "1.7B")
    command = prepare_training(scratch / "fsdp", model, "sft_steps = 1\nsteps = 2\nlora_rank = 0")
    (config := scratch / "fsdp/accelerate.json").write_text(json.dumps(FSDP_CONFIG))
    with measure_peak_memory():
        subprocess.run([*command, f"--accelerate-config={config}"], check=True)


CHECKS: dict[str, Callable[[Path, str | None], None]] = {
    "tests": check_tests,
    "step": check_step,
    "resume": check_resume,
    "fsdp": check_fsdp,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("checks", nargs="*", default=list(CHECKS))
    parser.add_argument("--shape", help="Instead of each check's own model shape.")
    options = parser.parse_args()
    for name in options.checks:
        print(f"== {name}", flush=True)
        CHECKS[name](options.scratch.resolve(), options.shape)
