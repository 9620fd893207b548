"""The CLI's entry point. Commands import their dependencies lazily, to keep `--help` fast."""

import gc
import logging
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

import typer

from skillcull.cli.commands import (
    canary,
    data,
    demo,
    episodes,
    export,
    forge,
    import_,
    index,
    list_,
    outcome,
    report,
    serve,
    show,
    team,
    token,
)
from skillcull.cli.commands.contracts import check, schema, tools
from skillcull.cli.commands.releases import (
    apply,
    block,
    cycle,
    history,
    pin,
    restore,
    retire,
    rollback,
    unlist,
)
from skillcull.cli.commands.selectors import learn, train
from skillcull.cli.commands.setup import completion, doctor, install, uninstall, verify
from skillcull.cli.rendering.console import print_stderr
from skillcull.cli.rendering.help import RootHelpGroup, apply_help_layout
from skillcull.cli.rendering.logs import enable_debug_logs, install_log_handler
from skillcull.core.config.home import Home
from skillcull.core.errors import SkillcullError
from skillcull.core.utils.signals import exit_on_termination

logger = logging.getLogger(__name__)

# At Python's default of 700, garbage collection takes a sixth of the start-up time.
_GC_THRESHOLD = 100_000
_EVIDENCE_COMMANDS = (
    *("report", "list", "show", "episodes"),
    *("apply", "cycle", "export", "learn", "train", "import"),
)

_COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo.run_demo,
    "serve": serve.serve_skills,
    "index": index.update_index,
    "report": report.show_report,
    "list": list_.list_skills,
    "show": show.show_skill,
    "episodes": episodes.show_episodes,
    "install": install.install_integrations,
    "uninstall": uninstall.uninstall_integrations,
    "doctor": doctor.run_diagnostics,
    "completion": completion.print_completion,
    "verify": verify.configure_verifier,
    "check": check.check_skills,
    "tools": tools.save_tool_schemas,
    "schema": schema.print_schema,
    "apply": apply.apply_proposals,
    "cycle": cycle.run_lifecycle,
    "rollback": rollback.roll_back_release,
    "history": history.show_history,
    "unlist": unlist.unlist_skills,
    "retire": retire.retire_skills,
    "pin": pin.pin_skill,
    "block": block.block_skill,
    "restore": restore.restore_skill,
    "forge": forge.forge_skills,
    "learn": learn.train_ranker,
    "train": train.train_selector,
    "import": import_.import_data,
    "outcome": outcome.record_outcome,
}

app = typer.Typer(
    cls=RootHelpGroup,
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _name, _command in _COMMANDS.items():
    app.command(_name)(_command)
app.add_typer(canary.app, name="canary")
app.add_typer(export.app, name="export")
app.add_typer(data.app, name="data")
app.add_typer(team.app, name="team")
app.add_typer(token.app, name="token")
apply_help_layout(app)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"skillcull {version('skillcull')}")
        raise typer.Exit


@app.callback()
def _prepare_command(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Print debug logs to stderr, with secrets redacted.")
    ] = False,
) -> None:
    """Find out which of your coding agent's skills help."""
    command = context.invoked_subcommand
    if verbose:
        context.with_resource(enable_debug_logs())
        logger.debug("Running `%s` with home %s", command, Home.locate().path)
    if command != "serve":  # `serve` blocks on stdin in a thread, or lets uvicorn handle signals
        context.with_resource(exit_on_termination())
    if command not in ("serve", "demo", "completion"):
        _enforce_pending_release()
        # Again at exit, because the command may discover a copy of a blocked skill.
        context.call_on_close(_enforce_pending_release)
    if command in _EVIDENCE_COMMANDS and "--help" not in sys.argv:
        _finish_upgrade()


def _finish_upgrade() -> None:
    """Reimport stale transcripts. Errors are ignored here, as the command reports their cause."""
    from skillcull.core.ledger.database import Ledger
    from skillcull.plugin.importer.upgrade import reimport_stale_transcripts

    if (home := Home.locate()).path.exists():
        with suppress(SkillcullError, OSError), Ledger(home) as ledger:
            reimport_stale_transcripts(ledger)


def _enforce_pending_release() -> None:
    """Update outdated agent settings. Errors are ignored, as the command reports their cause."""
    if (home := Home.locate()).enforcement_marker.exists():
        from skillcull.plugin.install.installer import enforce_pending_release

        with suppress(SkillcullError, OSError):
            enforce_pending_release(home)


def main() -> None:
    install_log_handler()
    # The arrays are small, so starting a BLAS thread pool costs more time than it saves.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_GC_THRESHOLD)
    try:
        app(prog_name="skillcull")
    except SkillcullError as error:
        print_stderr(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else error
        print_stderr(f"Error: {message}")
        sys.exit(1)
