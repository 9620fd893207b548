"""Infer edits, commits, reverts and test results from a shell command and its output."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise

from skillcull.core.utils.shell import split_commands
from skillcull.plugin.common.skill_files import resolve_path
from skillcull.plugin.transcripts.events import (
    CommitEvent,
    EditEvent,
    RevertEvent,
    TestSummaryEvent,
    TranscriptEvent,
)
from skillcull.plugin.transcripts.summaries import parse_test_summary

_PATCH_FILE_HEADER = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", re.MULTILINE)

_IGNORED_PROGRAMS = frozenset(("cd", "echo", "ls"))
_TEXT_DISPLAY_PROGRAMS = frozenset(("cat", "gh", "git", "grep", "head", "nl", "rg", "sed", "tail"))
"""These programs only display text, so a summary in their output is from another test run."""


def parse_shell_events(
    script: str, output: str, cwd: str, failed: bool, time: datetime | None
) -> Iterator[TranscriptEvent]:
    commands = split_commands(script)
    for program, *arguments in commands:
        if program == "cd" and arguments:
            cwd = resolve_path(arguments[0], cwd)
        elif program == "git" and not failed:
            yield from _parse_git_events(arguments, cwd, time)
        else:
            for path in _list_written_files(program, arguments, script):
                yield EditEvent(time, resolve_path(path, cwd), is_from_shell=True)
    programs = {command[0] for command in commands} - _IGNORED_PROGRAMS
    if not (programs and programs <= _TEXT_DISPLAY_PROGRAMS) and (
        summary := parse_test_summary(output)
    ):
        yield TestSummaryEvent(time, *summary)


def list_patched_files(patch: str) -> list[str]:
    return [path.strip() for path in _PATCH_FILE_HEADER.findall(patch)]


def _list_written_files(program: str, arguments: list[str], script: str) -> list[str]:
    """Match only the commands that agents use to edit files. `pytest > log` is not an edit."""
    if program == "apply_patch":
        return list_patched_files(script)
    if program in ("sed", "perl") and any(
        argument.startswith(("-i", "-pi")) for argument in arguments
    ):
        return arguments[-1:]
    if program in ("cat", "echo", "printf"):
        targets = (b for a, b in pairwise(arguments) if a in (">", ">>"))
        return [target for target in targets if not target.startswith("/dev/")]
    return []


def _parse_git_events(
    arguments: list[str], cwd: str, time: datetime | None
) -> Iterator[TranscriptEvent]:
    command = " ".join(["git", *arguments])
    match arguments:
        case ["-C", directory, *rest]:
            yield from _parse_git_events(rest, resolve_path(directory, cwd), time)
        case ["commit", *_]:
            yield CommitEvent(time)
        case ["revert", *rest] if "HEAD" in rest:
            yield RevertEvent(time, command, is_last_commit=True)
        case ["reset", "--hard", "HEAD~" | "HEAD~1" | "HEAD^", *_]:
            yield RevertEvent(time, command, is_last_commit=True)
        case ["reset", "--hard"] | ["reset", "--hard", "HEAD", *_]:
            yield RevertEvent(time, command)
        case ["restore", *rest] if "--staged" in rest and "--worktree" not in rest:
            return
        case ["restore" | "checkout", *rest]:
            # A branch name is treated as a path here, which matches no edited file.
            if paths := [
                resolve_path(argument, cwd) for argument in rest if not argument.startswith("-")
            ]:
                yield RevertEvent(time, command, paths)
