"""`skillcull canary run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skillcull.cli import options
from skillcull.cli.rendering.console import print_stderr
from skillcull.core.errors import InvalidInputError
from skillcull.core.utils.text import to_single_line

if TYPE_CHECKING:
    from skillcull.cli.workflows.canary.session import CanarySession
    from skillcull.core.operations.workspace import Workspace
    from skillcull.shadow.canary.subject import CanarySubject


def run_canary(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SKILL|PATH...",
            help="A skill's name or path, or an instruction file such as CLAUDE.md. "
            "Several skills are tested in one experiment.",
        ),
    ] = None,
    test_all: Annotated[
        bool, typer.Option("--all", help="Test the whole library in one experiment.")
    ] = False,
    tasks: options.TasksOption = None,
    against: Annotated[
        str | None,
        typer.Option(metavar="REF", help="Compare with a git ref, a version, or `previous`."),
    ] = None,
    section: Annotated[
        str | None, typer.Option(metavar="HEADING", help="Test one section of an instruction file.")
    ] = None,
    triggers: Annotated[
        bool, typer.Option("--triggers", help="Test whether the skill is read when it should be.")
    ] = False,
    shared_skill_names: Annotated[
        list[str] | None,
        typer.Option("--with", metavar="SKILL|PATH", help="A skill that both arms get."),
    ] = None,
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
    rounds: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=1000,
            help="The maximum runs of a case in an arm. Default: 5, or more if few.",
        ),
    ] = None,
    max_runs: Annotated[
        int | None,
        typer.Option(
            min=2, help="Stop after this many runs. For several skills and no other limit: 200."
        ),
    ] = None,
    max_tokens: Annotated[
        int | None, typer.Option(min=1, help="Stop after this many tokens.")
    ] = None,
    max_minutes: Annotated[
        float | None, typer.Option(min=0, help="Stop after this many minutes.")
    ] = None,
    jobs: options.JobsOption = 2,
    fresh: Annotated[bool, typer.Option("--fresh", help="Do not reuse earlier runs.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print the plan.")] = False,
    assume_yes: options.YesFlag = False,
    as_json: options.JsonFlag = False,
    as_markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None,
    html: options.HtmlOption = None,
    fail_on: options.FailOnVerdictOption = None,
) -> None:
    """Find out whether skills help, by running cases with and without them."""
    from skillcull.cli.workflows.canary.case_sources import (
        find_default_source,
        load_explicit_source,
    )
    from skillcull.cli.workflows.canary.outputs import CanaryOutputs
    from skillcull.cli.workflows.canary.session import CanaryOptions, CanarySession
    from skillcull.core.operations.workspace import open_workspace
    from skillcull.shadow.canary.plan import CanaryBudget
    from skillcull.shadow.canary.renderers.summary import CanarySummary

    names = list(dict.fromkeys(names or ()))
    if test_all == bool(names):
        raise InvalidInputError("Pass either the skills to test or --all.")
    is_library = len(names) != 1
    if is_library and (against is not None or section is not None or triggers or html):
        raise InvalidInputError("--against, --section, --triggers and --html need a single skill.")
    outputs = CanaryOutputs(
        as_json=as_json, as_markdown=as_markdown, junit=junit, html=html, fail_on=fail_on or ()
    )
    if triggers and any(
        (against, section, as_markdown, junit, html, fail_on, max_tokens, max_minutes)
    ):
        raise InvalidInputError(
            "--triggers cannot be combined with --against, --section, --markdown, --junit, --html, "
            "--fail-on, --max-tokens or --max-minutes."
        )
    canary_options = CanaryOptions(
        agent_command=agent_command, endpoint=endpoint, model=model, key_variable=key_variable,
        variables=variables or (), network=network, verifier_network=verifier_network,
        sandbox=sandbox, image=image, judge=judge, judge_model=judge_model,
        judge_key_variable=judge_key_variable, jobs=jobs, fresh=fresh, assume_yes=assume_yes,
    )  # fmt: skip
    budget = CanaryBudget(rounds, max_runs, max_tokens, max_minutes)
    with open_workspace() as workspace, CanarySession(workspace, canary_options) as session:
        if is_library:
            from skillcull.cli.workflows.canary.library import LibraryCanary

            canary = LibraryCanary(session, names, shared_skill_names or [], tasks, budget)
            if dry_run:
                canary.print_dry_run(as_json)
            else:
                canary.run_experiment(outputs)
            return
        [name] = names
        subject = _build_subject(session, name, against, section, shared_skill_names or [])
        if triggers:
            from skillcull.cli.workflows.canary.triggers import run_trigger_canary

            if not subject.directory:
                raise InvalidInputError(f"--triggers needs a skill, and {name} is always loaded.")
            run_trigger_canary(session, subject, tasks, budget, dry_run=dry_run, as_json=as_json)
            return
        source = load_explicit_source(tasks) if tasks else find_default_source(workspace, subject)
        if dry_run:
            estimate = session.estimate_cost(subject, source, budget)
            header = {"skill": subject.name} if as_json else None
            session.print_dry_run(subject, source, estimate, header)
            return
        plan = session.prepare_plan(subject, source, budget)
        runner = session.run_plan(plan, budget)
        summary = CanarySummary(plan, runner.compute_result(), runner.list_runs(), name)
        is_installed = subject.kind == "skill" and workspace.library.get(subject.name)
        if is_installed and (violation := runner.find_violation()):
            _block_for_tampering(workspace, subject.name, violation)
        outputs.write_summary(summary, runner.trajectory_directory)
    outputs.exit_on_failure(summary)


def _build_subject(
    session: "CanarySession",
    name: str,
    against: str | None,
    section: str | None,
    shared_skill_names: list[str],
) -> "CanarySubject":
    from skillcull.shadow.canary.subjects import instructions, lookup, skills

    workspace = session.workspace
    shared_skills = [lookup.find_skill(workspace, other) for other in shared_skill_names]
    if path := lookup.find_instruction_file(workspace, name):
        agent = session.find_agent()
        return instructions.build_instruction_subject(
            path,
            agent.instruction_file_names if agent else (),
            section=section,
            against=against,
            shared_skills=skills.read_installable_skills(workspace.library, shared_skills),
        ).hide_path(workspace.home.path)
    if section is not None:
        raise InvalidInputError("--section needs an instruction file, such as CLAUDE.md.")
    skill, parent = lookup.find_skill_and_parent(workspace, name)
    return skills.build_skill_subject(
        workspace, skill, parent=parent, against=against, shared_skills=shared_skills
    )


def _block_for_tampering(workspace: "Workspace", skill_name: str, violation: str) -> None:
    from skillcull.cli.workflows.enforcement import enforce_active_release
    from skillcull.core.operations.governance import block_skill

    reason = f"In a canary, the agent tampered with the grading only with this skill: {violation}"
    block_skill(workspace, skill_name, reason, automatic=True)
    print_stderr(to_single_line(f"{skill_name} is now blocked. {reason}"))
    enforce_active_release(workspace)
