"""Detect direct reads of a `SKILL.md` file, which is how Codex loads a skill."""

import os

from skillcull.core.utils.shell import split_commands

_VIEWER_PROGRAMS = frozenset(
    ("bat", "cat", "get-content", "head", "less", "more", "nl", "sed", "tail")
)


def resolve_path(path: str, cwd: str) -> str:
    return os.path.normpath(os.path.join(cwd, os.path.expanduser(path.replace("\0", ""))))


def get_skill_directory(path: str, cwd: str) -> str | None:
    """Return the absolute parent directory if `path` is a `SKILL.md` file, else None."""
    directory, name = os.path.split(resolve_path(path, cwd))
    return directory if name.lower() == "skill.md" else None


def find_skills_read_by_command(command: str, cwd: str) -> list[str]:
    """Return the directories whose `SKILL.md` `command` prints. Edits and searches are ignored."""
    if "skill.md" not in command.lower():
        return []
    directories: list[str] = []
    for program, *raw_arguments in split_commands(command):
        arguments = [argument.replace("$HOME/", "~/") for argument in raw_arguments]
        is_write = any(argument.startswith((">", "-i", "<<")) for argument in arguments)
        if program == "cd" and arguments:
            cwd = resolve_path(arguments[0], cwd)
        elif os.path.basename(program).lower() in _VIEWER_PROGRAMS and not is_write:
            directories += filter(None, (get_skill_directory(path, cwd) for path in arguments))
    return list(dict.fromkeys(directories))
