"""Rewrite BuildKit syntax for the classic builder, the only one that the engine's API offers.

The result needs no buildx plugin and no frontend image. Other syntax passes through unchanged.
"""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from skillcull.sandboxes.errors import EngineError

_DEFAULT_SHELL = ("/bin/sh", "-c")
_STAGING_DIRECTORY = "/tmp/.skillcull-build"
# The classic parser rejects lines over 64 KB, and one character can take 12 bytes in JSON.
_CHUNK_LENGTH = 4000

_INSTRUCTION = re.compile(r"\s*(\S+)\s*((?:--\S+\s+)*)(.*)", re.DOTALL)
_CONTINUATION = re.compile(r"\\[ \t]*$")
_WORD = re.compile(r"""(?:[^\s'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+""")
_HEREDOC = re.compile(r"\d*<<(-?)([^<]+)")
_CUSTOM_ESCAPE = re.compile(r"^#\s*escape\s*=\s*`", re.IGNORECASE | re.MULTILINE)
_IGNORED_FLAG = re.compile(r"--link(=\w+)?|--network=(default|none)")

_MERGE_DIRECTORY = (
    'mkdir -p "{target}" && find "{source}" -mindepth 1 -maxdepth 1 '
    '-exec sh -c \'cp -a "$@" "$0"\' "{target}" {{}} +'
)
_RESOLVE_TARGET = 'path=$(readlink -f "{target}" || echo "{target}"); hidden="$path.skillcull"; '


class _Heredoc(NamedTuple):
    word: str
    delimiter: str
    lines: list[str]
    """As written, including the terminator."""

    @property
    def content(self) -> str:
        prefix = "\t" if "<<-" in self.word else ""
        return "".join(f"{line.lstrip(prefix)}\n" for line in self.lines[:-1])


class _Instruction(NamedTuple):
    keyword: str
    flags: list[str]
    arguments: str
    heredocs: list[_Heredoc]
    source: str


class _Stage(NamedTuple):
    shell: tuple[str, ...] = _DEFAULT_SHELL
    user: str | None = None


def rewrite_dockerfile(text: str, architecture: str) -> str | None:
    """Return a classic Dockerfile equivalent to `text`, or None if `text` needs no change.

    Raises:
        EngineError: A heredoc is not terminated.
    """
    if _CUSTOM_ESCAPE.search(text):
        return None
    lines = _declare_platform_arguments(text, architecture)
    is_changed, stage, stage_name = bool(lines), _Stage(), ""
    stages: dict[str, _Stage] = {}
    for instruction in _parse_instructions(text):
        words = instruction.arguments.lower().split() or [""]
        if instruction.keyword == "FROM":
            stage, stage_name = stages.get(words[0], _Stage()), words[2] if words[2:] else ""
        elif instruction.keyword == "USER":
            stage = stage._replace(user=instruction.arguments)
        elif instruction.keyword == "SHELL":
            stage = stage._replace(shell=tuple(_split_arguments(instruction.arguments)))
        stages[stage_name] = stage
        replacement = _rewrite_instruction(instruction, stage)
        is_changed = is_changed or replacement is not None
        lines += replacement or [instruction.source]
    return "\n".join([*lines, ""]) if is_changed else None


def _declare_platform_arguments(text: str, architecture: str) -> list[str]:
    values = {"PLATFORM": f"linux/{architecture}", "OS": "linux", "ARCH": architecture}
    return [
        f"ARG {prefix}{suffix}={value}"
        for prefix in ("BUILD", "TARGET")
        for suffix, value in values.items()
        if prefix + suffix in text
    ]


def _parse_instructions(text: str) -> Iterator[_Instruction]:
    lines = iter(text.replace("\r\n", "\n").split("\n"))
    source_lines: list[str] = []
    for line in lines:
        if line.lstrip()[:1] in ("", "#"):
            continue
        source_lines.append(line)
        if not _CONTINUATION.search(line):
            yield _parse_instruction(source_lines, lines)
            source_lines = []
    if source_lines:
        yield _parse_instruction(source_lines, lines)


def _parse_instruction(source_lines: list[str], following_lines: Iterator[str]) -> _Instruction:
    match = _INSTRUCTION.match("".join(_CONTINUATION.sub("", line) for line in source_lines))
    keyword, flags, arguments = match.groups() if match else ("", "", "")
    has_heredocs = keyword.upper() in ("RUN", "COPY", "ADD") and not _parse_array(arguments)
    heredocs = [
        _read_heredoc(word, following_lines)
        for word in _WORD.findall(arguments)
        if has_heredocs and _HEREDOC.fullmatch(word)
    ]
    return _Instruction(
        keyword.upper(), flags.split(), arguments.strip(), heredocs, "\n".join(source_lines)
    )


def _read_heredoc(word: str, lines: Iterator[str]) -> _Heredoc:
    delimiter = re.sub(r"""^\d*<<-?|['"\\]""", "", word)
    heredoc = _Heredoc(word, delimiter, [])
    for line in lines:
        heredoc.lines.append(line)
        if line.lstrip("\t" if "<<-" in word else "") == delimiter:
            return heredoc
    raise EngineError(f"The Dockerfile's heredoc {word} is not terminated.")


def _parse_array(arguments: str) -> list[str]:
    """Return the items of the JSON form, or [] for the shell form."""
    with suppress(ValueError, RecursionError):
        if isinstance(items := json.loads(arguments), list):
            return list(map(str, items))
    return []


def _split_arguments(arguments: str) -> list[str]:
    return _parse_array(arguments) or [word.strip("'\"") for word in _WORD.findall(arguments)]


def _rewrite_instruction(instruction: _Instruction, stage: _Stage) -> list[str] | None:
    flags = [flag for flag in instruction.flags if not _IGNORED_FLAG.fullmatch(flag)]
    options = dict(flag[2:].partition("=")[::2] for flag in flags)
    if instruction.keyword == "RUN" and (instruction.heredocs or instruction.flags):
        return _rewrite_run(instruction, flags, stage)
    if instruction.keyword in ("COPY", "ADD") and (instruction.heredocs or "chmod" in options):
        return _rewrite_copy(instruction, options, stage)
    if flags != instruction.flags:
        return [" ".join([instruction.keyword, *flags, instruction.arguments])]
    return None


def _rewrite_run(instruction: _Instruction, flags: list[str], stage: _Stage) -> list[str]:
    before: list[str] = []
    after: list[str] = []
    for flag in flags:
        name, _, value = flag.partition("=")
        if name != "--mount":
            raise EngineError(f"The Dockerfile's RUN {flag} is not supported.")
        mount, unmount = _emulate_mount(value, stage)
        before, after = before + mount, unmount + after
    command = _parse_array(instruction.arguments) or [*stage.shell, _build_script(instruction)]
    return [*before, _format_run(command), *after]


def _build_script(instruction: _Instruction) -> str:
    match instruction.heredocs:
        case [heredoc] if heredoc.word == instruction.arguments:
            if not heredoc.content.startswith("#!"):
                return heredoc.content
            return (
                f'file=$(mktemp) && printf %s {shlex.quote(heredoc.content)} > "$file" && '
                'chmod +x "$file" && "$file" && rm "$file"'
            )
        case heredocs:
            bodies = [line for heredoc in heredocs for line in heredoc.lines]
            return "\n".join([instruction.arguments, *bodies])


def _emulate_mount(specification: str, stage: _Stage) -> tuple[list[str], list[str]]:
    """Return the instructions before and after the `RUN`. Secrets and SSH agents are absent."""
    options = dict(
        part.partition("=")[::2] for part in re.sub("['\"]", "", specification).split(",")
    )
    mount_type = options.get("type", "bind")
    target = options.get("target") or options.get("dst") or options.get("destination")
    if mount_type in ("secret", "ssh") or not target:
        return [], []
    resolve = _RESOLVE_TARGET.format(target=target)
    hide = f'{resolve}[ ! -e "$path" ] || mv "$path" "$hidden"'
    restore = f'{resolve}rm -rf "$path"; [ ! -e "$hidden" ] || mv "$hidden" "$path"'
    if mount_type != "bind":
        owner = f"{options.get('uid', 0)}:{options.get('gid', 0)}"
        mode = "1777" if mount_type == "tmpfs" else options.get("mode", "755")
        create = f'mkdir -p "{target}" && chown {owner} "{target}" && chmod {mode} "{target}"'
        return _run_as_root(f'[ -e "{target}" ] || {{ {create}; }}', stage), []
    origin = f"--from={options['from']} " if "from" in options else ""
    paths = json.dumps([options.get("source") or options.get("src") or ".", target])
    return [*_run_as_root(hide, stage), f"COPY {origin}{paths}"], _run_as_root(restore, stage)


def _rewrite_copy(instruction: _Instruction, options: dict[str, str], stage: _Stage) -> list[str]:
    """Stage each source, set its mode, and then move it to the destination."""
    *sources, target = _split_arguments(instruction.arguments)
    is_directory = target.endswith("/") or len(sources) > 1
    flags = [f"--{name}={value}" for name, value in options.items() if name != "chmod"]
    heredocs = iter(instruction.heredocs)
    lines = []
    for source in sources:
        heredoc = next(heredocs) if instruction.heredocs and source.startswith("<<") else None
        name = heredoc.delimiter if heredoc else posixpath.basename(source.rstrip("/."))
        is_pattern = not name or bool(re.search(r"[*?[]", name))
        staged = f"{_STAGING_DIRECTORY}/{'files/' if is_pattern else name}"
        steps = []
        if heredoc:
            steps += [f"mkdir -p {_STAGING_DIRECTORY}", f'{_build_writer(heredoc)} > "{staged}"']
            if owner := options.get("chown"):
                steps.append(f'chown "{owner}" "{staged}"')
                if ":" not in owner:  # The group id defaults to the user id.
                    steps.append(f'chgrp "$(stat -c %u "{staged}")" "{staged}"')
        else:
            lines.append(" ".join([instruction.keyword, *flags, json.dumps([source, staged])]))
        if "chmod" in options:
            steps.append(f'chmod -R "{options["chmod"]}" "{staged}"')
        merge = _MERGE_DIRECTORY.format(source=staged, target=target)
        parent = target if is_directory else posixpath.dirname(target) or "."
        move = f'mkdir -p "{parent}" && cp -a "{staged}" "{target}"'
        steps += [f'if [ -d "{staged}" ]; then {merge}; else {move}; fi']
        lines += _run_as_root(" && ".join([*steps, f"rm -rf {_STAGING_DIRECTORY}"]), stage)
    return lines


def _build_writer(heredoc: _Heredoc) -> str:
    """Return a command that prints the heredoc. `COPY` expands variables, but not commands."""
    if not heredoc.word.endswith(heredoc.delimiter):
        return f"printf %s {shlex.quote(heredoc.content)}"
    escaped = re.sub(
        r"\\[\\$]|([\\\"`]|\$(?![{A-Za-z_]))",
        lambda match: f"\\{match[1]}" if match[1] else match[0],
        heredoc.content,
    )
    return f'printf %s "{escaped}"'


def _run_as_root(script: str, stage: _Stage) -> list[str]:
    line = _format_run([*_DEFAULT_SHELL, script])
    return ["USER 0", line, f"USER {stage.user}"] if stage.user else [line]


def _format_run(command: list[str]) -> str:
    return f"RUN [{', '.join(map(_format_json_string, command))}]"


def _format_json_string(text: str) -> str:
    """Continue a long string over several lines, none of which looks like a comment."""
    chunks = (text[start : start + _CHUNK_LENGTH] for start in range(0, len(text), _CHUNK_LENGTH))
    encoded = (json.dumps(chunk)[1:-1].replace("\\\\", "\\u005c") for chunk in chunks)
    return '"' + "\\\n".join(chunk.replace("#", "\\u0023") for chunk in encoded) + '"'
