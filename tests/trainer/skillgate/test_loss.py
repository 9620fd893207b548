"""The twelve reference vectors: through the pure functions, and through the real trainer."""

import copy
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

torch = pytest.importorskip("torch", reason="needs the `train` extra")

import vector_replay  # noqa: E402
from vector_replay import ARMS, VECTORS, get_expected_gradient, parse_roles, replay_vector  # noqa: E402

from skillcull.trainer.skillgate.credit import RolloutTrajectory, assign_credit  # noqa: E402
from skillcull.trainer.skillgate.loss import compute_token_losses  # noqa: E402

parametrize_vectors = pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["name"])


def flatten(lists):
    return [value for values in lists for value in values]


@parametrize_vectors
def test_credit_loss_and_gradient(vector):
    config, expected, batch = vector["config"], vector["expected"], flatten(vector["groups"])
    groups = [
        [RolloutTrajectory(parse_roles(t), t["reads"], "oracle", t["reward"]) for t in group]
        for group in vector["groups"]
    ]
    credits = assign_credit(groups, ARMS[config["utility"]])
    channels = {}
    for channel in ("task", "selector"):
        advantage, weight = (
            torch.tensor(flatten(t[f"{channel}_{part}"] for t in expected["trajectories"]))
            for part in ("advantage", "weight")
        )
        channels[channel] = torch.tensor(flatten(getattr(credit, channel) for credit in credits))
        torch.testing.assert_close(channels[channel], advantage * weight)

    logp, old, ref = (
        torch.tensor(flatten(t[k] for t in batch)) for k in ("logp", "old_logp", "ref_logp")
    )
    advantages = channels["task"] + config["lam"] * channels["selector"]
    losses = compute_token_losses(logp.requires_grad_(), advantages, old, ref, beta=config["beta"])
    generated = torch.tensor([role != "obs" for t in batch for role in t["roles"]])
    loss = losses[generated].sum() / expected["N"]
    loss.backward()
    assert loss.item() == pytest.approx(expected["loss"], abs=1e-6)
    assert logp.grad.tolist() == pytest.approx(get_expected_gradient(vector), abs=1e-6)


@parametrize_vectors
@pytest.mark.parametrize(
    ("accumulate", "bf16"),
    [(False, False), (True, False), (True, True)],
    ids=["one batch", "accumulated", "accumulated in bf16"],
)
def test_trainer_gradient_matches_the_reference(vector, accumulate, bf16):
    assert replay_vector(vector, accumulate, bf16) == pytest.approx(
        get_expected_gradient(vector), abs=1e-6
    )


def test_two_process_gradient_matches_the_reference(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launch += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run(
        [*launch, Path(vector_replay.__file__), tmp_path / "out.json"], env=env, check=True
    )
    gradients = json.loads((tmp_path / "out.json").read_text())
    assert len(gradients) == len(VECTORS)
    for vector in VECTORS:
        assert gradients[vector["name"]] == pytest.approx(get_expected_gradient(vector), abs=1e-6)


def test_rewards_never_change_the_selectors_gradient():
    vector = VECTORS[-1]
    flipped = copy.deepcopy(vector)
    for trajectory in flipped["groups"][0]:
        trajectory["reward"] = 1 - trajectory["reward"]
    roles = flatten(t["roles"] for t in vector["groups"][0])
    changed = {
        role
        for role, a, b in zip(roles, replay_vector(vector), replay_vector(flipped), strict=True)
        if a != b
    }
    assert changed == {"exec"}
