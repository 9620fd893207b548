"""Format the text that the tools and the prompt hook send to a model."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Protocol

from skillcull.core.models.skill import Skill
from skillcull.core.releases.release import SkillStatus
from skillcull.core.releases.slate import ContractCheck, SlateCandidate
from skillcull.core.utils.text import replace_unprintable, to_single_line

# Claude Code accepts 30,000 characters from a tool, and Codex about 40,000 bytes.
PAGE_BYTES = 22_000
MAX_SLATE_CHARACTERS = 29_000
_MAX_NOTE_CHARACTERS = 3_000

INSTRUCTIONS = (
    "Skills are tested instructions for particular tasks. Before you start a task, call "
    "find_skills, then read_skill for any that fits."
)
FIND_SKILLS_DESCRIPTION = "Find skills for a task. Describe the task in a sentence or two."
READ_SKILL_DESCRIPTION = "Read a skill's instructions, or a file bundled with it."
REPORT_OUTCOME_DESCRIPTION = (
    "After using a skill, say how the task went: reward 1 if it worked, 0 if not."
)
OUTCOME_RECORDED = "Recorded."


class DescribedSkill(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def description(self) -> str: ...


def format_skill_line(skill: DescribedSkill) -> str:
    return f"- {skill.name}: {skill.description}"


def format_slate(episode: str, skills: Iterable[Skill]) -> str:
    lines = [*map(format_skill_line, skills)] or ["No skill matches. Go on without one."]
    return "\n".join([f"episode: {episode}", *lines])


def format_prompt_slate(skills: Iterable[DescribedSkill]) -> str:
    advice = (
        "These skills may fit this task. If one does, read it with skillcull's read_skill first."
    )
    return "\n".join([advice, *map(format_skill_line, skills)])


def truncate_slate(slate: list[SlateCandidate], max_characters: int) -> list[SlateCandidate]:
    """Drop skills from the end to fit `max_characters`, so that no description is truncated."""
    remaining = max_characters
    for index, candidate in enumerate(slate):
        if candidate.offered or candidate.p is not None:
            remaining -= len(format_skill_line(candidate.skill)) + 1
        if index and remaining < 0:
            return slate[:index]
    return slate


def format_unknown_skill(name: str, suggestions: Iterable[Skill]) -> str:
    lines = [format_skill_line(skill) for skill in suggestions]
    advice = ["The nearest are:", *lines] if lines else ["Call find_skills to see what there is."]
    return "\n".join([f"No skill is named {name!r}.", *advice])


def format_ambiguous_alias(name: str, suggestions: Iterable[Skill]) -> str:
    heading = f"Several skills answer to {name!r}. Read one by its own name."
    return "\n".join([heading, *map(format_skill_line, suggestions)])


def format_unavailable_skill(status: SkillStatus) -> str:
    state = "blocked" if status.blocked else "retired"
    reason = f" {status.reason.rstrip('.')}." if status.reason else ""
    advice = "Nothing replaces it: go on without it."
    if status.replaced_by:
        advice = f"Read {status.replaced_by} instead."
    return f"The skill {status.name} is {state}.{reason} {advice}"


def format_contract_warning(check: ContractCheck | None) -> str:
    if not check or check.status != "fails":
        return ""
    return f"[This skill may not work here: {check.reason}.]\n\n"


def format_disabled_error(skill: Skill) -> str:
    return f"The skill {skill.name} is disabled in the user's agent settings. Go on without it."


def format_missing_programs(installers: Mapping[str, str], is_remote: bool) -> str:
    """`installers` maps each program to its install command, which may be empty."""
    state = "may not be installed" if is_remote else "is not installed"
    lines = [
        f"[This skill uses {program}, which {state}.{installer and f' To install: {installer}'}]\n"
        for program, installer in installers.items()
    ]
    return _truncate_notes(lines)


def format_expansion_notes(unresolved: Mapping[str, str], has_inline_commands: bool) -> str:
    """`unresolved` describes each placeholder that was left in the text."""
    lines = [
        f"[Below, {name} stands for {description}.]\n" for name, description in unresolved.items()
    ]
    if has_inline_commands:
        lines.append("[Commands marked with ! were not run. Run one if you need its output.]\n")
    return _truncate_notes(lines)


def _truncate_notes(lines: list[str]) -> str:
    return "".join(lines)[:_MAX_NOTE_CHARACTERS] + "\n" if lines else ""


def format_unknown_file(skill: Skill, file: str) -> str:
    return f"{skill.name} has no file {file!r} in its folder. It has: {_format_paths(skill.files)}"


def format_binary_file(skill: Skill, file: str, size: int, is_remote: bool) -> str:
    location = (
        f"the resource skill://{skill.name}/{file}" if is_remote else Path(skill.directory, file)
    )
    return replace_unprintable(f"{file} is not text ({size:,} bytes). It is at {location}")


def format_bundled_files_note(skill: Skill, is_remote: bool) -> str:
    """List the skill's bundled files and their directory."""
    if not skill.bundled_files:
        return ""
    instruction = (
        f"Paths in this skill are relative to {skill.directory}. Run its scripts from there"
    )
    if is_remote:
        instruction = "This skill is on a server. Save a script before you run it"
    files = _format_paths(skill.bundled_files)
    return f"[{instruction}, and read its files with read_skill(file=...): {files}]\n\n"


def split_pages(text: str) -> list[str]:
    """Split into pages of up to `PAGE_BYTES`, at line ends or else at character boundaries."""
    content, start, pages = text.encode(), 0, []
    while len(content) - start > PAGE_BYTES:
        limit = start + PAGE_BYTES
        page = content[start : content.rfind(b"\n", start + PAGE_BYTES // 2, limit) + 1 or limit]
        pages.append(page.decode(errors="ignore"))
        start += len(pages[-1].encode())
    return [*pages, content[start:].decode()]


def format_page_footer(page: int, page_count: int) -> str:
    if page_count == 1:
        return ""
    hint = f" Call read_skill again with page={page + 1} for more." if page < page_count else ""
    return f"\n[Page {page} of {page_count}.{hint}]"


def _format_paths(paths: Iterable[str]) -> str:
    listing = ", ".join(map(to_single_line, paths))
    if len(listing) <= _MAX_NOTE_CHARACTERS:
        return listing
    return listing[:_MAX_NOTE_CHARACTERS].rpartition(", ")[0] + ", and more"
