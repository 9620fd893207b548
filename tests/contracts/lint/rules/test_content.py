import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillcull.contracts.lint.linter import lint_text

EMPTY_BODIES = [
    "",
    " \n\t\n",
    "# Bread\n\n## Steps\n",
    "Bread\n=====\n\n---\n",
    "<!-- Knead the dough.\n\nBake it. -->",
    "[//]: # (Knead the dough.)",
    "# Bread\n\nTODO",
    "**TODO:** write the steps",
    "TODO write this",
    "- [ ] TBD\n1.\n2. ...",
    "_Coming soon._",
    "Lorem ipsum dolor sit amet.",
    "[Add your instructions here]",
    "Your instructions go here.",
    "This is a placeholder.",
    "{{ body }}",
    "<instructions>\n</instructions>",
    "```bash\n```",
]


def lint_document(body="Knead.", description="Bakes rye.", header=""):
    text = f"---\nname: rye-bread\ndescription: {description}\n{header}---\n{body}"
    return [(finding.rule, finding.line) for finding in lint_text(text)]


@pytest.mark.parametrize("body", EMPTY_BODIES)
def test_body_without_instructions_is_reported(body):
    assert lint_document(body) == [("empty-body", 4)]


@given(st.lists(st.sampled_from(EMPTY_BODIES), max_size=6), st.integers(0, 6))
def test_one_instruction_makes_any_empty_body_valid(parts, index):
    assert lint_document("\n\n".join(parts)) == [("empty-body", 4)]
    parts.insert(index, "Knead.")
    assert lint_document("\n\n".join(parts)) == []


@pytest.mark.parametrize(
    "body",
    [
        "揉面。",
        "@docs/bread.md",
        "!`git status`",
        "$ARGUMENTS",
        "[The recipe](https://example.org/rye)",
        "```sh\nmake bread\n```",
        "<rule>Knead the dough.</rule>",
        "TODO comments must name an owner.",
        "Write:\n\n```\n[TODO: the steps]\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> main\n```",
    ],
)
def test_short_body_is_accepted(body):
    assert lint_document(body) == []


@pytest.mark.parametrize(
    "description",
    [
        "TODO",
        '"[TODO: what it does]"',
        "Replace with description of the skill and when to use it.",
        "Rye Bread skill",
        '"..."',
    ],
)
def test_placeholder_description_is_reported(description):
    assert lint_document(description=description) == [("placeholder", 3)]


def test_description_that_no_model_reads_may_repeat_name():
    assert lint_document(description="Rye bread", header="disable-model-invocation: true\n") == []


def test_unfilled_section_and_merge_conflict_are_reported():
    assert lint_document("Knead.\n\n[TODO: the other steps]") == [("placeholder", 7)]
    conflict = "Knead.\n<<<<<<< HEAD\nRest.\n=======\nBake.\n>>>>>>> main\n"
    assert lint_document(conflict) == [("merge-conflict", 6)]
