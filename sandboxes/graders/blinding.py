"""Remove from a run's output whatever tells the judge which arm produced it.

Both arms get the same procedure with the same inputs. Removal leaves no marker, since only one arm
would have any.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping

from skillcull.core.utils.text import decode_text, is_binary, to_single_line
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.cases.case import EvalCase
from skillcull.sandboxes.cases.checks import ProseCheck
from skillcull.sandboxes.graders.skill_mentions import MentionRemover
from skillcull.sandboxes.graders.skill_quotes import QuoteRemover
from skillcull.sandboxes.graders.tool_calls import ToolCall

_MAX_INDEXED_BYTES = 2 * 2**20
_MAX_RESULT_LENGTH = 200
_PROSE_SUFFIXES = (".md", ".mdx", ".mdc", ".markdown", ".txt", ".rst")
_TEMPLATE_PATH = re.compile(r"asset|template|example|sample|boilerplate|licen[cs]e", re.IGNORECASE)
_SKILL_LOCATION = re.compile(
    r"\bSKILL\.md\b|(?<!\w)\.(?:claude|agents|codex|gemini|opencode)/skill"
)
_EMPTY_FENCE = re.compile(r"^```(?:markdown|md|text|yaml)?\n++```$", re.MULTILINE)
_SHELL_SEPARATOR = re.compile(r"(&&|\|\||[;\n])")
_READER = re.compile(
    r"\s*(?:cat|sed|head|tail|nl|less|more|wc|ls|find|tree|grep|rg|awk|test|stat|file|for|cd)\b"
)
_TARGET_ARGUMENTS = ("command", "file_path", "pattern", "path", "url", "query", "description")
# These calls load a skill or only plan, and a plan restates the skill's steps.
_HIDDEN_TOOLS = ("Skill", "ToolSearch", "TodoWrite", "TaskCreate", "TaskUpdate", "update_topic")


class Blinder:
    def __init__(self, case: EvalCase, arm: Arm, initial_files: Mapping[str, bytes]) -> None:
        self._instruction_paths = {
            path for path in arm.workspace_files if posixpath.basename(path) not in case.instruction
        }
        self._skill_prefixes = tuple(f"skills/{name}/" for name in arm.tested_skills)
        self.input_files = {
            path: content
            for path, content in initial_files.items()
            if not (self.is_hidden_file(path) or path in arm.workspace_files)
            and not path.startswith(".git/")
        }
        """The initial files that both arms have."""
        inputs = list(_decode_files(self.input_files.values()))
        skill_files = [
            item
            for name, files in arm.tested_skills.items()
            for item in (*files.items(), *arm.skills.get(name, {}).items())
        ]
        documents = [content for path, content in skill_files if _is_instruction_path(path)]
        documents += [*arm.tested_texts, *filter(None, arm.workspace_files.values())]
        assertions = [check.assertion for check in case.checks if isinstance(check, ProseCheck)]
        self._quotes = QuoteRemover(
            _decode_files(dict.fromkeys(documents)),
            [case.instruction, case.reference_answer or "", *assertions, *inputs],
            _decode_files(data for path, data in skill_files if not _is_instruction_path(path)),
        )
        self._file_names = {posixpath.basename(path) for path in self._instruction_paths}
        self._mentions = MentionRemover(
            list(arm.tested_skills),
            self._file_names,
            "\n".join([case.instruction, *inputs]),
            self._quotes.templates,
        )

    def is_hidden_file(self, path: str) -> bool:
        """Whether `path` is the tested instruction file, or is in a copy of the tested skill."""
        return path in self._instruction_paths or any(
            f"/{prefix}" in f"/{path}" for prefix in self._skill_prefixes
        )

    def blind_message(self, message: str) -> str:
        return self._blind_text(message, is_prose=True).strip()

    def blind_file(self, path: str, text: str) -> str:
        return self._blind_text(text, path.lower().endswith(_PROSE_SUFFIXES))

    def blind_path(self, path: str) -> str:
        return self._mentions.remove_from_code(path)

    def describe_call(self, call: ToolCall) -> str | None:
        """Return the tool and its target, or None if the call only reads the skill."""
        if call.is_implied or call.tool in _HIDDEN_TOOLS or call.tool.endswith("read_skill"):
            return None
        if call.tool == "Bash":
            return self._describe_command(str(call.arguments.get("command", "")), call.result)
        target = " ".join(_list_targets(call.arguments))
        is_write = call.tool in ("Write", "Edit")
        if self._mentions.has_path(target) or (not is_write and self._locates_subject(target)):
            return None
        return f"{call.tool}: {self._blind_text(target, is_prose=False)}".removesuffix(": ")

    def _describe_command(self, command: str, result: str) -> str | None:
        if not (blinded := self._blind_text(self._remove_reads(command), is_prose=False).strip()):
            return None
        # A listing or a file's content could show what only one arm has.
        segments = _SHELL_SEPARATOR.split(command)[::2]
        is_read = any(_READER.match(part) and part.split()[0] != "cd" for part in segments)
        if is_read or self._quotes.has_overlap(result[-10 * _MAX_RESULT_LENGTH :]):
            return f"Bash: {blinded}"
        lines = self._mentions.remove_lines(result[-10 * _MAX_RESULT_LENGTH :]).strip()
        tail = to_single_line(lines)[-_MAX_RESULT_LENGTH:]
        return f"Bash: {blinded}\n  Output: {tail}" if tail else f"Bash: {blinded}"

    def _blind_text(self, text: str, is_prose: bool) -> str:
        blinded = self._mentions.remove_from_text(self._quotes.remove_quotes(text), is_prose)
        if blinded == text or not is_prose:
            return blinded
        # A removed block would leave a gap or an empty fence.
        return re.sub(r"\n{3,}", "\n\n", _EMPTY_FENCE.sub("", blinded)).lstrip("\n")

    def _locates_subject(self, text: str) -> bool:
        return (
            self._mentions.has_path(text)
            or bool(_SKILL_LOCATION.search(text))
            or any(name in text for name in self._file_names)
        )

    def _remove_reads(self, command: str) -> str:
        parts = _SHELL_SEPARATOR.split(command)
        kept, is_in_skill = [], False
        for separator, segment in zip(["", *parts[1::2]], parts[::2], strict=True):
            if segment.split()[:1] == ["cd"]:
                is_in_skill = self._locates_subject(segment)
            is_read = _READER.match(segment) and not re.search(r"(?<![\d&])>", segment)
            if not (is_read and (is_in_skill or self._locates_subject(segment))):
                kept.append(separator + segment)
        return "".join(kept).lstrip("&|;\n ")


def _is_instruction_path(path: str) -> bool:
    return path.lower().endswith(_PROSE_SUFFIXES) and not _TEMPLATE_PATH.search(path)


def _decode_files(contents: Iterable[bytes]) -> Iterator[str]:
    """Yield the text files, smallest first, up to `_MAX_INDEXED_BYTES` in total."""
    total_bytes = 0
    for content in sorted((data for data in contents if not is_binary(data)), key=len):
        if (total_bytes := total_bytes + len(content)) > _MAX_INDEXED_BYTES:
            return
        yield decode_text(content)


def _list_targets(arguments: Mapping[str, object]) -> list[str]:
    return [str(arguments[name]) for name in _TARGET_ARGUMENTS if arguments.get(name)]
