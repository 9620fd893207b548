"""Detects a prompt that requests a skill by name. Hooks import it."""

import re

_NAME = r"\w+(?:[-:.]+\w+)*"
_TOKEN = re.compile(_NAME)
_NAME_SYNTAX = re.compile(r"[/$]\w|\w[-_]\w|skill", re.IGNORECASE)
_MAX_NAME_WORDS = 6


def is_requested_by_name(name: str, prompt: str) -> bool:
    """A `name` that is also a word, such as `pdf`, counts only where it is used as a name."""
    escaped = re.escape(name)
    forms = [
        rf"(?<![/.~<])[/$]{escaped}(?!/|\.\w)",  # a command, but not a component of a path
        rf"{escaped}\W? skill",
        rf"skill\W+{escaped}",
        rf"^{escaped}$",
    ]
    if re.search("[-_]", name):
        forms.append(escaped)
    return bool(re.search(rf"(?<![\w-])(?:{'|'.join(forms)})(?![\w-])", prompt, re.IGNORECASE))


def has_name_syntax(prompt: str) -> bool:
    """Whether `prompt` contains a command, a compound name or the word "skill"."""
    return bool(_NAME_SYNTAX.search(prompt))


def list_possible_names(prompt: str) -> set[str]:
    """Return the case-folded strings of `prompt` to look up as skill names."""
    prompt = prompt.casefold()
    tokens = _TOKEN.findall(prompt)
    names = {prompt.strip(), *tokens}
    for index, token in enumerate(tokens):
        if token == "skill":  # a name next to this word may contain spaces
            for length in range(2, _MAX_NAME_WORDS + 1):
                names.add(" ".join(tokens[max(index - length, 0) : index]))
                names.add(" ".join(tokens[index + 1 : index + 1 + length]))
    return names
