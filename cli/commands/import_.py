"""`skillcull import`."""

from pathlib import Path
from typing import Annotated

import typer

from skillcull.cli.rendering.console import print_stdout


def import_data(
    path: Annotated[
        Path | None,
        typer.Argument(help="A file or directory. Default: your agents' transcripts.", exists=True),
    ] = None,
) -> None:
    """Import transcripts, episode files and SkillRL libraries."""
    from skillcull.cli.workflows.enforcement import update_live_tests
    from skillcull.cli.workflows.history import save_import_consent
    from skillcull.cli.workflows.importer import import_path, import_transcript_files
    from skillcull.core.operations.workspace import open_workspace
    from skillcull.plugin.importer.pipeline import find_local_transcripts

    with open_workspace() as workspace:
        if path:
            import_path(workspace, path)
        elif transcripts := find_local_transcripts():
            import_transcript_files(workspace, transcripts)
            save_import_consent(workspace.home)
        else:
            print_stdout("No transcripts of Claude Code, Codex, Gemini CLI or OpenCode were found.")
        update_live_tests(workspace)
