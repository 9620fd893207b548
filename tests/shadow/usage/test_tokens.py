import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillcull.shadow.usage.tokens import estimate_tokens

SAMPLES = [
    ("Use when the user asks to review a pull request, or to summarize its changes.", 17),
    ("for (let i = 0; i < rows.length; i++) {\n  total += rows[i].price * 1.25;\n}\n", 30),
    ("当用户要求审查代码或总结修改内容时，使用这个技能。", 16),
]


@pytest.mark.parametrize(("text", "o200k_count"), SAMPLES)
def test_the_estimate_is_close_to_a_real_tokenizer(text, o200k_count):
    assert estimate_tokens(text, is_claude=False) == pytest.approx(o200k_count, rel=0.2)
    assert estimate_tokens(text) > estimate_tokens(text, is_claude=False)


@given(st.text(st.characters()), st.text())
def test_more_text_never_costs_less(text, suffix):
    assert estimate_tokens(text + suffix) >= estimate_tokens(text) >= bool(text)
