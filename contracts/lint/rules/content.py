"""Find a `SKILL.md` that has no instructions, unfilled template text, or a merge conflict."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from skillcull.contracts.lint.finding import LintFinding, LintRule
from skillcull.contracts.lint.lines import find_code_lines, get_line_number

_MAX_STUB_LENGTH = 20_000
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_STRUCTURE = re.compile(
    r"""^[ \t]*+(?:
          \#{1,6}(?:[ \t].*)?          # an ATX heading
        | [^\n]++\n(?:=++|-{3,}+)      # a setext heading
        | <h\d>.*</h\d> | </?[\w-]++/?>
        | (?:`{3,}+|~{3,}+)[\w-]*+
        | \[(?://|comment)\]:.*        # a link definition that serves as a comment
    )[ \t]*+$""",
    re.MULTILINE | re.VERBOSE,
)
_LINE_MARKUP = re.compile(r"^(?:[\s>*_`+-]|\d+[.)]|\[[ x]\])*+")
_PLACEHOLDER = re.compile(
    r"""[\[(<{\s]*+(?:
          (?-i:TODO|FIXME|TBD)\s*+[:\u2013\u2014-].* | to-?do:.* | lorem\ ipsum.*
        | (?-i:TODO|TBD)\ (?:write|add|fill|describe|document)\b.*
        | (?:todo|fixme|tbd|tba|wip|n/a|none|empty|stub|xxx+|placeholder(?:\ \w+)?|coming\ soon
            |work\ in\ progress|under\ construction|to\ be\ (?:written|done|added|determined)
            |fill\ (?:this|me)\ in(?:\ later)?|description)\W*+
        | (?:this\ (?:skill\ )?is\ a\ )?placeholder(?:\ (?:skill|for\ (?:the\ )?skill)\b.*|\W*+)
        | (?:replace\ (?:this\ )?with|insert|add|write|put)\ (?:(?:a|the|your)\ )?(?:skill\ )?
            (?:description\ of\ the\ skill\b.*
            |(?:instructions|content|description)\ (?:here|below)\b.*)
        | (?:your\ )?(?:skill\ )?(?:instructions|content|description|body|text)\ (?:go(?:es)?\ )?
            here\W*+
        | a\ (?:brief|clear|short)\ description\ of\ what\ this\ skill\ does.*
    ) | \[[^\[\]]*+\]\W*+ | <[^<>]*+> | \{\{[^{}]*+\}\}""",
    re.IGNORECASE | re.VERBOSE,
)
# The skill-creator scripts of Claude Code, Codex and Gemini CLI write these.
_SCAFFOLD_LINE = re.compile(r"^\[TODO:.*", re.MULTILINE)
_CONFLICT_START = re.compile(r"^<{7} .*", re.MULTILINE)
_WORD = re.compile(r"[^\W_]+")


def check_content(text: str, fields: Mapping[str, Any], body: str) -> Iterator[LintFinding]:
    """`fields` and `body` are the parsed parts of `text`."""
    line_number: int | None
    if not _has_instructions(body):
        message = "The body has no instructions. Write them, or remove the skill."
        line_number = get_line_number(text, len(text.removesuffix(body).rstrip()))
        yield LintFinding(LintRule.EMPTY_BODY, message, line_number)
    elif "[TODO:" in body and (line_number := _find_line_outside_code(text, _SCAFFOLD_LINE)):
        message = "This is unfilled template text. Write the section, or remove it."
        yield LintFinding(LintRule.PLACEHOLDER, message, line_number)
    if problem := _find_description_problem(fields):
        message = f"The description {problem}. Say what the skill does and when to use it."
        line_number = get_line_number(text, text.find("\ndescription") + 1)
        yield LintFinding(LintRule.PLACEHOLDER, message, line_number)
    if "\n>>>>>>> " in text and (line_number := _find_line_outside_code(text, _CONFLICT_START)):
        message = "This starts a merge conflict. Resolve it."
        yield LintFinding(LintRule.MERGE_CONFLICT, message, line_number)


def _has_instructions(body: str) -> bool:
    prose = _COMMENT.sub("", body)
    if len(prose.strip()) > _MAX_STUB_LENGTH:
        return True
    lines = (
        _LINE_MARKUP.sub("", line).rstrip(" \t*_`")
        for line in _STRUCTURE.sub("", prose).split("\n")
    )
    return any(_WORD.search(line) and not _PLACEHOLDER.fullmatch(line) for line in lines)


def _find_description_problem(fields: Mapping[str, Any]) -> str | None:
    """A missing or empty description is a finding of `check_frontmatter`."""
    if not (description := " ".join(fields.get("description", "").split())):
        return None
    words = set(_WORD.findall(description.lower()))
    is_stub = len(description) < _MAX_STUB_LENGTH and _PLACEHOLDER.fullmatch(description)
    if is_stub or not words:
        return "is a placeholder"
    name_words = set(_WORD.findall(str(fields.get("name", "")).lower()))
    is_listed = str(fields.get("disable-model-invocation")).lower() != "true"
    return "only repeats the name" if is_listed and words <= name_words | {"skill"} else None


def _find_line_outside_code(text: str, pattern: re.Pattern[str]) -> int | None:
    code_lines = find_code_lines(text)
    lines = enumerate(text.split("\n"), 1)
    return next((n for n, line in lines if n not in code_lines and pattern.match(line)), None)
