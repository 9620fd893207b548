"""Format a command line, such as `canary run`, for the user to paste."""

import re

_PLAIN_ARGUMENT = re.compile(r"[\w@.:+-]+", re.ASCII)


def format_command(subcommand: str, argument: str, options: str = "") -> str:
    """Return a line in which sh, bash, zsh and fish all read `argument` as one positional one."""
    quoted = _quote_argument(argument)
    parts = (options, "--", quoted) if argument.startswith("-") else (quoted, options)
    return " ".join(filter(None, ("skillcull", subcommand, *parts)))


def format_canary_command(name: str, *, triggers: bool = False) -> str:
    return format_command("canary run", name, "--triggers" if triggers else "")


def _quote_argument(text: str) -> str:
    """Unlike `shlex.quote`, quote zsh's leading `=`, and keep backslashes out of fish's quotes."""
    if _PLAIN_ARGUMENT.fullmatch(text):
        return text
    return "'" + re.sub(r"['\\]", r"'\\\g<0>'", text) + "'"
