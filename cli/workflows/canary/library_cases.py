"""Pool the cases of several skills, without an agent or a sandbox."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from skillcull.cli.workflows.canary.case_sources import (
    CaseSource,
    SourceKind,
    find_default_source,
    find_own_source,
    get_draft_directory,
)
from skillcull.core.errors import InvalidInputError, LimitExceededError
from skillcull.core.operations.workspace import Workspace
from skillcull.core.utils.text import format_count
from skillcull.sandboxes.cases.case import CanaryTask, EvalCase
from skillcull.sandboxes.cases.suite import MAX_CASES, reserve_name
from skillcull.shadow.canary.subject import CanarySubject

MAX_GENERATED_SUITES = 10
"""`--all` mines or drafts cases for this many skills at most."""

_SOURCE_PHRASES = {
    "skill": "{} of their own for {}",
    "history": "up to {} from this repository's commits for {}",
    "draft": "{} drafted by the agent for {}",
}


@dataclass
class TaskPool:
    tasks: list[CanaryTask] = field(default_factory=list)
    owners: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The skills that supplied each task, by the task's name."""
    original_names: dict[str, str] = field(default_factory=dict)


def find_skill_sources(
    workspace: Workspace,
    skills: Mapping[str, CanarySubject],
    max_generated_count: int,
    can_draft: bool,
) -> tuple[dict[str, CaseSource], dict[str, str]]:
    """Return the source of each skill that gets one, and the reason for each unusable case."""
    sources, skipped, lacking = {}, {}, []
    for name, skill in skills.items():
        try:
            source = find_own_source(skill)
        except InvalidInputError as error:  # one skill's invalid file must not stop the others
            skipped[f"The suite of {name}"] = str(error)
            continue
        if source:
            skipped |= {f"{name}:{case}": reason for case, reason in source.skipped.items()}
        if source and source.tasks:
            sources[name] = source
        elif skill.description.strip():
            lacking.append(name)
    # Saved drafts come first, so that a later invocation has the same tasks.
    lacking.sort(key=lambda name: not get_draft_directory(workspace.home, skills[name]).exists())
    for name in lacking[:max_generated_count]:
        source = find_default_source(workspace, skills[name])
        if can_draft or source.kind != "draft":
            sources[name] = source
    return sources, skipped


def pool_tasks(tasks_by_skill: Mapping[str, Sequence[CanaryTask]]) -> TaskPool:
    """Give the tasks unique names. A task that several skills have is kept once."""
    pool, names_by_digest, used_names = TaskPool(), dict[str, str](), set[str]()
    for skill_name, tasks in tasks_by_skill.items():
        for task in tasks:
            if task.digest not in names_by_digest:
                is_own = isinstance(task, EvalCase) and task.origin != "history"
                name = reserve_name(
                    f"{skill_name}:{task.name}" if is_own else task.name, used_names
                )
                names_by_digest[task.digest], pool.original_names[name] = name, task.name
                pool.tasks.append(replace(task, name=name))
            pool.owners[names_by_digest[task.digest]].add(skill_name)
    if len(pool.tasks) > MAX_CASES:
        raise LimitExceededError(
            f"The skills have {len(pool.tasks):,} cases, and one experiment takes {MAX_CASES:,} "
            "at most. Name fewer skills, or pass --tasks."
        )
    return pool


def combine_sources(
    sources: Mapping[str, CaseSource], pool: TaskPool, skipped: Mapping[str, str]
) -> CaseSource:
    """Describe `sources`, whose tasks so far are in `pool`, as one source."""
    phrases = [
        phrase.format(f"{sum(counts):,}", format_count(len(counts), "skill"))
        for kind, phrase in _SOURCE_PHRASES.items()
        if (counts := [source.task_count for source in sources.values() if source.kind == kind])
    ]
    task_count = len(pool.tasks) + sum(s.task_count for s in sources.values() if not s.tasks)
    kinds = {source.kind for source in sources.values()}
    kind: SourceKind = "draft" if "draft" in kinds else "history" if "history" in kinds else "skill"
    return CaseSource(kind, "; ".join(phrases), task_count, pool.tasks, skipped=skipped)
