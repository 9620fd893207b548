"""Builds the groups of duplicate skills that the report shows and the planner proposes on."""

from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from pathlib import Path

from skillcull.core.config.harness_paths import list_project_directories
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.models.skill import Skill
from skillcull.shadow.statistics.assessment import SkillAssessment
from skillcull.shadow.usage.duplicates.clusters import load_clusters
from skillcull.shadow.usage.duplicates.differences import describe_difference, measure_coverage
from skillcull.shadow.usage.duplicates.features import compute_pair_features
from skillcull.shadow.usage.duplicates.keeper import GroupMember, is_removable, select_keeper
from skillcull.shadow.usage.duplicates.model import DuplicateGroup
from skillcull.shadow.usage.duplicates.profile import build_profile
from skillcull.shadow.usage.duplicates.rules import is_close_duplicate
from skillcull.shadow.usage.skill_usage import LibraryUsage, SkillUsage, compute_tokens_saved


def find_duplicate_groups(
    library: SkillLibrary,
    skills: Sequence[Skill],
    usage: LibraryUsage,
    assessments: Mapping[str, SkillAssessment],
    pinned: Collection[str] = (),
) -> list[DuplicateGroup]:
    """Return the groups among `skills`, largest `tokens_saved` first.

    Args:
        skills: Those of `library` that are not retired, blocked or unlisted.
        assessments: By name.
        pinned: The names of the pinned skills.
    """
    skills_by_name = {skill.name: skill for skill in skills}
    project_directories = set(list_project_directories(library.project)) - {Path.home()}
    groups = []
    for cluster in load_clusters(library):
        present = [skills_by_name[name] for name in cluster.names if name in skills_by_name]
        if len(present) < 2:
            continue
        profiles = {s.name: build_profile(s, library.read_skill_text(s)) for s in present}
        others = {name: [p for key, p in profiles.items() if key != name] for name in profiles}
        members = {
            skill.name: GroupMember(
                skill,
                usage.skills.get(skill.name, SkillUsage()),
                assessments[skill.name].verdict if skill.name in assessments else "undecided",
                skill.name in pinned,
                _is_project_skill(skill, project_directories),
                measure_coverage(profiles[skill.name], others[skill.name]),
            )
            for skill in present
        }
        if _is_one_per_agent(list(members.values())):
            continue
        keeper, reason = select_keeper(list(members.values()))
        names = sorted(members, key=lambda name: name != keeper.skill.name)
        pairs = {name: compute_pair_features(profiles[names[0]], profiles[name]) for name in names}
        removable = [
            name
            for name in names
            if is_removable(members[name], keeper, is_close_duplicate(pairs[name]))
        ]
        differences = {
            name: describe_difference(profiles[name], others[name], members[name].usage.read_tokens)
            for name in names
        }
        groups.append(
            DuplicateGroup(
                skills=names,
                keep=keeper.skill.name,
                keep_reason=reason,
                differences=differences,
                removable=removable,
                similarity=cluster.similarity,
                tokens_saved=compute_tokens_saved(usage, removable),
            )
        )
    return sorted(groups, key=lambda group: (-group.tokens_saved, group.keep))


def _is_project_skill(skill: Skill, project_directories: Collection[Path]) -> bool:
    """Return whether every location is in a directory such as `PROJECT/.claude/skills`."""
    return bool(skill.locations) and all(
        any(
            parent.name.startswith(".") and parent.parent in project_directories
            for parent in Path(location.path).parents
        )
        for location in skill.locations
    )


def _is_one_per_agent(members: Sequence[GroupMember]) -> bool:
    """A copy for each agent, or a shadowed copy, is no duplicate to any agent."""
    return any(member.agents for member in members) and not any(
        first.agents & second.agents for first, second in combinations(members, 2)
    )
