"""Prompt sharing must not change gradients or samples."""

import pytest

torch = pytest.importorskip("torch", reason="needs the `train` extra")

from datasets import Dataset  # noqa: E402
from tiny_models import DEVICE, build_tiny_model, build_tiny_tokenizer, format_read_call  # noqa: E402
from transformers import TrainerCallback  # noqa: E402

from skillcull.trainer.grpo import SkillGateConfig, SkillGateTrainer  # noqa: E402
from skillcull.trainer.skillgate import shared_prompt  # noqa: E402

PROMPTS = ["Merge these files. " * 30, "Sort my mail, please! " * 45]
REPLIES = [
    format_read_call("pdf"),
    "Hm. " + format_read_call("pdf-tools"),
    "No skill fits.",
    format_read_call("mail"),
]


def compute_gradient(directory, share, bf16=False):
    tokenizer = build_tiny_tokenizer()
    model = build_tiny_model(tokenizer)

    def generate_rollouts(prompts, _):
        texts = [reply + tokenizer.eos_token for reply in REPLIES] * (len(prompts) // len(REPLIES))
        prompt_ids, completion_ids = (tokenizer(each)["input_ids"] for each in (prompts, texts))
        return {"prompt_ids": prompt_ids, "completion_ids": completion_ids, "logprobs": None}

    class GradientRecorder(TrainerCallback):
        def on_pre_optimizer_step(self, *_, **__):
            self.value = torch.cat([parameter.grad.flatten() for parameter in model.parameters()])

    settings = SkillGateConfig(
        directory, use_cpu=DEVICE == "cpu", bf16=bf16, report_to=[], beta=0, max_steps=1,
        save_strategy="no", num_generations=4, per_device_train_batch_size=8, share_prompts=share,
        temperature=0.7,
    )  # fmt: skip
    rows = Dataset.from_list([{"prompt": prompt, "oracle": "pdf"} for prompt in PROMPTS])
    trainer = SkillGateTrainer(
        model, lambda prompts, **_: [1.0, 0.0] * 4, settings, rows, processing_class=tokenizer,
        rollout_func=generate_rollouts, callbacks=[recorder := GradientRecorder()],
    )  # fmt: skip
    trainer.train()
    assert [t.reads for t in trainer.groups[0]] == [["pdf"], ["pdf-tools"], [], ["mail"]]
    return recorder.value


def test_shared_prompt_gradient_matches_the_baseline(tmp_path, monkeypatch):
    plain, packed = compute_gradient(tmp_path, share=False), []
    compute_shared_logps = shared_prompt.compute_shared_logps
    monkeypatch.setattr(
        shared_prompt,
        "compute_shared_logps",
        lambda *a: packed.append(1) or compute_shared_logps(*a),
    )
    torch.testing.assert_close(compute_gradient(tmp_path, share=True), plain)
    assert packed
    assert plain.norm() > 0.1


def test_sharing_adds_no_error_to_that_of_bf16(tmp_path):
    exact = compute_gradient(tmp_path, share=False)
    plain_error, shared_error = (
        (compute_gradient(tmp_path, share, bf16=True) - exact).norm() / exact.norm()
        for share in (False, True)
    )
    assert 0 < shared_error < min(1.5 * plain_error, 0.05)


def test_shared_cache_sampling_matches_generate():
    tokenizer = build_tiny_tokenizer()
    model, prompts = build_tiny_model(tokenizer).to(DEVICE).eval(), tokenizer(PROMPTS)["input_ids"]
    replies = shared_prompt.sample_completions(
        model, prompts, 3, max_new_tokens=12, temperature=0, stop_token_ids=[tokenizer.eos_token_id]
    )
    for prompt, completions in zip(prompts, (replies[:3], replies[3:]), strict=True):
        expected = model.generate(
            torch.tensor([prompt]).to(DEVICE), do_sample=False, max_new_tokens=12
        )
        assert completions == [expected[0, len(prompt) :].tolist()] * 3
