"""`skillcull train` from end to end, with a tiny model."""

import json
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from itertools import groupby

import psutil
import pytest
import testutils
from containers import make_task, needs_docker

pytest.importorskip("torch", reason="needs the `train` extra")

from datasets import Dataset
from tiny_models import build_tiny_model, build_tiny_tokenizer, format_read_call

from skillcull.sandboxes.backends.docker.engine import DockerEngine
from skillcull.sandboxes.tasks.loader import load_tasks
from skillcull.trainer.full_mode.environment import SandboxEnvironment
from skillcull.trainer.grpo import SkillGateConfig, SkillGateTrainer
from skillcull.trainer.rollouts import Rollouts, outcome_reward
from skillcull.trainer.skillgate.token_roles import EXECUTION, OBSERVATION

RECIPE = """
model = "{model}"
sft_steps = {sft_steps}
sft_batch = 1
prompts = 1
rollouts = 2
reply_tokens = 8
held_out = 2
min_new_tasks = 5
{extra_settings}
[trl]
use_cpu = true
bf16 = false
"""


@pytest.fixture
def train_arguments(skills, tmp_path):
    tokenizer = build_tiny_tokenizer()
    for part in (tokenizer, build_tiny_model(tokenizer)):
        part.save_pretrained(tmp_path / "model")
    for n in range(8):
        testutils.write_skill(skills, f"s{n}", f"For topic{n}.")
    labels = [{"task": f"Do topic{n}", "oracle": f"s{n}"} for n in range(8)]

    def build_arguments(extra_settings, sft_steps=2):
        recipe = testutils.write_file(
            tmp_path / "r.toml",
            RECIPE.format(
                model=tmp_path / "model", extra_settings=extra_settings, sft_steps=sft_steps
            ),
        )
        labels_path = testutils.write_jsonl(tmp_path / "labels.jsonl", labels)
        return ["train", "--recipe", recipe, "--labels", labels_path]

    return build_arguments


@pytest.fixture
def train(cli, train_arguments):
    return lambda extra_settings, *options: cli(*train_arguments(extra_settings), *options).out


def test_select_mode_with_lora_resumes_and_is_not_proposed_without_a_gain(train, cli, home):
    assert "It is not proposed" in train("steps = 12")
    assert cli("report", "--json").json["proposals"] == []
    assert "Too little new data" in train("steps = 12")

    (run,) = home.training.iterdir()
    weights = (run / "adapter/adapter_model.safetensors").read_bytes()
    for done in ("adapter", "checkpoints/checkpoint-12"):
        (run / done).rename(run / f"was-{done[-2:]}")
    train("steps = 12", "--force")
    steps = [json.loads(line)["step"] for line in (run / "audit.jsonl").read_text().splitlines()]
    assert [step for step, _ in groupby(steps)] == [*range(1, 13), 11, 12]
    assert (run / "adapter/adapter_model.safetensors").read_bytes() == weights


@needs_docker
def test_full_mode_with_all_weights(train, home, tmp_path):
    for n in range(8):
        make_task(tmp_path / f"tasks/t{n}", f"Do topic{n}", "test -f done")
    train('steps = 1\nmode = "full"\nlora_rank = 0', "--tasks", tmp_path / "tasks")
    (run,) = home.training.iterdir()
    assert (run / "adapter/model.safetensors").exists()
    assert "s1" in json.loads((run / "checkpoints/library.json").read_text())["cards"]


@needs_docker
def test_scripted_turns_in_a_real_sandbox_get_both_channels(tmp_path):
    (task,) = load_tasks(make_task(tmp_path / "task", "Do it", "test -f done"))
    tokenizer = build_tiny_tokenizer()
    touch = '<tool_call>\n{"name": "shell", "arguments": {"command": "touch done"}}\n</tool_call>'
    turns = iter(
        [[format_read_call("pdf"), format_read_call("mail")], ["I give up.", touch], ["Done."]]
    )
    contexts = []

    class ScriptedTrainer(SkillGateTrainer):
        def _generate_single_turn(self, prompt_ids, *_):
            contexts.extend(tokenizer.batch_decode(prompt_ids))
            return (
                tokenizer([text + tokenizer.eos_token for text in next(turns)])["input_ids"],
                None,
                None,
            )

    settings = SkillGateConfig(
        tmp_path, use_cpu=True, bf16=False, report_to=[], beta=0, max_steps=1, save_strategy="no",
        num_generations=2, per_device_train_batch_size=2,
    )  # fmt: skip
    skills = {"pdf": {"SKILL.md": b"PDF STEPS"}, "mail": {"SKILL.md": b"MAIL STEPS"}}
    with ExitStack() as stack:
        engine = stack.enter_context(DockerEngine())
        trainer = ScriptedTrainer(
            build_tiny_model(tokenizer), outcome_reward, settings,
            Dataset.from_list([{"prompt": "Do it", "oracle": "pdf"}]), processing_class=tokenizer,
            rollout_func=Rollouts(lambda _: SandboxEnvironment(engine, task, skills)),
        )  # fmt: skip
        trainer.train()
    oracle_rollout, other_rollout = trainer.groups[0]
    assert (
        oracle_rollout.reads,
        oracle_rollout.reward,
        other_rollout.reads,
        other_rollout.reward,
    ) == (["pdf"], 0, ["mail"], 1)
    assert "PDF STEPS" in contexts[2]
    assert {0, OBSERVATION, EXECUTION} <= set(oracle_rollout.roles)
    advantages = trainer._buffered_inputs[0]["advantages"][0]
    assert (
        advantages[oracle_rollout.roles.index(0)]
        > 0
        > advantages[oracle_rollout.roles.index(EXECUTION)]
    )


@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGKILL"])
def test_a_signal_to_train_stops_its_worker(train_arguments, home, signal_name):
    command = [sys.executable, "-m", "skillcull.cli", *train_arguments("", sft_steps=100_000)]
    with subprocess.Popen(command) as process:
        try:
            while not any("100000" in log.read_text() for log in home.training.glob("*/*.log")):
                assert process.poll() is None
                time.sleep(0.1)
            workers = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.send_signal(getattr(signal, signal_name))
    assert workers
    deadline = time.monotonic() + (20 if signal_name == "SIGKILL" else 0)
    while (running := [*filter(is_running, workers)]) and time.monotonic() < deadline:
        time.sleep(0.1)
    for worker in running:
        worker.kill()
    assert not running


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
