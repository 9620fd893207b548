"""Terminal input and output. Control characters in untrusted text are replaced before printing."""

import sys
from typing import TextIO

import typer

from skillcull.core.errors import InvalidInputError
from skillcull.core.utils.text import replace_unprintable


def print_stdout(text: str = "") -> None:
    _write_line(text, sys.stdout)


def print_stderr(text: str) -> None:
    _write_line(text, sys.stderr)


def require_confirmation(question: str, assume_yes: bool, use_stderr: bool = False) -> None:
    """Return if `assume_yes` is set or the user answers yes.

    Raises:
        typer.Exit: The user answered no.
        InvalidInputError: Standard input ended, or the prompt was interrupted.
    """
    try:
        is_confirmed = assume_yes or typer.confirm(question, err=use_stderr)
    except typer.Abort:
        message = "No answer, so nothing was changed. Pass --yes to confirm."
        raise InvalidInputError(message) from None
    if not is_confirmed:
        (print_stderr if use_stderr else print_stdout)("Nothing was changed.")
        raise typer.Exit(1)


def _write_line(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    encodable_text = replace_unprintable(text).encode(encoding, "replace").decode(encoding)
    print(encodable_text, file=stream, flush=True)
