"""Find the native skills that the active release requires a harness to hide."""

import os
from collections.abc import Iterator
from pathlib import Path

from skillcull.core.models.hide_obstacle import HideObstacle
from skillcull.core.models.skill import Skill
from skillcull.core.operations.workspace import Workspace
from skillcull.core.releases.active_release import ActiveRelease
from skillcull.core.releases.release import Release, SkillStatus
from skillcull.plugin.agent_config.receipts import HiddenSkill
from skillcull.plugin.harnesses.enablement import EnablementFilter, find_shadowing_skill
from skillcull.plugin.harnesses.hide_support import HideSupport
from skillcull.plugin.harnesses.registry import HARNESS_TITLES, load_settings_adapter
from skillcull.plugin.harnesses.visibility import NativeVisibility
from skillcull.plugin.install.other_projects import OtherProjects


def list_hidden_skills(
    workspace: Workspace, harness: str, previous: list[HiddenSkill], support: HideSupport
) -> list[HiddenSkill]:
    """Return one entry per hide switch to set. `previous` is from the harness's receipt."""
    release = ActiveRelease(workspace.home).load_release()
    get_switch = load_settings_adapter(harness).get_hide_switch
    restricted = list(_find_restricted_skills(workspace, release))
    other_projects = OtherProjects(workspace)

    def should_hide(status: SkillStatus) -> bool:
        return _is_restricted(status, release) and support.allows_switch(
            must_stay_reachable=status.is_available, needs_hook=_needs_hook(status, release)
        )

    def would_hide_another(skill: Skill, status: SkillStatus) -> bool:
        """Switches match by name. Only the prompt hook can compensate for a wrong match."""
        if not support.is_connected and _find_name_conflict(
            other_projects, skill, harness, release
        ):
            return True
        is_only_unlisted = status.is_available and not _needs_hook(status, release)
        return (is_only_unlisted or not support.is_connected) and bool(
            find_shadowing_skill(skill, workspace.library, release, harness)
        )

    hidden = [
        HiddenSkill(
            skill.origin,
            skill.version,
            skill.name,
            *get_switch(skill, location),
            user_may_invoke=status.is_available,
        )
        for skill, status in restricted
        if should_hide(status) and not would_hide_another(skill, status)
        for location in skill.get_locations(harness)
    ]
    # Other projects' skills are not in this library. They stay hidden while still restricted.
    origins = {skill.origin for skill, _ in restricted}
    for entry in previous:
        status = release.resolve_status(SkillStatus(entry.name, entry.origin, entry.version))
        if entry.origin not in origins and should_hide(status):
            hidden.append(entry._replace(user_may_invoke=status.is_available))
    # If two skills share a key, the stricter setting takes precedence.
    hidden.sort(key=lambda entry: not entry.user_may_invoke)
    return sorted({entry.key: entry for entry in hidden}.values())


def find_listed_skills(
    workspace: Workspace, harnesses: list[str]
) -> Iterator[tuple[str, HideObstacle]]:
    """Yield the name and obstacle of each skill that the release hides but a harness lists."""
    home, library = workspace.home, workspace.library
    release = ActiveRelease(home).load_release()
    restricted = list(_find_restricted_skills(workspace, release))
    statuses = {skill.name: status for skill, status in restricted}
    enablement, other_projects = EnablementFilter(home, library.project), OtherProjects(workspace)
    for harness in harnesses if restricted else ():
        visibility, support = NativeVisibility(home, harness), HideSupport(home, harness)
        listed = (skill for skill, _ in restricted if visibility.is_listed_natively(skill))
        for skill in enablement.filter_skills(listed, library, release, harness):
            status = statuses[skill.name]
            needs_hook = _needs_hook(status, release)
            obstacle = support.find_obstacle(
                skill, must_stay_reachable=status.is_available, needs_hook=needs_hook
            )
            if not obstacle:
                cause = "its settings were not updated"
                if conflict := _find_name_conflict(other_projects, skill, harness, release):
                    cause = (
                        f"run `skillcull install {harness}`, since its switch also hides {conflict}"
                    )
                obstacle = HideObstacle(HARNESS_TITLES[harness], cause)
            note = ". Its offers there do not count as randomised" if needs_hook else ""
            yield skill.name, obstacle._replace(cause=obstacle.cause + note)


def _find_name_conflict(
    other_projects: OtherProjects, skill: Skill, harness: str, release: Release
) -> Path | None:
    """Return the directory of another project's unrestricted skill that has the same switch."""
    get_switch = load_settings_adapter(harness).get_hide_switch
    for location in skill.get_locations(harness):
        name = get_switch(skill, location).key
        for directory in other_projects.find_name_conflicts(skill, harness, name):
            status = release.resolve_status(SkillStatus(name, os.path.realpath(directory)))
            if not _is_restricted(status, release):
                return directory
    return None


def _find_restricted_skills(
    workspace: Workspace, release: Release
) -> Iterator[tuple[Skill, SkillStatus]]:
    if release.trials_by_parent or any(_is_restricted(s, release) for s in release.statuses):
        for skill in workspace.library.list_skills():
            if _is_restricted(status := release.get_skill_status(skill), release):
                yield skill, status


def _is_restricted(status: SkillStatus, release: Release) -> bool:
    return not status.is_available or status.unlisted or _needs_hook(status, release)


def _needs_hook(status: SkillStatus, release: Release) -> bool:
    """Whether the prompt hook offers the skill: it is under test, or excluded from a task type."""
    is_tested = status.p is not None or status.version in release.trials_by_parent
    is_offered = status.is_available and not status.unlisted
    return is_offered and (is_tested or bool(status.excluded_task_types))
