"""Finds the completions of a partial command line.

Typer's own completion scripts insert candidates unquoted in bash, and `eval` them in zsh. A skill's
name is untrusted, so the scripts here treat each candidate as data.
"""

import os
import re
import shlex
from pathlib import Path
from typing import Any, NamedTuple

from typer.core import TyperArgument, TyperGroup, TyperOption

from skillcull.core.config.home import Home
from skillcull.core.utils.text import to_single_line

PATHS_EXIT_CODE = 3
"""Tells a script to use its shell's own completion of paths."""

SCRIPTS = {
    "bash": f"""
_skillcull() {{
    local output candidate
    COMPREPLY=()
    output=$(skillcull completion bash --line="${{COMP_LINE:0:COMP_POINT}}" --word="$2" 2>/dev/null)
    [ $? = {PATHS_EXIT_CODE} ] && return
    compopt +o default 2>/dev/null
    [ -n "$output" ] || return 0
    while IFS= read -r candidate; do COMPREPLY+=("$candidate"); done <<<"$output"
}}
complete -o default -F _skillcull skillcull""",
    "zsh": f"""
_skillcull() {{
    local output
    output=$(skillcull completion zsh --line="${{words[1,CURRENT-1]}} $QIPREFIX$PREFIX" 2>/dev/null)
    (( $? == {PATHS_EXIT_CODE} )) && {{ compset -P '--[^=]#='; _files; return }}
    [[ -n $output ]] && compadd -- "${{(@f)output}}"
}}
(( $+functions[compdef] )) || {{ autoload -Uz compinit && compinit }}
compdef _skillcull skillcull""",
    "fish": f"""
function __skillcull_complete
    skillcull completion fish --line=(commandline -cp | string collect) 2>/dev/null
    test $status = {PATHS_EXIT_CODE}; and __fish_complete_path (commandline -ct)
end
complete --command skillcull --no-files --arguments '(__skillcull_complete)'""",
}


class PartialLine(NamedTuple):
    arguments: list[str]
    """The complete words, without the program's name."""
    prefix: str
    """The word at the cursor, unquoted."""
    open_quote: str
    ends_in_escape: bool


def parse_partial_line(line: str) -> PartialLine:
    """Split the text before the cursor, which may end inside quotes or after a backslash."""
    for quote in ("", '"', "'"):
        try:
            # The final character makes a word of an empty prefix, and completes an escape.
            *words, last_word = shlex.split(f"{line}\0{quote}")
        except ValueError:
            continue
        ends_in_escape = quote != "'" and (len(line) - len(line.rstrip("\\"))) % 2 == 1
        # In double quotes, `shlex` keeps a backslash that precedes an ordinary character.
        prefix = last_word[: -2 if ends_in_escape and quote else -1]
        return PartialLine(words[1:], prefix, quote, ends_in_escape)
    raise AssertionError("One of the quotes closes any line.")


def find_completions(root: Any, line: PartialLine) -> list[str] | None:
    """Return the candidates that start with `line.prefix`, or None if a path is expected."""
    command, arguments = root, line.arguments
    while isinstance(command, TyperGroup) and arguments:
        command, arguments = command.commands.get(arguments[0], command), arguments[1:]
    options = {
        flag: option
        for option in command.params
        if isinstance(option, TyperOption) and not option.hidden
        for flag in (*option.opts, *option.secondary_opts)
    }
    flag, equals, value = line.prefix.partition("=")
    if equals and flag in options:
        values = _complete_value(options[flag], value)
        return values and [f"{flag}={each}" for each in values]
    parameter = _find_parameter(command, options, arguments)
    if not isinstance(parameter, TyperOption) and line.prefix.startswith("-"):
        return [flag for flag in (*options, "--help") if flag.startswith(line.prefix)]
    if isinstance(command, TyperGroup):
        return [name for name in command.commands if name.startswith(line.prefix)]
    return _complete_value(parameter, line.prefix) if parameter else []


def quote_for_bash(candidate: str, line: PartialLine, word: str) -> str:
    """Return the replacement of `word`, which starts at a quote or one of `COMP_WORDBREAKS`."""
    suffix = candidate[len(line.prefix) :]
    if line.open_quote == "'":
        suffix = suffix.replace("'", r"'\''")
    elif line.open_quote:
        suffix = re.sub(r'[\\"$`]', r"\\\g<0>", suffix).replace("!", r'"\!"')
    else:
        suffix = re.sub(r"[^\w@%+=:,./\x80-\U0010ffff-]", r"\\\g<0>", suffix)
    # Readline closes an open quote, unless the replacement ends in that character.
    closing_quote = line.open_quote if suffix.endswith(line.open_quote) else ""
    return (word[:-1] if line.ends_in_escape else word) + suffix + closing_quote


def _find_parameter(
    command: Any, options: dict[str, TyperOption], arguments: list[str]
) -> TyperArgument | TyperOption | None:
    """Return the parameter to which a value after `arguments` belongs."""
    positionals = [each for each in command.params if isinstance(each, TyperArgument)]
    pending_option = None
    for argument in arguments:
        if pending_option:
            pending_option = None
        elif argument in options and not options[argument].is_flag:
            pending_option = options[argument]
        elif not argument.startswith("-") and positionals and positionals[0].nargs == 1:
            del positionals[0]
    return pending_option or next(iter(positionals), None)


def _complete_value(parameter: TyperArgument | TyperOption, prefix: str) -> list[str] | None:
    """Use the metavar: `SKILL` stands for a skill's name, and `SKILL|PATH` for a path too."""
    kinds = re.findall(r"\w+", parameter.metavar or "")
    accepts_path = "PATH" in kinds or parameter.type_descriptor.is_path
    values = parameter.type_descriptor.choices or ()
    if "SKILL" in kinds:
        from skillcull.core.library.index.names import scan_skill_names

        # A name such as `--yes` would be parsed as an option.
        names = scan_skill_names(Home.locate(), Path.cwd())
        values = tuple(name for name in names if not name.startswith("-"))
    elif "AGENT" in kinds and isinstance(parameter, TyperArgument):
        from skillcull.plugin.harnesses.registry import HARNESS_TITLES

        values = tuple(HARNESS_TITLES)
    matches = [value for value in values if value.startswith(prefix)]
    if not accepts_path:
        return matches
    return sorted({*matches, *_list_local_paths(prefix)}) if matches else None


def _list_local_paths(prefix: str) -> list[str]:
    return [
        name
        for name in os.listdir()
        if name.startswith(prefix) and name[0] not in ".-" and name == to_single_line(name)
    ]
