"""`skillcull index`."""

from skillcull.cli.rendering.console import print_stderr, print_stdout
from skillcull.core.utils.text import format_count


def update_index() -> None:
    """Update the search index."""
    from skillcull.core.library.workers.embedder import SkillEmbedder
    from skillcull.core.operations.workspace import open_workspace

    with open_workspace() as workspace:
        for diagnostic in workspace.library.list_diagnostics():
            print_stderr(str(diagnostic))
        if len(workspace.library) and not SkillEmbedder(workspace.library).embed_all():
            print_stderr("The embedding model is disabled or unavailable: search uses words alone.")
        print_stdout(f"Indexed {format_count(len(workspace.library), 'skill')}.")
