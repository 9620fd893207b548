from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from skillcull.core.utils.markdown import MarkdownBlock, find_code_blocks, find_code_spans

LINES = st.lists(st.text("ab #>-", max_size=8), min_size=1)


@given(LINES, st.sampled_from(["```", "~~~", "````"]), st.sampled_from(["", "> "]))
def test_a_fenced_block_keeps_its_lines(code_lines, fence, prefix):
    lines = ["Prose", "", f"{fence}Bash title=x", *code_lines, fence]
    text = "".join(f"{prefix}{line}\n" for line in lines)
    assert find_code_blocks(text) == [MarkdownBlock(4, "\n".join(code_lines) + "\n", "bash")]


def test_indented_code_is_distinct_from_a_list_continuation():
    assert find_code_blocks("Run:\n\n    make\n\n1. Step\n\n    More") == [
        MarkdownBlock(3, "make\n", "")
    ]


@given(st.lists(st.sampled_from(["a", "b", "`", "``", "\\"]), max_size=14).map("".join))
def test_code_spans_agree_with_the_full_parser(prose):
    tokens = MarkdownIt().parseInline(prose)[0].children or []
    expected = [t.markup + t.content + t.markup for t in tokens if t.type == "code_inline"]
    assert [prose[start:end] for start, end in find_code_spans(prose)] == expected
