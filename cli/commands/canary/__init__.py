"""`skillcull canary`."""

import typer

from skillcull.cli.commands.canary import new, run, validate

app = typer.Typer(help="Test a skill with paired, sandboxed runs.", no_args_is_help=True)
app.command("run")(run.run_canary)
app.command("new")(new.create_task)
app.command("validate")(validate.validate_tasks)
