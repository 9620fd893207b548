"""Tokenize shell scripts in linear time, without raising on malformed input.

`shlex` raises on unbalanced quotes and does not support here-documents. Hooks import this module.
"""

import re
from collections.abc import Iterator

_HERE_DOCUMENT = re.compile(
    r"""<<-?[ \t]*['"]?([A-Za-z_]\w*+)['"]?(.*)(?s:.*?)(?:^[ \t]*\1(?=[ \t\r]*$|['")])|\Z)""",
    re.MULTILINE,
)
_TOKEN = re.compile(
    r"""(?P<comment>\#.*) | (?P<separator>[\n;|&()`]) | <[\w .|/-]+>
      | (?: "(?:\\.|[^"\\])*+" | '[^']*+' | \\\S | [<>]& | [^\s;|&()`"'\\] )++""",
    re.VERBOSE,
)
_SEPARATOR_OR_ARGUMENT = re.compile(
    r"""([;|&\n]+)|(\d?>>?&?|(?:"[^"]*"|'[^']*'|\\.|[^\s;|&>"'])+)"""
)
# Only an escaped space is unescaped. Any other backslash may be part of a Windows path.
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)"|\\( )""")


def tokenize_script(script: str) -> Iterator[re.Match[str]]:
    """Yield the tokens of `script` with their quotes, for static analysis.

    The `separator` group is set for a newline and for each of ``; | & ( ) ` ``. A documentation
    placeholder such as `<one|two>` is one token. Comments, line continuations and here-document
    bodies are removed, so offsets refer to `match.string` and not to `script`.
    """
    text = _strip_here_documents(script).replace("\\\n", " ")
    return (token for token in _TOKEN.finditer(text) if not token["comment"])


def split_commands(script: str) -> list[list[str]]:
    """Return the unquoted arguments of each top-level command in `script`, program first.

    An output redirection operator is a separate argument, and here-document bodies are removed.
    Unlike in `tokenize_script`, parentheses do not separate commands, so `$(pwd)/a` is one path.
    """
    commands: list[list[str]] = [[]]
    for separator, argument in _SEPARATOR_OR_ARGUMENT.findall(_strip_here_documents(script)):
        if separator:
            commands.append([])
        else:
            is_quoted = "'" in argument or '"' in argument or "\\" in argument
            commands[-1].append(_QUOTED.sub(r"\1\2\3", argument) if is_quoted else argument)
    return [command for command in commands if command]


def _strip_here_documents(script: str) -> str:
    return _HERE_DOCUMENT.sub(r"\2", script) if "<<" in script else script
