"""Short runs of the targets of `benchmarks/fuzz.py`, and regression inputs that it found."""

import pytest
from fuzz_targets import FUZZ_TARGETS
from hypothesis import given
from hypothesis import strategies as st

REGRESSION_INPUTS = [("shell", "cd ~a\0 && cat b/SKILL.md"), ("shell", "cat ~a\0/SKILL.md > ~b\0")]


@pytest.mark.parametrize(("name", "text"), REGRESSION_INPUTS)
def test_regression_inputs(name, text):
    FUZZ_TARGETS[name].check(text)


@pytest.mark.parametrize("name", FUZZ_TARGETS)
@given(st.data())
def test_mutations_of_a_valid_input(name, data):
    check, text = FUZZ_TARGETS[name]
    for _ in range(3):
        start = data.draw(st.integers(0, len(text)))
        insertion = data.draw(st.text(max_size=3) | st.text(text or "a", max_size=8))
        text = text[:start] + insertion + text[start + data.draw(st.integers(0, 5)) :]
        check(text)
