"""Build the arms that test an instruction file, such as `CLAUDE.md`, or one of its sections."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from skillcull.core.errors import InvalidInputError, LimitExceededError, NotFoundError
from skillcull.core.utils.hashing import compute_digest
from skillcull.core.utils.markdown import MarkdownSection, find_sections, parse_blocks
from skillcull.core.utils.text import decode_text, read_text
from skillcull.sandboxes.arm import Arm, SkillFileMap
from skillcull.shadow.canary.subject import CanarySubject
from skillcull.shadow.canary.subjects.git_files import read_files_at_commit, resolve_commit

MAX_INSTRUCTION_BYTES = 2 * 2**20

_IMPORT_PATTERN = re.compile(r"(?<!\S)@(\S+\.md)\b")
_MAX_IMPORT_DEPTH = 5


def build_instruction_subject(
    path: Path,
    loaded_names: Sequence[str],
    *,
    section: str | None = None,
    against: str | None = None,
    shared_skills: SkillFileMap | None = None,
) -> CanarySubject:
    """Compare `path` with no file, with itself less `section`, or with itself at `against`.

    Args:
        loaded_names: The instruction files that the agent loads. The text is installed as one of
            them, and the others are removed, since a project often has it under several names.
    """
    if section is not None and against is not None:
        raise InvalidInputError("Pass --section or --against, not both.")
    text = _inline_imports(read_text(path, MAX_INSTRUCTION_BYTES), path.parent, path.parent)
    if not text.strip():
        raise InvalidInputError(f"{path} is empty.")
    name, sections, control_text = path.name, find_sections(text), None
    if section is not None:
        selected, lines = _find_section(path, sections, section), text.split("\n")
        control_text = "\n".join(lines[: selected.start_line] + lines[selected.end_line :])
        sections = [s for s in sections if selected.start_line <= s.start_line < selected.end_line]
        name = f"{name}#{selected.heading}"
    elif against is not None:
        control_text = _inline_imports(_read_text_at_ref(path, against), path.parent, path.parent)
        if control_text == text:
            raise InvalidInputError(f"{name} is the same at {against}: there is nothing to test.")
    target = path.name if path.name in loaded_names or not loaded_names else loaded_names[0]

    def build_arm(content: str | None) -> Arm:
        files: dict[str, bytes | None] = dict.fromkeys([*loaded_names, path.name])
        files[target] = content.encode() if content and content.strip() else None
        return Arm(
            skills=shared_skills or {},
            workspace_files=files,
            hidden_paths=(path,),
            tested_texts=(text.encode(), (control_text or "").encode()),
        )

    headings = "; ".join(each.heading for each in sections)
    return CanarySubject(
        kind="instructions",
        name=name,
        version=compute_digest(text, control_text),
        description=f"A project's instructions for a coding agent. Topics: {headings or 'any'}.",
        treated=build_arm(text),
        control=build_arm(control_text),
        treated_label="with" if against is None else "current",
        control_label="without" if against is None else against,
    )


def _find_section(path: Path, sections: list[MarkdownSection], heading: str) -> MarkdownSection:
    matches = [s for s in sections if _normalize_heading(s.heading) == _normalize_heading(heading)]
    if len(matches) > 1:
        raise InvalidInputError(f"{path} has {len(matches)} sections named {heading}; rename one.")
    if not matches:
        headings = ", ".join(each.heading for each in sections[:30]) or "none"
        raise NotFoundError(f"{path} has no section {heading}. Its headings: {headings}.")
    return matches[0]


def _normalize_heading(heading: str) -> str:
    """Ignore case, markup, punctuation and emoji, which users do not type."""
    return " ".join(re.findall(r"\w+\+*", heading.casefold())) or heading.strip()


def _read_text_at_ref(path: Path, ref: str) -> str:
    path = path.resolve()
    if not (commit := resolve_commit(path.parent, ref)):
        raise NotFoundError(f"--against {ref} is not a git ref of {path.parent}.")
    if (content := read_files_at_commit(path.parent, commit, path.name).get(path.name)) is None:
        raise NotFoundError(f"{path.name} does not exist at {ref}; omit --against.")
    return decode_text(content)


def _inline_imports(
    text: str, directory: Path, root: Path, ancestors: tuple[Path, ...] = ()
) -> str:
    """Replace each `@PATH` import of a Markdown file under `root`, since a run lacks that file."""
    lines = text.split("\n")

    def read_import(match: re.Match[str]) -> str:
        path = (directory / match[1]).resolve()
        is_allowed = path.is_relative_to(root.resolve()) and len(ancestors) < _MAX_IMPORT_DEPTH
        if not is_allowed or path in ancestors or not os.path.isfile(path):
            return match[0]
        content = read_text(path, MAX_INSTRUCTION_BYTES)
        return _inline_imports(content, path.parent, root, (*ancestors, path))

    for block in parse_blocks(text):
        if block.language is None:
            for index in range(block.line_number - 1, block.line_number + block.text.count("\n")):
                lines[index] = _IMPORT_PATTERN.sub(read_import, lines[index])
                if len(lines[index]) > MAX_INSTRUCTION_BYTES:
                    raise LimitExceededError(
                        f"The imports under {root} exceed {MAX_INSTRUCTION_BYTES >> 20} MB."
                    )
    return "\n".join(lines)
