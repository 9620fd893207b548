"""Choose where a canary's cases come from, without an agent or a sandbox."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from skillcull.core.config.home import Home
from skillcull.core.errors import InvalidInputError
from skillcull.core.operations.workspace import Workspace
from skillcull.core.utils.hashing import compute_digest
from skillcull.core.utils.text import format_count
from skillcull.sandboxes.cases.case import CanaryTask, EvalCase
from skillcull.sandboxes.cases.discovery import find_skill_cases, load_case_suite
from skillcull.sandboxes.cases.drafting import DRAFTED_CASE_COUNT
from skillcull.sandboxes.cases.suite import CaseSuite
from skillcull.sandboxes.tasks.loader import SUITE_DIRECTORY, load_task_suite
from skillcull.shadow.canary.subject import CanarySubject

SourceKind = Literal["tasks", "skill", "history", "draft"]


@dataclass(frozen=True)
class CaseSource:
    kind: SourceKind
    description: str
    task_count: int
    """An upper bound while `tasks` is empty."""
    tasks: Sequence[CanaryTask] = ()
    """Empty if the tasks have yet to be mined or drafted."""
    path: Path | None = None
    skipped: Mapping[str, str] = field(default_factory=dict)
    """The reason why each unusable case was left out, by name."""

    @property
    def has_harbor_tasks(self) -> bool:
        return any(not isinstance(task, EvalCase) for task in self.tasks)


def resolve_tasks_path(path: Path) -> Path:
    """`bundled` is the built-in suite, unless that path exists."""
    return SUITE_DIRECTORY if str(path) == "bundled" and not path.exists() else path


def load_explicit_source(path: Path) -> CaseSource:
    """Load `--tasks`, in any format."""
    path = resolve_tasks_path(path)
    if (suite := load_case_suite(path)) is not None:
        if not suite.cases:
            reasons = " ".join(f"{name}: {reason}" for name, reason in suite.skipped.items())
            raise InvalidInputError(f"{path} has no usable case. {reasons[:1000]}")
        return _describe_suite("tasks", suite)
    tasks, skipped = load_task_suite(path)
    description = f"{format_count(len(tasks), 'Harbor task')} in {path}"
    if unproven_count := sum(not task.has_solution for task in tasks):
        description += f"; {unproven_count:,} with no solution, so not proved solvable"
    return CaseSource("tasks", description, len(tasks), tasks, path.resolve(), skipped)


def find_own_source(subject: CanarySubject) -> CaseSource | None:
    """Return the skill's own suite, which has no task if all of its cases are unusable."""
    suite = find_skill_cases(subject.directory) if subject.directory else None
    return _describe_suite("skill", suite) if suite else None


def find_default_source(workspace: Workspace, subject: CanarySubject) -> CaseSource:
    """Return the skill's own cases, else the repository's history, else cases to draft."""
    if (own_source := find_own_source(subject)) and own_source.tasks:
        return own_source
    from skillcull.cli.workflows.history_tasks import MAX_TASK_COUNT, count_history_candidates

    source = find_draft_source(workspace.home, subject)
    description = subject.description if subject.directory else None
    if count := count_history_candidates(workspace, subject.name, description, Path.cwd()):
        source = CaseSource(
            "history",
            f"Up to {min(count, MAX_TASK_COUNT)} from this repository's commits, whose tests run "
            f"first; if none is usable, {source.task_count} drafted by the agent",
            max(min(count, MAX_TASK_COUNT), source.task_count),
        )
    return replace(source, skipped=own_source.skipped) if own_source else source


def find_draft_source(home: Home, subject: CanarySubject) -> CaseSource:
    """Return the saved draft if there is one, with the user's edits."""
    path = get_draft_directory(home, subject) / "evals.json"
    if path.exists():
        return replace(load_explicit_source(path), kind="draft")
    description = f"{DRAFTED_CASE_COUNT} that the agent will draft from the description alone"
    return CaseSource("draft", description, DRAFTED_CASE_COUNT, path=path)


def get_draft_directory(home: Home, subject: CanarySubject) -> Path:
    """Drafts are kept in the home, since a new file in the skill would change its version."""
    name = subject.directory_name or subject.name
    readable_name = "".join(c if c.isalnum() else "-" for c in name)[:40]
    return home.drafts / f"{readable_name}-{compute_digest(name, subject.description, length=6)}"


def _describe_suite(kind: Literal["tasks", "skill"], suite: CaseSuite) -> CaseSource:
    is_model_written = any(case.origin == "model-written" for case in suite.cases)
    noun = "model-written case" if is_model_written else "case"
    description = f"{format_count(len(suite.cases), noun)} in {suite.source}"
    return CaseSource(
        kind, description, len(suite.cases), suite.cases, suite.source.resolve(), suite.skipped
    )
