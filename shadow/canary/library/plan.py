"""The skills, tasks and arms of a library experiment."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from skillcull.core.errors import LimitExceededError
from skillcull.core.models.library_conclusion import EXPERIMENT_ID_PREFIX
from skillcull.core.models.skill import Skill
from skillcull.core.operations.workspace import Workspace
from skillcull.core.utils.hashing import compute_digest
from skillcull.core.utils.text import format_count
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.cases.case import CanaryTask
from skillcull.shadow.canary.plan import CanaryBudget, CanaryPlan
from skillcull.shadow.canary.subject import CanarySubject
from skillcull.shadow.canary.subjects.skills import (
    build_skill_subject,
    get_directory_name,
    read_installable_skills,
)
from skillcull.shadow.statistics.library.models import Relevance

MAX_SKILL_COUNT = 500
DEFAULT_MAX_RUNS = 200


@dataclass(frozen=True)
class LibrarySubject:
    subject: CanarySubject
    """All the skills against none."""
    members: Mapping[str, CanarySubject]
    """Each skill by name. Its `directory_name` is unique."""

    def build_arm(self, installed: Collection[str]) -> Arm:
        """Every arm has all the skills in `tested_skills`, which hides them from the judge."""
        treated, control = self.subject.treated, self.subject.control
        keys = (str(self.members[name].directory_name) for name in sorted(installed))
        return replace(control, skills={**control.skills, **{k: treated.skills[k] for k in keys}})


@dataclass(frozen=True)
class LibraryPlan:
    library: LibrarySubject
    comparison: CanaryPlan
    """The tasks, agent, judge and sandbox, with `library.subject`."""
    relevance: Relevance
    original_names: Mapping[str, str]
    """The name that a renamed task has in its own suite."""

    @cached_property
    def id(self) -> str:
        """Skills and tasks are not part of it, so a changed library adds to the same evidence."""
        plan = self.comparison
        parts = (plan.agent.key, plan.sandbox, plan.image, plan.subject.shared_versions, plan.salt)
        return EXPERIMENT_ID_PREFIX + compute_digest(*parts)

    @cached_property
    def tasks(self) -> dict[str, CanaryTask]:
        return {task.name: task for task in self.comparison.tasks}

    def compute_task_digest(self, task: CanaryTask) -> str:
        return compute_digest(task.digest, self.comparison.get_judge_key(task))


def build_library_subject(
    workspace: Workspace, skills: Sequence[Skill], shared_skills: Sequence[Skill] = ()
) -> LibrarySubject:
    """Raises `LimitExceededError` for more than `MAX_SKILL_COUNT` skills."""
    if len(skills) > MAX_SKILL_COUNT:
        raise LimitExceededError(
            f"One experiment takes {MAX_SKILL_COUNT} skills at most, not {len(skills):,}. "
            "Name the skills to test."
        )
    shared_files = read_installable_skills(workspace.library, shared_skills)
    members, tested_files = {}, {}
    for skill in skills:
        member, key = build_skill_subject(workspace, skill), get_directory_name(skill)
        files = member.treated.skills[key]
        if key in tested_files or key in shared_files:  # two skills declare one name
            key += f"-{skill.version[:6]}"
        members[skill.name], tested_files[key] = replace(member, directory_name=key), files
    paths = (path for member in members.values() for path in member.treated.hidden_paths)
    control = Arm(shared_files, tested_files, hidden_paths=tuple(dict.fromkeys(paths)))
    subject = CanarySubject(
        kind="library",
        name=format_count(len(skills), "skill"),
        version="",
        treated=replace(control, skills=shared_files | tested_files),
        control=control,
        treated_label="together",
        control_label="in random subsets",
        shared_versions=tuple(sorted(skill.version for skill in shared_skills)),
    )
    return LibrarySubject(subject, members)


def apply_default_budget(budget: CanaryBudget) -> CanaryBudget:
    has_limit = budget.rounds or budget.max_runs or budget.max_tokens
    is_limited = has_limit or budget.max_minutes is not None
    return budget if is_limited else replace(budget, max_runs=DEFAULT_MAX_RUNS)
