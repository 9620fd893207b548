"""Find frontmatter that skillcull parses but an agent rejects, as observed in the real clients."""

import codecs
import re
from collections.abc import Iterator

import yaml

from skillcull.contracts.lint.finding import LintFinding, LintRule
from skillcull.core.utils.safe_yaml import load_untyped_yaml

MAX_NAME_LENGTH = 64

_FRONTMATTER = re.compile(r"\ufeff?---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
# Invalid YAML, but so common that all four clients accept it.
_VALUE_WITH_COLON = re.compile(r"""^([\w-]+: +)(?=\w)(?=.*:\s)(.*)$(?!\n[ \t]+\S)""", re.MULTILINE)
_NON_STRING_SCALAR = re.compile(
    r"[-+]?\d+(\.\d*)?|\d{4}-\d\d-\d\d|true|false|null|~", re.IGNORECASE
)
_AGENTS_BY_REQUIRED_FIELD = {
    "name": "Gemini CLI and OpenCode",
    "description": "Codex, Gemini CLI and OpenCode",
}
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def check_entry_file(name: str, content: bytes) -> Iterator[LintFinding]:
    """Check the file name and the encoding, which the decoded text does not reveal."""
    if name != "SKILL.md":
        yield _create_finding("Agents on Linux", f"its file is named {name}. Rename it SKILL.md")
    if content.startswith(codecs.BOM_UTF8):
        yield _create_finding("Codex", "it starts with a byte order mark. Save it without one")
    try:
        content.decode()
    except UnicodeDecodeError:
        yield _create_finding("Codex", "it is not UTF-8. Save it as UTF-8")


def check_frontmatter(text: str, is_claude_only: bool = False) -> Iterator[LintFinding]:
    """If `is_claude_only`, accept the fields that only the other agents reject."""
    if not (header := _FRONTMATTER.match(text)):
        reason = "it does not start with frontmatter. Put it between two `---` lines, from line 1"
        yield _create_finding(_AGENTS_BY_REQUIRED_FIELD["description"], reason)
        return
    source = _VALUE_WITH_COLON.sub(_quote_value, header[1])
    try:
        load_untyped_yaml(source)  # enforces the size limits before `compose`
    except yaml.YAMLError as error:
        cause = _describe_yaml_error(error)
        reason = f"its frontmatter is not YAML ({cause}). Quote the value, or re-indent it"
        yield _create_finding("Codex or OpenCode", reason, _get_mark_line(_get_error_mark(error)))
    else:
        root = yaml.compose(source, _LOADER)
        entries = root.value if isinstance(root, yaml.MappingNode) else []
        if is_claude_only:
            entries = [(key, value) for key, value in entries if key.value == "description"]
        yield from _check_fields(entries, source)
        for field, agents in _AGENTS_BY_REQUIRED_FIELD.items():
            is_required = field == "description" or not is_claude_only
            if is_required and all(key.value != field for key, _ in entries):
                yield _create_finding(agents, f"its frontmatter has no `{field}`. Add one")


def _check_fields(entries: list[tuple[yaml.Node, yaml.Node]], source: str) -> Iterator[LintFinding]:
    seen: set[str] = set()
    for key, value in entries:
        line = _get_mark_line(key.start_mark)
        if key.value in seen:
            yield _create_finding("OpenCode", f"`{key.value}` is given twice. Keep one", line)
        seen.add(key.value)
        match key.value, value:
            case "name" | "description", _ if not _is_string(value):
                yield _create_finding(
                    "OpenCode", f"`{key.value}` is not text. Give it in quotes", line
                )
            case "name", _ if len(value.value) > MAX_NAME_LENGTH:
                reason = f"its name is over {MAX_NAME_LENGTH} characters. Shorten it"
                yield _create_finding("Codex", reason, line)
            case "description", yaml.ScalarNode() if _ends_at_comment(value, source):
                reason = "Agents cut the description at ` #`, which starts a comment. Quote it."
                yield LintFinding(LintRule.CUT_DESCRIPTION, reason, line)
            case "metadata", yaml.ScalarNode() | yaml.SequenceNode() if value.value:
                yield _create_finding("Codex", "`metadata` is not a mapping. Make it one", line)


def _create_finding(agents: str, reason: str, line: int = 1) -> LintFinding:
    return LintFinding(LintRule.FRONTMATTER, f"{agents} would drop this skill: {reason}.", line)


def _quote_value(entry: re.Match[str]) -> str:
    return "{}'{}'".format(entry[1], entry[2].replace("'", "''"))


def _is_string(node: yaml.Node) -> bool:
    if not isinstance(node, yaml.ScalarNode) or not node.value.strip():
        return False
    return bool(node.style) or not _NON_STRING_SCALAR.fullmatch(node.value)


def _ends_at_comment(node: yaml.ScalarNode, source: str) -> bool:
    return not node.style and bool(re.match(r"[ \t]+#", source[node.end_mark.index :]))


def _describe_yaml_error(error: yaml.YAMLError) -> str:
    """Omit the source line, which may contain a secret."""
    return getattr(error, "problem", None) or str(error).partition("\n")[0]


def _get_error_mark(error: yaml.YAMLError) -> yaml.Mark | None:
    """Prefer the token's start: the scanner detects an unclosed quote only lines later."""
    start = error.context_mark if isinstance(error, yaml.scanner.ScannerError) else None
    return start or getattr(error, "problem_mark", None)


def _get_mark_line(mark: yaml.Mark | None) -> int:
    """Mark lines are 0-based, and start after the opening `---`."""
    return mark.line + 2 if mark else 1
