"""`skillcull export`."""

import json
from collections.abc import Iterable

import typer

app = typer.Typer(help="Print stored data as JSON Lines.", no_args_is_help=True)


@app.command("episodes")
def export_episodes() -> None:
    """Every episode, in the format that `import` reads."""
    from skillcull.core.operations.episode_data import export_episode_lines
    from skillcull.core.operations.workspace import open_workspace

    with open_workspace() as workspace:
        for line in export_episode_lines(workspace.ledger):
            print(line)


@app.command("fitness")
def export_fitness() -> None:
    """Every use of each skill version, with the fitness at that point."""
    from skillcull.core.ledger.releases.versions import load_version_history
    from skillcull.core.operations.workspace import open_workspace
    from skillcull.shadow.exports.fitness import export_fitness_histories
    from skillcull.shadow.statistics.episode_log import load_episode_log

    with open_workspace() as workspace, workspace.ledger.begin_read() as db:
        _print_json_lines(export_fitness_histories(load_episode_log(db), load_version_history(db)))


@app.command("snapshots")
def export_snapshots() -> None:
    """Every release, with each skill's version and status."""
    from skillcull.core.operations.workspace import open_workspace
    from skillcull.shadow.exports import releases

    with open_workspace() as workspace, workspace.ledger.begin_read() as db:
        _print_json_lines(releases.export_snapshots(db, workspace.library.store))


@app.command("retirements")
def export_retirements() -> None:
    """Every retirement, with its reasons."""
    from skillcull.core.operations.workspace import open_workspace
    from skillcull.shadow.exports import releases

    with open_workspace() as workspace, workspace.ledger.begin_read() as db:
        _print_json_lines(releases.export_retirements(db))


@app.command("audit")
def export_audit() -> None:
    """Every change, with its author, time and reason."""
    from skillcull.core.operations.workspace import open_workspace
    from skillcull.shadow.exports import releases

    with open_workspace() as workspace, workspace.ledger.begin_read() as db:
        _print_json_lines(releases.export_audit(db))


def _print_json_lines(records: Iterable[object]) -> None:
    for record in records:
        print(json.dumps(record))
