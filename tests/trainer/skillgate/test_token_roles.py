"""Token roles in the call formats of Qwen and Llama."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillcull.trainer.skillgate.token_roles import EXECUTION, WRAPPER, trace_turn

ROLE_LETTERS = {EXECUTION: "x", WRAPPER: "w", 0: "0", 1: "1"}
QWEN = '<tool_call>\n{"name": "read_skill", "arguments": {"name":'
LLAMA = '{"name": "read_skill", "parameters": {"name":'


@pytest.mark.parametrize(
    ("pieces", "roles", "reads"),
    [
        (["Hm.", QWEN, ' "p', "d", 'f"}}', "\n</tool_call>", "<end>"], "xw000ww", ["pdf"]),
        (["<|python_tag|>", LLAMA, ' "', "pdf", '"}}', "<end>"], "www0ww", ["pdf"]),
        (["pdf?", LLAMA + '"', "pdf", "-tools", '"}}', " OK", "<end>"], "xw00wxx", ["pdf-tools"]),
        ([LLAMA + '"', "read_skill", '", "file": "read_skill"}}', "<end>"], "w0ww", ["read_skill"]),
        ([LLAMA + '["', "a", '", "', "b", '"]}}', "<end>"], "w0w1ww", ["a", "b"]),
        ([LLAMA + '"', "", "", "邮", '"}}', "<end>"], "w000ww", ["邮"]),
        ([QWEN + " oops</tool_call>", QWEN + '"', "a", '"}}', "<end>"], "xw0ww", ["a"]),
        (['{"name": "shell", "arguments": {"name": "a"}}', "<end>"], "xx", []),
    ],
    ids=["qwen, merged", "llama", "common prefix", "named as the tool", "two names",
         "split character", "one broken call", "another tool"],
)  # fmt: skip
def test_trace_turn_assigns_roles(pieces, roles, reads):
    trace = trace_turn(pieces, ends_turn=True)
    assert ("".join(map(ROLE_LETTERS.get, trace.roles)), trace.reads) == (roles, reads)


@given(st.from_regex(r"[a-z-]{1,9}", fullmatch=True), st.sets(st.integers(1, 70)))
def test_identity_tokens_are_exactly_those_that_overlap_the_name(name, cuts):
    text = f'{QWEN} "{name}"}}}}\n</tool_call>'
    bounds = list(zip([0, *sorted(cuts)], [*sorted(cuts), len(text)], strict=True))
    roles = trace_turn([text[a:b] for a, b in bounds], ends_turn=False).roles
    start = len(QWEN) + 2
    assert [role == 0 for role in roles] == [a < start + len(name) and b > start for a, b in bounds]
