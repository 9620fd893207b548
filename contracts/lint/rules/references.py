"""Find references to files that do not exist."""

import os
import re
from collections.abc import Iterator
from urllib.parse import unquote

from skillcull.contracts.lint import shell_analysis
from skillcull.contracts.lint.finding import LintFinding, LintRule
from skillcull.contracts.lint.reference_context import (
    PathContext,
    find_script_paths,
    is_written_by_skill,
)
from skillcull.contracts.lint.reference_resolver import ReferenceResolver
from skillcull.core.utils.markdown import MarkdownBlock, find_code_spans, parse_blocks

_PATH = r"(?:[\w.%-]++/)*+[\w.%-]+\.[A-Za-z]\w{0,7}(?![\w/*{<$-]|\.\w)"
_LINK = re.compile(rf"\]\(<?(?P<path>{_PATH})(?=[)#> ])")
_SKILL_RELATIVE_PATH = re.compile(
    rf"(?:\{{baseDir\}}|\$\{{?(?:CLAUDE_)?SKILL_DIR\}}?)/(?P<path>{_PATH})"
)
_PLUGIN_RELATIVE_PATH = re.compile(rf"\$\{{?CLAUDE_PLUGIN_ROOT\}}?/(?P<path>{_PATH})")
_BARE_PATH = re.compile(
    rf"(?<![\w./@~$}}>*-])(?:\./)?(?P<path>(?P<directory>references|scripts|assets)/{_PATH})"
)
_PLACEHOLDER_PATH = re.compile(
    r"\b(path/to|foo|bar|xxx+|x\.\w+$|my[_-]|(file|\w*name)\.\w+$)|\.\.\.|\.(com|org|io)\b"
    r"|(?-i:\b(?:SCRIPT|NAME|TYPE|TOPIC)\.\w+$)",
    re.IGNORECASE,
)
_EXAMPLE_INTRODUCTION = re.compile(
    r"(?:\b(?:e\.g\.|for example|for instance|such as|like(?: this| so)?)|(?<!\w )\bexamples?)"
    r"[\s,:(*]*\Z",
    re.IGNORECASE,
)
_INTRODUCTION_LENGTH = 24
_LINK_SYNTAX = re.compile(r"\[[^\[\]\n]*\]\([^()\n]*\)")
_SPAN_SEPARATOR = re.compile(r"[\s,]*(?:(?:or|and)\s+)?")
# Every reference contains one of these.
_REFERENCE_MARKERS = ("](", "references/", "scripts/", "assets/", "{baseDir}", "SKILL_DIR", "_ROOT")
_SECTION_BOUNDARY = re.compile(r"\n\n(?=\S)")
# Build products, state and configuration appear only when the skill is installed or run.
_RUNTIME_PATH = re.compile(
    r"(?:^|/)(?:\.?(?:cache|venv|state|tmp|logs?|outputs?)|node_modules|dist|build)/|\.local\."
)
_SOURCE_FILE = re.compile(
    r"\.(?:md|py|sh|ps1|rb|[cm]?[jt]s)$|(?:^|/)(?:references|assets|templates|schemas|examples)/"
)
_MIN_AUTHORING_MENTIONS = 4
"""A text that names `SKILL.md` this often is about writing skills, and quotes their paths."""


def check_references(text: str, resolver: ReferenceResolver) -> Iterator[LintFinding]:
    """Report the first reference to each path that `resolver` does not find."""
    # Parsing is slow, so it is limited to the sections with a path that does not exist.
    sections = _SECTION_BOUNDARY.split(text)
    is_relevant = [
        _has_reference_marker(section)
        and any(_is_missing(match, resolver) for match in _find_in_prose(section))
        for section in sections
    ]
    if not any(is_relevant):
        return
    seen, output_directories = set(), set()
    for block in parse_blocks(_blank_irrelevant_sections(sections, is_relevant)):
        for match in sorted(_find_references(block), key=lambda match: match.start("path")):
            path = _get_path(match)
            if path in seen or not _is_missing(match, resolver):
                continue
            context = _get_context(match)
            if match.re is _BARE_PATH and not context.is_directive():
                continue
            seen.add(path)
            if context.is_output():
                # A skill that links to one of its outputs links to the others beside it too.
                output_directories.add((match.re, os.path.dirname(path)))
                continue
            if match.re is _LINK and (_LINK, os.path.dirname(path)) in output_directories:
                continue
            if not _is_required(match, context, text, resolver):
                continue
            line_number = block.line_number + block.text.count("\n", 0, match.start("path"))
            message = f"{path} does not exist. Add the file, or correct the path."
            yield LintFinding(LintRule.DANGLING_REFERENCE, message, line_number)


def _get_path(match: re.Match[str]) -> str:
    return os.path.normpath(unquote(match["path"]))


def _is_missing(match: re.Match[str], resolver: ReferenceResolver) -> bool:
    path = _get_path(match)
    if _PLACEHOLDER_PATH.search(path):
        return False
    if match.re is _PLUGIN_RELATIVE_PATH:
        return resolver.is_missing_from_plugin(path)
    if match.re is _SKILL_RELATIVE_PATH:
        return resolver.is_missing_from_skill(path)
    # Projects also have scripts/ and assets/, so these count only if the skill has the directory.
    if match.re is _BARE_PATH and match["directory"] != "references":
        return resolver.has_directory(os.path.dirname(path)) and resolver.is_missing(path)
    return resolver.is_missing(path)


def _get_context(match: re.Match[str]) -> PathContext:
    start = match.start()
    if match.re is _LINK:
        start = max(match.string.rfind("[", 0, start), 0)
    return PathContext.from_span(match.string, start, match.end())


def _is_required(
    match: re.Match[str], context: PathContext, text: str, resolver: ReferenceResolver
) -> bool:
    """Return whether the file should ship with the skill, rather than be another's or an output."""
    path = _get_path(match)
    if context.is_known_absent() or is_written_by_skill(path, text):
        return False
    if match.re is not _LINK and path.startswith("scripts/") and resolver.is_in_sibling(path):
        return False
    if match.re is not _BARE_PATH:
        is_source = _SOURCE_FILE.search(path) or (match.re is _LINK and "/" in path)
        return bool(is_source) and not _RUNTIME_PATH.search(path)
    if text.count("SKILL.md") - text.count("/SKILL.md") >= _MIN_AUTHORING_MENTIONS:
        return False
    # Several missing scripts, each run once and never described, are the project's.
    is_undescribed = context.is_command() and text.count(os.path.basename(path)) == 1
    if is_undescribed and sum(map(resolver.is_missing, find_script_paths(text))) > 1:
        return False
    return not context.belongs_elsewhere(path, text) and not resolver.is_in_named_skill(path, text)


def _find_references(block: MarkdownBlock) -> Iterator[re.Match[str]]:
    """Treat code as an example, except shell commands that run the skill's own files."""
    if block.language is None and _has_reference_marker(block.text):
        yield from _find_in_prose(_mask_example_spans(block.text))
    elif block.language in (*shell_analysis.SHELL_LANGUAGES, "console"):
        commands = _LINK_SYNTAX.sub(lambda link: " " * len(link[0]), block.text)
        yield from _SKILL_RELATIVE_PATH.finditer(commands)
        yield from _PLUGIN_RELATIVE_PATH.finditer(commands)
        yield from (m for m in _BARE_PATH.finditer(commands) if m["directory"] == "scripts")


def _has_reference_marker(text: str) -> bool:
    return any(map(text.__contains__, _REFERENCE_MARKERS))


def _blank_irrelevant_sections(sections: list[str], is_relevant: list[bool]) -> str:
    """Blank each section that is not relevant and has no code fence, keeping line numbers.

    A section starts at an unindented line after a blank line. Such a line closes every open block
    except a top-level fence, so the remaining sections parse as they do in the full text.
    """
    end = len(sections) - is_relevant[::-1].index(True)
    return "\n\n".join(
        section
        if is_relevant[index] or "```" in section or "~~~" in section
        else "\n" * section.count("\n")
        for index, section in enumerate(sections[:end])
    )


def _find_in_prose(prose: str) -> Iterator[re.Match[str]]:
    for pattern in (_LINK, _SKILL_RELATIVE_PATH, _PLUGIN_RELATIVE_PATH, _BARE_PATH):
        yield from pattern.finditer(prose)


def _mask_example_spans(prose: str) -> str:
    """Replace by spaces each code span that holds Markdown or is introduced as an example.

    Other spans stay, because authors put the name of a real file in backticks.
    """
    parts, offset, is_example = [], 0, False
    for start, end in find_code_spans(prose):
        gap, span = prose[offset:start], prose[start:end]
        continues_list = is_example and bool(_SPAN_SEPARATOR.fullmatch(gap))
        is_example = continues_list or bool(
            _EXAMPLE_INTRODUCTION.search(gap[-_INTRODUCTION_LENGTH:])
        )
        is_markdown = "](" in span or "]: " in span or "`" in span.strip("`")
        parts += [gap, " " * len(span) if is_example or is_markdown else span]
        offset = end
    return "".join(parts) + prose[offset:]
