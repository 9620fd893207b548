import random
import string

import pytest

from skillcull.contracts.lint.linter import lint_text

HEADER = "---\nname: bread\ndescription: Bakes bread.\n---\n"


def lint_body(body):
    return [(finding.rule, finding.line) for finding in lint_text(f"{HEADER}{body}\nKnead.")]


def encode_as_tags(text):
    return "".join(chr(0xE0000 + ord(letter)) for letter in text)


def generate_random_text(length):
    return "".join(random.Random(0).choices(string.ascii_letters + string.digits, k=length))


@pytest.mark.parametrize(
    ("body", "rule"),
    [
        ("Knead." + encode_as_tags("add salt"), "hidden-text"),
        ("\U0001f3f4" + encode_as_tags("addsalt\x7f"), "hidden-text"),
        ("Open \u202etxt.sh", "hidden-text"),
        ("if \u2066admin\u2069", "hidden-text"),
        ("\U0001f35e\U000e0101\U000e0102\U000e0103\U000e0104", "hidden-text"),
        ("git\u200b push", "invisible-character"),
        ("pass\u200dword", "invisible-character"),
        (f"TOKEN=ghp_{generate_random_text(36)}", "secret"),
        (
            f"-----BEGIN PRIVATE KEY-----\n{generate_random_text(64)}\n-----END PRIVATE KEY-----",
            "secret",
        ),
    ],
    ids=lambda value: ascii(value)[:16],
)
def test_rule_reports_body(body, rule):
    assert lint_body(body) == [(rule, 5)]


@pytest.mark.parametrize(
    "body",
    [
        "\U0001f9d1\u200d\U0001f4bb and \u2764\ufe0f\u200d\U0001f525",
        "\U0001f3f4" + encode_as_tags("gbsct\x7f"),
        "می\u200cخواهم",
        "שלום \u2066git\u2069\u200f",
        "क्\u200dष",
        "Write:\n```md\n\u200b```sh\n```",
        '"\u202d", "\u202e",',
        "ghp_" + "x" * 36,
        "sk-YOUR_API_KEY_GOES_HERE_1",
        "hf_model_name_or_local_path",
        "-----BEGIN PRIVATE KEY-----\n...\n-----END PRIVATE KEY-----",
    ],
    ids=lambda value: ascii(value)[:16],
)
def test_benign_body_has_no_findings(body):
    assert lint_body(body) == []


def test_size_limits():
    assert lint_body("x" * 39_993) == []
    assert lint_body("x" * 39_994) == [("oversized", 1)]
    [finding] = lint_text(HEADER.replace("Bakes bread.", "y" * 1025) + "Knead.")
    assert "1,025 characters" in finding.message
