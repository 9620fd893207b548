"""`skillcull check`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skillcull.cli.options import JsonFlag, YesFlag
from skillcull.cli.rendering.console import print_stderr, print_stdout, require_confirmation
from skillcull.contracts.lint.finding import LintRule
from skillcull.core.config.home import Home
from skillcull.core.utils.files import write_atomically
from skillcull.core.utils.text import format_count

if TYPE_CHECKING:
    from skillcull.contracts.evaluator import ContractEvaluator
    from skillcull.core.library.skill_library import SkillLibrary


def check_skills(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH]...", help="Directories, or files in skills. Default: all your skills."
        ),
    ] = None,
    as_json: JsonFlag = False,
    as_sarif: Annotated[bool, typer.Option("--sarif", help="Print SARIF 2.1.0.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    ignored_rules: Annotated[
        list[LintRule] | None,
        typer.Option("--ignore", metavar="RULE", help=f"Any of {', '.join(LintRule)}. Repeatable."),
    ] = None,
    suggest: Annotated[
        bool, typer.Option("--suggest", help="Draft contracts for the skills that have none.")
    ] = False,
    assume_yes: YesFlag = False,
) -> None:
    """Lint skills and their contracts."""
    from skillcull.contracts.evaluator import ContractEvaluator
    from skillcull.contracts.lint import formatters
    from skillcull.contracts.lint.linter import lint_library
    from skillcull.contracts.lint.targets import open_target_library, resolve_skill_directories
    from skillcull.contracts.probes.probe import EnvironmentProbe
    from skillcull.core.config.harness_paths import find_project_root
    from skillcull.core.library.discovery.roots import get_configured_directories

    if as_json + as_sarif + suggest > 1:
        raise typer.BadParameter("Pass only one of --json, --sarif and --suggest.")
    if missing := [path for path in paths or get_configured_directories() if not path.exists()]:
        raise typer.BadParameter(f"{str(missing[0])!r} does not exist.")

    home, cwd = Home.locate(), Path.cwd()
    skill_directories = resolve_skill_directories(paths) if paths else None
    with open_target_library(home, cwd, skill_directories) as library:
        evaluator = ContractEvaluator(library, EnvironmentProbe.from_local_process(home, cwd))
        if suggest:
            _suggest_contracts(library, evaluator, assume_yes)
            return
        all_findings = lint_library(library, evaluator)
        findings = [f for f in all_findings if f.rule not in (ignored_rules or ())]
        skill_count = len(library)
    if as_sarif:
        print(json.dumps(formatters.format_sarif(findings, find_project_root(cwd)), indent=2))
    elif as_json:
        print(json.dumps(formatters.format_json(findings, skill_count, cwd), indent=2))
    else:
        print_stdout(formatters.format_text(findings, skill_count, cwd))
    raise typer.Exit(any(strict or finding.rule.level == "error" for finding in findings))


def _suggest_contracts(
    library: "SkillLibrary", evaluator: "ContractEvaluator", assume_yes: bool
) -> None:
    from skillcull.contracts.evaluator import get_override_path
    from skillcull.contracts.lint.suggestions import draft_contract

    drafts = {}
    for skill in library.list_skills():
        path = get_override_path(library.home, skill)
        # An override would also replace the requirements in the skill's frontmatter.
        if evaluator.has_contract(skill) or evaluator.evaluate_skill(skill):
            print_stderr(f"{skill.name} has a contract already.")
        elif draft := draft_contract(library, skill):
            print_stdout(f"# {skill.name}: {path}\n{draft}")
            drafts[path] = draft
    if not drafts:
        print_stdout("Nothing to suggest.")
        return
    contracts = format_count(len(drafts), "contract")
    question = f"A skill is not offered while its contract fails. Save {contracts}?"
    require_confirmation(question, assume_yes)
    for path, draft in drafts.items():
        write_atomically(path, draft.encode())
    print_stdout(f"Saved {contracts}. Delete any requirement that is optional.")
