"""Arguments and options that several commands share.

Typer derives a flag from the parameter's name, unless the option declares one.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, get_args

import typer

from skillcull.core.models.enums import PolicyName, ProposalAction, Verdict

FINDINGS_EXIT_CODE = 3
"""The exit code of `--fail-on`. It differs from an error's (1) and a usage error's (2)."""
PAUSED_EXIT_CODE = 75
"""`EX_TEMPFAIL`: a usage limit paused a canary, and the same command resumes it."""

_FINDING_KINDS = (*get_args(ProposalAction), "contract", "alert")


def _create_choice_parser(choices: tuple[str, ...]) -> Callable[[str], str]:
    def parse_choice(value: str) -> str:
        if value not in choices:
            raise typer.BadParameter(f"choose from {', '.join(choices)}.")
        return value

    return parse_choice


YesFlag = Annotated[bool, typer.Option("--yes", "-y", help="Skip confirmation.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]

# Releases
SkillArgument = Annotated[str, typer.Argument(metavar="SKILL", help="The skill's name.")]
SkillsArgument = Annotated[list[str], typer.Argument(metavar="SKILL...", help="The skills' names.")]
ReasonOption = Annotated[str, typer.Option(help="Shown to agents that request the skill.")]
UnpinFlag = Annotated[bool, typer.Option("--remove", help="Unpin the skill.")]
ReleaseOption = Annotated[
    int | None, typer.Option(help="A release number. Default: the previous release.")
]

# Reports
SinceOption = Annotated[
    str | None,
    typer.Option(metavar="WHEN", help="Only episodes since a date, or in a period such as 30d."),
]
ModelFilterOption = Annotated[
    str | None, typer.Option(help="Only episodes whose model's name contains this.")
]
ProjectFilterOption = Annotated[
    str | None,
    typer.Option(metavar="PATH", help="Only this project's episodes: a path or a directory name."),
]
PolicyOption = Annotated[
    PolicyName | None, typer.Option(help="The lifecycle policy. Default: the setting, or lift.")
]
PreRetireFlag = Annotated[
    bool, typer.Option("--pre-retire", help="Retire low-fitness seed skills before training.")
]
HtmlOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write a self-contained HTML page.")
]
FailOnOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ACTION",
        parser=_create_choice_parser(_FINDING_KINDS),
        help=f"Exit with code {FINDINGS_EXIT_CODE} if the report has this finding: "
        f"{', '.join(_FINDING_KINDS)}. Repeatable.",
    ),
]

# Sandboxes
TasksOption = Annotated[
    Path | None,
    typer.Option(
        help="An evals.json, a directory of cases or Harbor tasks, or `bundled`. "
        "Default: the skill's own cases, else this repository's history, else drafted ones."
    ),
]
AgentCommandOption = Annotated[
    str | None,
    typer.Option(
        "--agent",
        "--agent-command",
        help="`claude`, `codex`, `gemini`, `opencode`, or a shell command that uses $INSTRUCTION "
        "and $SKILLS_DIR. Default: the first client that is logged in.",
    ),
]
EndpointOption = Annotated[
    str | None, typer.Option(help="An OpenAI-compatible URL, for the built-in agent.")
]
ModelOption = Annotated[str | None, typer.Option(help="The agent's model.")]
KeyVariableOption = Annotated[
    str | None, typer.Option(help="The environment variable that holds the endpoint's API key.")
]
EnvOption = Annotated[
    list[str] | None,
    typer.Option("--env", help="An environment variable to pass to the agent command."),
]
SandboxOption = Annotated[
    Literal["docker", "local"] | None,
    typer.Option(help="Default: docker for Harbor tasks, and otherwise local if it works."),
]
ImageOption = Annotated[str | None, typer.Option(help="The Docker image in which cases run.")]
NetworkFlag = Annotated[bool, typer.Option("--network", help="Give the sandbox network access.")]
VerifierNetworkFlag = Annotated[
    bool,
    typer.Option("--verifier-network", help="Give network access to a task's verifier alone."),
]
JudgeOption = Annotated[
    str | None,
    typer.Option(
        help="Who grades prose assertions: a client's name, or an OpenAI-compatible URL. "
        "Default: the agent."
    ),
]
JudgeModelOption = Annotated[str | None, typer.Option(help="The judge's model.")]
JudgeKeyVariableOption = Annotated[
    str | None, typer.Option(help="The environment variable that holds the judge's API key.")
]
FailOnVerdictOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="VERDICT",
        parser=_create_choice_parser(get_args(Verdict)),
        help=f"Exit with code {FINDINGS_EXIT_CODE} on this verdict or case verdict: "
        f"{', '.join(get_args(Verdict))}. Repeatable.",
    ),
]
JobsOption = Annotated[int, typer.Option(min=1, max=64, help="The number of concurrent runs.")]

# Training
TeacherModelOption = Annotated[str | None, typer.Option(help="The teacher's model.")]
LabelsOption = Annotated[
    Path | None,
    typer.Option(help="A JSON Lines file of `task` and `oracle`.", dir_okay=False, exists=True),
]
