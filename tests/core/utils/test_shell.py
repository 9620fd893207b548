import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillcull.core.utils.shell import split_commands, tokenize_script


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("cat <<'EOF'\nEOF is data\nrm a\nEOF\nls", ["cat", "ls"]),
        ("cat <<-EOF\n\trm a\n\tEOF\nls", ["cat", "ls"]),
        ("cat <<EOF\r\nrm a\r\nEOF\r\nls", ["cat", "ls"]),
        ("cat <<EOF | ls\nrm a", ["cat", "ls"]),
        ("cat '1 << 2'\nls", ["cat", "ls"]),
    ],
)
def test_both_tokenizers_skip_only_here_document_bodies(script, expected):
    assert [command[0] for command in split_commands(script)] == expected
    tokens = [token[0] for token in tokenize_script(script)]
    assert [token for token in tokens if token in ("cat", "rm", "ls")] == expected


@given(st.lists(st.text("ab ;|&>()`#'\"$\n\\"), min_size=1))
def test_split_commands_inverts_shell_quoting(arguments):
    assert split_commands(shlex.join(arguments)) == [arguments]
