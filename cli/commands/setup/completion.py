"""`skillcull completion`."""

from typing import Annotated, Literal

import typer

from skillcull.cli.rendering.console import print_stdout


def print_completion(
    context: typer.Context,
    shell: Annotated[Literal["bash", "zsh", "fish"], typer.Argument(help="bash, zsh or fish.")],
    line: Annotated[
        str | None, typer.Option(hidden=True, help="Print the completions of this text instead.")
    ] = None,
    word: Annotated[str, typer.Option(hidden=True, help="The text that bash replaces.")] = "",
) -> None:
    """Print a script that completes commands and skills' names."""
    from skillcull.cli.workflows import completion

    if line is None:
        print_stdout(completion.SCRIPTS[shell])
        return
    partial_line = completion.parse_partial_line(line)
    candidates = completion.find_completions(context.find_root().command, partial_line)
    if candidates is None:
        raise typer.Exit(completion.PATHS_EXIT_CODE)
    if shell == "bash":
        candidates = [completion.quote_for_bash(each, partial_line, word) for each in candidates]
    if candidates:
        print_stdout("\n".join(candidates))
