import os

import pytest
import testutils
from hypothesis import given
from hypothesis import strategies as st
from real_agents import AGENTS, TextStep

from skillcull.contracts.lint.rules.frontmatter import check_entry_file, check_frontmatter


def build_document(*lines):
    return "\n".join(["---", *lines, "---", "Body.", ""])


NAME, DESCRIPTION = "name: CASE", "description: Bakes bread"
ACCEPTED = {
    "plain": build_document(NAME, DESCRIPTION),
    "colon": build_document(NAME, "description: Use when: it's time"),
    "folded": build_document(NAME, "description: >", "  Use when: it is time # really"),
    "extra-key": build_document(NAME, DESCRIPTION, "colour: red"),
    "capitals": build_document("name: CASE Of Mine", DESCRIPTION),
    "nested": build_document(NAME, DESCRIPTION, "metadata:", "  owner: {team: ovens}"),
}
REJECTED = {
    "no-header": ("# Bread\n", 1, "does not start with frontmatter"),
    "late-header": ("\n" + ACCEPTED["plain"], 1, "does not start with frontmatter"),
    "unclosed": (f"---\n{NAME}\n{DESCRIPTION}\n\nBody.", 1, "does not start with frontmatter"),
    "marked": ("\ufeff" + ACCEPTED["plain"], 1, "byte order mark"),
    "no-name": (build_document(DESCRIPTION), 1, "no `name`"),
    "no-description": (build_document(NAME), 1, "no `description`"),
    "empty": (build_document(NAME, "description:"), 3, "not text"),
    "listed": (build_document(NAME, "description: [Bakes bread]"), 3, "not text"),
    "number": (build_document(NAME, "description: 12"), 3, "not text"),
    "long-name": (build_document(NAME + "e" * 64, DESCRIPTION), 2, "over 64"),
    "twice": (build_document(NAME, DESCRIPTION, DESCRIPTION), 4, "twice"),
    "hint": (build_document(NAME, DESCRIPTION, "argument-hint: [a] [b]"), 4, "not YAML"),
    "wrapped": (build_document(NAME, DESCRIPTION, "  when: asked"), 4, "not YAML"),
    "flat-metadata": (build_document(NAME, DESCRIPTION, "metadata: mine"), 4, "not a mapping"),
}


def collect_findings(text):
    return [*check_entry_file("SKILL.md", text.encode()), *check_frontmatter(text)]


@pytest.mark.parametrize("case", ACCEPTED)
def test_frontmatter_accepted_by_all_agents_has_no_findings(case):
    assert collect_findings(ACCEPTED[case]) == []


@pytest.mark.parametrize("case", REJECTED)
def test_rejected_frontmatter_is_reported_with_its_line(case):
    text, line, expected = REJECTED[case]
    [finding] = collect_findings(text)
    assert (finding.rule, finding.line) == ("frontmatter", line)
    assert expected in finding.message


def test_claude_code_plugin_needs_only_a_description():
    assert list(check_frontmatter(build_document(DESCRIPTION, "metadata: mine"), True)) == []
    [finding] = check_frontmatter(build_document(NAME), True)
    assert "no `description`" in finding.message


def test_file_name_and_encoding_are_checked():
    renamed, encoded = check_entry_file("skill.md", "café".encode("cp1252"))
    assert "Rename it SKILL.md" in renamed.message
    assert "not UTF-8" in encoded.message


def test_description_truncated_by_comment_is_reported():
    [finding] = collect_findings(build_document(NAME, "description: Crème brûlée in #kitchen"))
    assert (finding.rule, finding.line) == ("cut-description", 3)


YAML_FRAGMENTS = [
    "name",
    "description",
    "metadata",
    ": ",
    "\n",
    "  ",
    "? ",
    "- ",
    "&a ",
    "*a",
    "é",
    "\0",
]


@given(st.lists(st.sampled_from([*YAML_FRAGMENTS, *"[]{}'\"#|"])).map("".join))
def test_arbitrary_frontmatter_never_raises(header):
    text = build_document(header)
    assert all(1 <= finding.line <= text.count("\n") for finding in collect_findings(text))


@pytest.mark.skipif("SKILLCULL_TEST_AGENTS" not in os.environ, reason="needs the real clients")
def test_real_agents_reject_the_same_cases(user_home, project):
    cases = ACCEPTED | {case: text for case, (text, *_) in REJECTED.items()}
    rejected = set()
    for agent_class in AGENTS:
        agent = agent_class(user_home / agent_class.program, project)
        agent.prepare()
        skills = (
            agent.home / (".claude" if agent_class.program == "claude" else ".agents") / "skills"
        )
        for case, text in cases.items():
            testutils.write_file(
                skills / f"a-{case}-z/SKILL.md", text.replace("CASE", f"a-{case}-z")
            )
        seen = agent.run("Hello", [TextStep("Hello")]).seen
        rejected |= {case for case in cases if f"a-{case}-z" not in seen}
    assert rejected == REJECTED.keys()
