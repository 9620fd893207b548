"""For each of skillcull's parsers, an invariant that holds for any text, and a fuzzing seed."""

import io
import json
from contextlib import suppress
from typing import NamedTuple

from skillcull.contracts import declarations, version_ranges
from skillcull.contracts.lint.linter import lint_text
from skillcull.contracts.parser import ContractError, parse_contract
from skillcull.contracts.probes import project_files
from skillcull.core.models.episode_file import parse_episode, serialize_episode
from skillcull.core.models.skill import Skill
from skillcull.core.redaction.redactor import redact
from skillcull.core.search.retrieval.document import build_document
from skillcull.core.search.retrieval.query import SearchQuery
from skillcull.core.utils import frontmatter
from skillcull.plugin.agent_config.jsonc import JsonDocument
from skillcull.plugin.agent_config.toml import TomlDocument
from skillcull.plugin.common import responses
from skillcull.plugin.common.skill_files import find_skills_read_by_command
from skillcull.plugin.selector.tool_calls import parse_tool_calls
from skillcull.plugin.server import stdio
from skillcull.plugin.transcripts.shell_events import list_patched_files, parse_shell_events
from skillcull.plugin.transcripts.summaries import parse_test_summary
from skillcull.sandboxes.errors import VerifierError
from skillcull.sandboxes.graders.verifier import parse_reward
from skillcull.shadow.forge.teacher import parse_draft


def check_skill_file(text):
    fields, body = frontmatter.parse_document(text)
    json.dumps([fields, list(declarations.parse_frontmatter_requirements(fields))])
    skill = Skill("a", "a", frontmatter.extract_first_paragraph(body), "", "", "", "", {}, fields)
    document = build_document(skill, text)
    assert set(document.summary) <= set(document.full_text)
    assert "".join(responses.split_pages(text)) == text


def check_linter(text):
    assert all(finding.line >= 1 for finding in lint_text(text))


def check_contract(text):
    with suppress(ContractError):
        json.dumps(list(parse_contract(text).iter_requirements()))


def check_version_range(text):
    version_range, _, version = text.partition("\n")
    try:
        version_ranges.parse_range(version_range)
    except ValueError:
        return
    assert version_ranges.is_version_in_range(version_range, version) in (True, False, None)
    assert version_ranges.check_range_containment(version_range, version) in (True, False, None)


def check_glob(text):
    assert project_files.expand_braces(text)


def create_settings_check(document_class):
    def check(text):
        try:
            document = document_class(text)
            before = repr(document.data)
            if not isinstance(document.data, dict) or "ours" in document.data:
                return
            document.set_value(("ours",), {"a": [1]})
        except ValueError:
            return
        assert document_class(document.text).data["ours"] == {"a": [1]}
        document.delete_value(("ours",))
        assert repr(document_class(document.text).data) == before

    return check


def check_episode_line(text):
    try:
        line = serialize_episode(parse_episode(text))
    except ValueError:
        return
    round_tripped = json.loads(serialize_episode(parse_episode(line)))
    assert all(round_tripped[key] == json.loads(line)[key] for key in ("id", "offers", "reads"))


def check_prompt(text):
    query = SearchQuery.from_task(redact(text))
    assert len(query.unique_terms) <= len(query.terms)


def check_shell_command(text):
    list(parse_shell_events(text, text, "/project", False, None))
    list_patched_files(text)
    parse_test_summary(text)
    assert all(
        directory.startswith("/") for directory in find_skills_read_by_command(text, "/project")
    )


def check_model_reply(text):
    parse_draft(text)
    assert all(0 <= call.start < call.end <= len(text) for call in parse_tool_calls(text))
    with suppress(VerifierError):
        assert 0 <= parse_reward(text) <= 1


def check_stdio_messages(text):
    assert stdio.BoundedLineReader(io.BytesIO(text.encode())).readall() == text.encode()


class FuzzTarget(NamedTuple):
    check: object
    seed: str


SKILL_SEED = """---
name: mail
description: >-
  Sort: "mail" # all. Do not use for spam.
paths: ["*.py"]
platforms: [linux]
metadata: {openclaw: {os: [darwin], requires: {bins: [git], anyBins: [a], env: [A]}}}
---
<!-- note -->
## When not to use
See [it](a.md), and `scripts/b.sh`.
```sh
git status
```
"""
FUZZ_TARGETS = {
    "skill": FuzzTarget(check_skill_file, SKILL_SEED),
    "lint": FuzzTarget(check_linter, SKILL_SEED),
    "contract": FuzzTarget(
        check_contract,
        'os: [linux]\nbins: {git: ">=2.30"}\nenv: A\nfiles: ["*.py"]\nany_of:\n- npm: &a {b: ^1}\n',
    ),
    "range": FuzzTarget(check_version_range, ">=1.2, <3 || ^0.4.x || 1 - 2\n~1.2.3"),
    "glob": FuzzTarget(check_glob, "src/**/*.{js,{ts,tsx}}"),
    "json": FuzzTarget(
        create_settings_check(JsonDocument), '{\n  // a\n  "a": [1, /* b */ {"c": null},],\n}\n'
    ),
    "toml": FuzzTarget(
        create_settings_check(TomlDocument), '# a\nb = """\n[c]\n"""\n\n[[d.e]]\nf = {g = 1.5}\n'
    ),
    "episode": FuzzTarget(
        check_episode_line,
        '{"id": "e", "time": "2027-01-02T10:00:00Z", "task": "a", "reads": ["a"], "reward": 1, '
        '"offers": [{"skill": "a", "offered": true, "p": 0.5}], "carried": ["b"], "x": {"k": [1]}}',
    ),
    "prompt": FuzzTarget(
        check_prompt, "Use password=abc, not x, at https://u:p@h with --token 1 整理"
    ),
    "shell": FuzzTarget(
        check_shell_command,
        "cd ~/a && cat 'b/SKILL.md' | sed -i s/a/b/ > c; git reset --hard; git revert HEAD\n"
        "*** Update File: a\n=== 1 passed, 2 failed in 0.1s ===\n",
    ),
    "reply": FuzzTarget(
        check_model_reply,
        '<think>a</think><tool_call>{"name": "read_skill", "arguments": {"name": ["a"]}, '
        '"skill_md": "b", "reward": 1}</tool_call>',
    ),
    "stdio": FuzzTarget(check_stdio_messages, '{"a": 1}\n\n{'),
}
