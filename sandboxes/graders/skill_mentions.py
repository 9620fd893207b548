"""Remove the names and paths of skills and instruction files from a text."""

import re
from collections.abc import Collection, Iterable

_QUOTES = r"[`*\"'“”]{0,3}"
_PATH_PREFIX = r"(?<![\w.~$@{}/+-])[\w.~$@{}/+-]{0,400}?"
_DETERMINER = r"(?:(?:the|this|that|your|my|our|an?|any|no) )?(?:(?:project|repo|repository)'s )?"
_REFERENCE_NOUN = (
    r"(?:['’]s)?(?: (?:own )?(?:instructions?|guidance|guidelines?|workflow|template|format|"
    r"conventions?|rules?|steps|checklist|process|approach|file))?"
)
_ATTRIBUTION = (
    r"(?:as (?:\w+ )?(?:in|by|per)|according to|based on|in line with|with the help of|"
    r"(?:by |after )?(?:using|following|applying|reading)|per|via|with|from|in|by)"
)
_REPORTING_VERB = (
    r"(?:says|said|states|notes|specifies|requires|recommends|suggests|instructs|explains|advises)"
)
_GENERIC_SKILL = (
    r"\b(?:the|this|that|your) (?:(?:relevant|available|installed|loaded|provided) )?skill\b"
    r"(?![ -](?:of|to|level|set|gap|tree|point)s?\b)"
    r"|\b(?:relevant|available|installed|applicable|matching|agent) skills?\b"
    r"|\bskills? (?:is |are )?(?:available|installed|loaded)\b"
)
_CLAUSE_BOUNDARY = re.compile(r"((?<=[.!?])\s+|(?<=[。！？])|[,;:]\s+|\s[—–-]\s|—)")
_LINE_PREFIX = re.compile(r"\s*(?:(?:[-*+>]|#+|//|/\*|<!--|\d+[.)])\s+)*")
_COMMENT = re.compile(r"\s*(?:#(?!!)|//|/\*|\*|--|<!--)")
_NEVER = "(?!)"
_PLACEHOLDER = "\0"


class MentionRemover:
    def __init__(
        self,
        skill_names: Collection[str],
        file_names: Collection[str],
        task_text: str,
        templates: Iterable[str],
    ) -> None:
        """
        Args:
            skill_names: The names of the tested skills.
            file_names: The names of the tested instruction files.
            task_text: The prompt and its files. A name in it is also the task's subject matter.
            templates: What the skill supplies for copying. A name in it is an identifier there.
        """
        names = _join_names(skill_names)
        spellings = names.replace(r"\-", "[-_ ]")
        self._path = re.compile(
            rf"{_PATH_PREFIX}(?:skills?/(?:{names})(?![\w.-])/?|(?:{names})/(?=SKILL\.md)|"
            rf"SKILLS_DIR\}}?\"?/(?:{names})/?|\.(?:claude|agents|codex|gemini|opencode)/skills?\b/?"
            rf"(?![\w/-]))"
        )
        explicit = (
            rf"(?<![\w-])(?:[\w-]{{1,60}}:)?(?:{spellings}){_QUOTES} ?(?:skill\b|技能|スキル)"
            rf"|\bskills?(?: used| loaded| applied)?[:(]? ?{_QUOTES}(?:[\w-]{{1,60}}:)?"
            rf"(?:{spellings})(?![\w-])"
        )
        invocation = rf"(?<![^\s`(])[/$](?:{names})(?![\w/-])"
        task_text = task_text.casefold()
        identifiers = re.sub(
            f"{explicit}|{invocation}", "", self._path.sub("", "\n".join(templates)), flags=re.I
        )
        # A name such as `pdf` is an ordinary word, and one such as `react-query` may be a library.
        compound_names = [
            name
            for name in skill_names
            if re.search(r"[-_.:]", name)
            and name.casefold() not in task_text
            and name not in identifiers
        ]
        # An agent without the skill may coin a name from the task's words, as in a CSS class.
        unique_names = [
            name
            for name in compound_names
            if not all(word in task_text for word in re.findall(r"[^\W_]+", name.casefold()))
        ]
        unique_names += [n for n in (*file_names, "SKILL.md") if n.casefold() not in task_text]
        bare = rf"(?<![\w-])(?:\./)?(?:{_join_names(unique_names)})(?![\w/-]|\.\w)"
        self._code_mention = re.compile(f"{explicit}|{bare}", re.IGNORECASE)
        generic = _NEVER if re.search(r"\bskills?\b", task_text) else _GENERIC_SKILL
        compound = rf"(?<![\w/.-])(?:{_join_names(compound_names)})(?![\w/-]|\.\w)"
        self._compound_name = re.compile(compound, re.IGNORECASE)
        credited = rf"(?:(?<=`)|(?<=\bby )|(?<=\bused )|(?<=\busing )|(?<=\bvia )){compound}"
        files = rf"(?<![\w-])(?:{_join_names(set(unique_names) - set(skill_names))})\b"
        mention = f"{explicit}|{invocation}|{credited}|{files}|{generic}"
        self._mention = re.compile(mention, re.IGNORECASE)
        reference = rf"{_DETERMINER}{_QUOTES}(?:{mention}){_QUOTES}{_REFERENCE_NOUN}"
        self._attribution = re.compile(
            rf",? ?\({_ATTRIBUTION}? ?{reference}\)"
            rf"|(?<=\w) {_ATTRIBUTION} {reference}(?=[.,;:!)]|$)"
            rf"|(?<!\S)(?<!as ){reference} {_REPORTING_VERB}\b(?: that|[,:])? ?",
            re.IGNORECASE,
        )
        self._announcement = re.compile(
            rf"\b(?P<subject>I(?:['’]ll| will)|let me|I(?:['’]ve| have)?) (?:first |now )?"
            rf"(?:used?|read|load(?:ed)?|follow(?:ed)?|appl(?:y|ied)|invoked?|consult(?:ed)?) "
            rf"{reference} (?P<link>to|and) ",
            re.IGNORECASE,
        )

    def has_path(self, text: str) -> bool:
        return bool(self._path.search(text))

    def remove_from_code(self, code: str) -> str:
        """Delete only the mentions, and make each path relative to the skill's directory."""
        return self._code_mention.sub("", self._path.sub("", code))

    def remove_lines(self, text: str) -> str:
        lines = text.split("\n")
        return "\n".join(x for x in lines if not (self.has_path(x) or self._mention.search(x)))

    def remove_from_text(self, text: str, is_prose: bool) -> str:
        """Delete the clauses of prose and comments that have a mention, and mentions in code."""
        lines, is_fenced = [], False
        for line in text.split("\n"):
            is_fenced ^= is_prose and line.lstrip().startswith(("```", "~~~"))
            line = self._path.sub("", line) if "/" in line else line
            if (is_fenced or not is_prose) and not _COMMENT.match(line):
                lines.append(self._code_mention.sub("", line))
            elif not self._mention.search(line):
                lines.append(line)
            elif remainder := self._remove_clauses(line):
                lines.append(remainder)
        text = "\n".join(lines)
        return self._respell_names(text) if is_prose else text

    def _respell_names(self, text: str) -> str:
        """A name that remains in a sentence is part of the answer, as in "a code-review tip"."""
        parts = text.split("```")
        parts[::2] = (
            self._compound_name.sub(lambda name: re.sub("[-_]", " ", name[0]), part)
            for part in parts[::2]
        )
        return "```".join(parts)

    def _remove_clauses(self, line: str) -> str:
        prefix = match[0] if (match := _LINE_PREFIX.match(line)) else ""
        line = self._announcement.sub(_shorten_announcement, line[len(prefix) :])
        # A mention may contain a boundary, as in "Skill: pdf".
        line = self._mention.sub(_PLACEHOLDER, self._attribution.sub("", line))
        parts = _CLAUSE_BOUNDARY.split(line)
        result, starts_sentence = "", True
        for clause, boundary in zip(parts[::2], [*parts[1::2], ""], strict=True):
            ends_sentence = clause.endswith(tuple(".!?。！？"))
            if _PLACEHOLDER not in clause:
                if starts_sentence:
                    clause = re.sub(r"^(?:and|so|then) ", "", clause)
                    clause = re.sub(r"^[a-z]+(?= )", lambda word: word[0].capitalize(), clause)
                result, starts_sentence = result + clause + boundary, ends_sentence
            elif ends_sentence and not starts_sentence:
                result, starts_sentence = f"{result.rstrip(',;:—–- ')}.{boundary}", True
        return prefix + result.rstrip() if re.search(r"\w", result) else ""


def _join_names(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(names, reverse=True))) or _NEVER


def _shorten_announcement(match: re.Match[str]) -> str:
    """Keep what follows "I used the skill to", since it may be the answer."""
    is_past = not match["subject"].endswith(("ll", "me"))
    return "I was able to " if is_past and match["link"] == "to" else f"{match['subject']} "
