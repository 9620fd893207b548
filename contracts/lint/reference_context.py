"""Decide from the sentence around a path whether the skill needs the file to exist."""

import os
import re
import string
from itertools import islice
from typing import NamedTuple

_CONTEXT_LENGTH = 240
_SENTENCE_BOUNDARY = re.compile(r"(?<!e\.g)[.!?。]\s|\|\n")
# As in "the deploy skill's references/a.md", "its references/a.md" and "`go-test` has ...".
_OTHER_OWNER = re.compile(
    r"(?:\b(?:its|their)|(?<!this skill)(?<!the skill)['\u2019]s|(?<!this )\bskill\b|\w\])"
    r"(?: own)?[\s`*(→]*+\Z|`/?[a-z0-9]++(?:[:-][a-z0-9]++)++`",
    re.IGNORECASE,
)
_KNOWN_ABSENT = re.compile(
    r"\b(?:if|when) (?:\S++ ){0,3}(?:exists?|present|available|missing|absent|found)\b|\(optional"
    r"|\b(?:replaced by|renamed|was (?:removed|deleted)|no longer|not (?:yet|bundled|shipped)"
    r"|does(?: not|n't) exist|to be (?:created|added|written)|coming soon|git-?ignored)\b"
    r"|\((?:planned|future|todo|generated)",
    re.IGNORECASE,
)
_EXAMPLE_LIST = re.compile(
    r"(?:\bexamples[*)\uff09]*+[:\uff1a][ *]{0,4}(?:`| {8})"  # a masked span is spaces
    r"|\be\.g\b|\bsuch as\b|\bfor example\b)(?!.*\bsee\b)",
    re.IGNORECASE,
)
_OTHER_LOCATION = re.compile(
    r"[`*\s]++\(?(?:in|from|of) (?!this )(?:\S++ ){1,5}(?:skill|repo|plugin)"
)
_READ_VERB = re.compile(r"\b(?:see|read|load|use|copy|from|template)\b", re.IGNORECASE)
_PREFIXED_SCRIPT = re.compile(r"(?:[>}]|_DIR|_ROOT)/scripts/")
_CREATION = re.compile(
    r"\b(?:(?:create|generate|append|write|produce)s?(?: (?:an?|the|new|file))*+"
    r"|(?:writ(?:es?|ten)|saved?|output|append|add|move|extract)\b"
    r"(?: [\w-]++){0,5} (?:to|as|into))[\s`*:]*+\Z"
    r"|(?:\s>|\s-o|--out\w*+)[ =]?\Z",
    re.IGNORECASE,
)
_PROJECT = re.compile(r"\b(?:project|repo|repository|codebase|workspace|your)\b", re.IGNORECASE)
_READ_INSTRUCTION = re.compile(
    r"\b(?:see|read|load|consult|open|follow|use|using|run|execute|check|refer to|per|from"
    r"|(?:is|are|lives?|details?|documented|described|defined) in)\b[^|]{0,80}\Z"
    r"|(?:见|参考|参照|阅读|读取|加载|运行|执行)[^|]{0,20}\Z",
    re.IGNORECASE,
)
# The path starts a list item, a heading or a table row, or follows a short label.
_INDEX_ENTRY = re.compile(r"(?:[-*+|#>→\s]|\d+\.)*+(?:[^:|`]{1,60}(?::|→|—))?[\s*`]*+")
_NEGATION = re.compile(r"\b(?:no|not|without)[\s`*]++\Z", re.IGNORECASE)
_COMMAND = re.compile(r"\b(?:python3?|node|(?:ba)?sh|run|tsx|bun) \Z")
_PATH_CHARACTERS = string.ascii_letters + string.digits + "_-./${}["
_MAX_MENTIONS = 20
_SCRIPT_PATH = re.compile(r"(?<![\w/])(?:\./)?(scripts/[\w./-]+\w)")


class PathContext(NamedTuple):
    """The text of the sentence or table row before and after a path."""

    before: str
    after: str

    @classmethod
    def from_span(cls, text: str, start: int, end: int) -> "PathContext":
        before = text[max(start - _CONTEXT_LENGTH, 0) : start]
        after = text[end : end + _CONTEXT_LENGTH]
        return cls(_SENTENCE_BOUNDARY.split(before)[-1], _SENTENCE_BOUNDARY.split(after)[0])

    def is_output(self) -> bool:
        return bool(_CREATION.search(self.before))

    def is_known_absent(self) -> bool:
        """Return whether the sentence says that the file is optional, planned or removed."""
        sentence = f"{self.before} {self.after}"
        return bool(_NEGATION.search(self.before) or _KNOWN_ABSENT.search(sentence))

    def is_directive(self) -> bool:
        """Return whether the text lists the file, or tells the agent to read or run it."""
        is_index_entry = _INDEX_ENTRY.fullmatch(self.before.rpartition("\n")[2])
        return bool(is_index_entry or _READ_INSTRUCTION.search(self.before) or self.is_command())

    def is_command(self) -> bool:
        return bool(_COMMAND.search(self.before))

    def belongs_elsewhere(self, path: str, text: str) -> bool:
        """Return whether the bare `path` is another skill's, the project's or an example."""
        before, after = self
        is_quoted = before.count('"') % 2 and " " in before.rpartition('"')[2]
        if is_quoted or _OTHER_OWNER.search(before) or _EXAMPLE_LIST.search(before):
            return True
        is_copy_destination = f"/{path}" in before
        if is_copy_destination or _OTHER_LOCATION.match(after):
            return True
        if not path.startswith("references/") and _PROJECT.search(f"{before} {after}"):
            return True
        if path.startswith("assets/") and not _READ_VERB.search(before):
            return True
        # A skill that gives its own scripts a prefix means the project's by a path without one.
        return path.startswith("scripts/") and bool(_PREFIXED_SCRIPT.search(text))


def is_written_by_skill(path: str, text: str) -> bool:
    """Return whether any sentence of `text` creates a file with the name of `path`."""
    mentions = re.finditer(re.escape(os.path.basename(path)), text)
    for mention in islice(mentions, _MAX_MENTIONS):
        before = PathContext.from_span(text, *mention.span()).before
        if _CREATION.search(before.rstrip(_PATH_CHARACTERS)):
            return True
    return False


def find_script_paths(text: str) -> set[str]:
    return set(_SCRIPT_PATH.findall(text))
