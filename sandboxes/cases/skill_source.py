"""The skill that ships a suite, and what only an agent with that skill has."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from skillcull.core.utils.frontmatter import parse_document
from skillcull.core.utils.text import read_text

_MAX_ENTRY_BYTES = 2 * 2**20
_MAX_SEARCHED_LENGTH = 2_000
_ACTIVATION = r"read|load|invok|invoc|activat|trigger|select|consult"
_USE = rf"{_ACTIVATION}|us(?:e|ing)|identif|cho(?:o?se)|rout|follow|appl[iy]|declin|open|match"
_SKILL = r"(?<![\w-])(?:sub-)?skill(?![\w-])"
# The gap has no clause boundary, so that "uses X; suggests a skill" stays scored.
_GAP = r"(?:(?![;,:]|\. | and ).){0,90}?"
_SKILL_AS_SUBJECT = (
    rf"{_SKILL}(?:\.md)? (?:(?:not|should|must|does|correctly) )*"
    rf"(?:(?:is|was|be|gets) (?:not |correctly )?(?:{_USE})|activat|trigger|fire)\w*"
)
_LEADING_ACTIVATION = re.compile(
    rf"\A(?:the )?(?:\S+ )?{_SKILL_AS_SUBJECT}"
    r"(?:[^,;.]{0,40}?(?:,? (?:and|but)|[,;.])) (?=\S+ \S)",
    re.IGNORECASE,
)
_LEADING_SUBJECT = re.compile(r"\A(?:the )?skill (?=[a-z])", re.IGNORECASE)
_SKILL_USE = re.compile(
    rf"\b(?!users?\b|readme|ready)(?:{_USE})\w*{_GAP}{_SKILL}"
    rf"|{_SKILL_AS_SUBJECT}"
    r"|\b(?:from|per) (?:the )?SKILL\.md"
    r"|(?:触发|调用|加载|读取|激活)[^，。；]{0,40}(?:skill|技能)",
    re.IGNORECASE,
)
_BUNDLED_PATH = re.compile(r"\b(?:references?|scripts|assets|templates)/[\w./-]*\w", re.ASCII)


@dataclass(frozen=True)
class SkillSource:
    directory: Path
    """Input files must be inside it."""
    names: frozenset[str]
    entry_text: str
    """The text of `SKILL.md`. It is empty if the suite is outside any skill."""

    @classmethod
    def from_directory(cls, directory: Path) -> "SkillSource":
        directory = directory.resolve()
        entries = (p for p in directory.iterdir() if p.name.lower() == "skill.md" and p.is_file())
        text = next((read_text(path, _MAX_ENTRY_BYTES) for path in entries), "")
        name = parse_document(text).frontmatter.get("name")
        return cls(directory, frozenset({directory.name, str(name or directory.name)}), text)

    @classmethod
    def from_suite_file(cls, path: Path) -> "SkillSource":
        parent = path.absolute().parent
        return cls.from_directory(parent.parent if parent.name == "evals" else parent)

    def is_skill_content(self, path: PurePosixPath, prompt: str) -> bool:
        """Whether the file at the relative `path` instructs the agent, rather than being input."""
        if not self.entry_text or path.parts[0] == "evals":
            return False
        if path.parts[0].lower() in ("skill.md", "references", "reference", "scripts"):
            return True
        is_bundled = path.parts[0] in ("assets", "templates") or str(path) in self.entry_text
        return is_bundled and path.name not in prompt

    def depends_on_skill(self, assertion: str, prompt: str) -> bool:
        """Whether `assertion` is about using the skill or its files, so the arm decides it."""
        assertion = assertion[:_MAX_SEARCHED_LENGTH]
        # A name without a hyphen, such as `pdf`, is also an ordinary word.
        names = "|".join(re.escape(name) for name in sorted(self.names) if "-" in name) or "(?!)"
        name_use = (
            rf"\b(?:{_ACTIVATION})\w* (?:the )?`?(?:{names})(?![\w-])"
            rf"|(?:{names})`? (?:(?:is|was) (?:not )?(?:{_USE})|stays silent)"
        )
        if _SKILL_USE.search(assertion) or re.search(name_use, assertion, re.IGNORECASE):
            return True
        paths = (path for path in _BUNDLED_PATH.findall(assertion) if path not in prompt)
        return any(os.path.isfile(self.directory / path) for path in paths)


def remove_activation_clause(assertion: str) -> str:
    """Reduce "The skill activates and lists X" to "lists X", which either arm can pass."""
    return _LEADING_ACTIVATION.sub("", assertion)


def replace_skill_subject(assertion: str) -> str:
    """Reword "The skill lists X" as "The agent lists X", which is what its author means."""
    return _LEADING_SUBJECT.sub("The agent ", assertion)
