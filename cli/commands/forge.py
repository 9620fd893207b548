"""`skillcull forge`."""

import sys
from typing import Annotated, Any

import typer

from skillcull.cli import options
from skillcull.cli.rendering.console import print_stdout
from skillcull.core.utils.text import to_single_line


def forge_skills(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[SKILL]...", help="Default: borderline skills.")
    ] = None,
    teacher: Annotated[
        str | None,
        typer.Option(
            help="A client's name, an OpenAI-compatible URL, or `none`. Default: the agent."
        ),
    ] = None,
    teacher_model: options.TeacherModelOption = None,
    teacher_key_variable: options.KeyVariableOption = None,
    tasks: options.TasksOption = None,
    agent_command: options.AgentCommandOption = None,
    endpoint: options.EndpointOption = None,
    model: options.ModelOption = None,
    key_variable: options.KeyVariableOption = None,
    variables: options.EnvOption = None,
    sandbox: options.SandboxOption = None,
    image: options.ImageOption = None,
    network: options.NetworkFlag = False,
    verifier_network: options.VerifierNetworkFlag = False,
    judge: options.JudgeOption = None,
    judge_model: options.JudgeModelOption = None,
    judge_key_variable: options.JudgeKeyVariableOption = None,
    jobs: options.JobsOption = 2,
    restart: Annotated[
        bool, typer.Option("--restart", help="Discard an unfinished cycle.")
    ] = False,
    assume_yes: options.YesFlag = False,
) -> None:
    """Rewrite skills with a teacher model, and propose the rewrites that pass the gates."""
    from skillcull.cli.workflows.canary.forging import create_forge_steps
    from skillcull.cli.workflows.canary.session import CanaryOptions, CanarySession
    from skillcull.cli.workflows.enforcement import enforce_active_release
    from skillcull.core.operations.workspace import open_workspace
    from skillcull.shadow.forge.graph import run_forge_cycle
    from skillcull.shadow.report.analyses.teachers import summarize_teachers

    canary_options = CanaryOptions(
        agent_command=agent_command, endpoint=endpoint, model=model, key_variable=key_variable,
        variables=variables or (), network=network, verifier_network=verifier_network,
        sandbox=sandbox, image=image, judge=judge, judge_model=judge_model,
        judge_key_variable=judge_key_variable, jobs=jobs, assume_yes=assume_yes,
    )  # fmt: skip
    with open_workspace() as workspace, CanarySession(workspace, canary_options) as session:
        steps = create_forge_steps(session, tasks, teacher, teacher_model, teacher_key_variable)
        steps.print_message = _print_single_line
        run_forge_cycle(
            steps, names or [], lambda proposals: _review_rewrites(proposals, assume_yes), restart
        )
        enforce_active_release(workspace)
        with workspace.ledger.begin_read() as db:
            for record in summarize_teachers(db):
                counts = f"{record.accepted} of {record.written}"
                _print_single_line(f"{record.name}: {counts} rewrites accepted.")
    print_stdout(
        "The cycle is done." if steps.teacher else "With no --teacher, nothing was rewritten."
    )


def _review_rewrites(proposals: list[dict[str, Any]], assume_yes: bool) -> dict[str, bool] | None:
    """Return the user's decision by proposal id, or None if there is no terminal to ask at."""
    decisions = {}
    for proposal in proposals:
        reasons = " ".join(proposal["reasons"])
        _print_single_line(f"{proposal['id']} rewrite {proposal['skill']}: {reasons}")
        print_stdout(proposal["diff"])
        if assume_yes or sys.stdin.isatty():
            decisions[proposal["id"]] = assume_yes or typer.confirm("Put it on trial?")
    if not decisions:
        print_stdout(
            "This waits for review: run `skillcull forge` in a terminal, or `skillcull apply`."
        )
    return decisions or None


def _print_single_line(text: str) -> None:
    print_stdout(to_single_line(text))
