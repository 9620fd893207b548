"""Resolve a skill name for a caller, under the active release and the user's agent settings."""

from collections.abc import Iterable, Iterator
from itertools import islice

from skillcull.core.errors import ConflictError, NotFoundError
from skillcull.core.models.skill import Skill
from skillcull.core.releases.active_release import ActiveRelease
from skillcull.core.releases.release import Release
from skillcull.core.releases.rewrites import find_trial_rewrite, is_rewrite
from skillcull.core.releases.slate import is_offerable
from skillcull.plugin.agent_config.user_config import SkillAccess
from skillcull.plugin.common import responses
from skillcull.plugin.common.caller import ToolCaller
from skillcull.plugin.harnesses.enablement import EnablementFilter, find_shadowing_skill
from skillcull.plugin.server.initializer import BackgroundInitializer

_MAX_SUGGESTIONS = 5
_MAX_ALIAS_MATCHES = 50


class SkillUnavailableError(ConflictError):
    """The skill is retired, blocked, or disabled in the user's agent settings."""


class SkillResolver:
    def __init__(self, initializer: BackgroundInitializer, active_release: ActiveRelease) -> None:
        self._initializer = initializer
        self._active_release = active_release
        self._enablement = EnablementFilter(initializer.home, initializer.project)

    def resolve_skill(self, caller: ToolCaller, name: str) -> Skill:
        """Return the skill that `caller` reads as `name`.

        Raises:
            NotFoundError: `name` is unknown or ambiguous. The message suggests other skills.
            SkillUnavailableError: The skill must not be served.
        """
        library, harness = self._initializer.get_library(), caller.local_harness
        release = self._active_release.load_release()
        if skill := library.get(name):
            skill = find_shadowing_skill(skill, library, release, harness) or skill
        skill = skill or library.get(name, harness) or self._find_rewrite(caller, name, release)
        if skill is None:
            for status in release.statuses:
                if status.name == name and not status.is_available:
                    raise SkillUnavailableError(responses.format_unavailable_skill(status))
            raise NotFoundError(self._suggest_skills(caller, name, release))
        if not (status := release.get_skill_status(skill)).is_available:
            raise SkillUnavailableError(responses.format_unavailable_skill(status))
        # A rewrite has its parent's access, which `_find_rewrite` has checked.
        is_local = not caller.member and not is_rewrite(skill.version)
        if is_local and self._get_enablement().get_access(skill, harness) is SkillAccess.DISABLED:
            raise SkillUnavailableError(responses.format_disabled_error(skill))
        return skill

    def filter_enabled(self, caller: ToolCaller, skills: Iterable[Skill]) -> Iterator[Skill]:
        """Yield the `skills` that the agent settings of `caller` allow to be offered."""
        if caller.member:  # this machine's agent settings do not apply to a remote caller
            return iter(skills)
        release = self._active_release.load_release()
        library = self._initializer.get_library(allow_stale=True)
        return self._get_enablement().filter_skills(skills, library, release, caller.harness)

    def _get_enablement(self) -> EnablementFilter:
        self._enablement = self._enablement.refresh()
        return self._enablement

    def _find_rewrite(self, caller: ToolCaller, name: str, release: Release) -> Skill | None:
        library = self._initializer.get_library()
        for status in release.trials_by_parent.values():
            if status.name == name:
                names = {version: name for name, version in library.get_versions().items()}
                if parent_name := names.get(status.parent or ""):
                    parent = self.resolve_skill(caller, parent_name)  # raises if it is blocked
                    trial = find_trial_rewrite(release, library.store, parent)
                    return trial and trial[0]
        return None

    def _suggest_skills(self, caller: ToolCaller, name: str, release: Release) -> str:
        library = self._initializer.get_library()
        alias_matches = library.find_by_alias(name)
        similar = self.filter_enabled(caller, alias_matches or library.find_similar(name))
        offerable = (s for s in similar if is_offerable(s, release.get_skill_status(s)))
        # Suggesting a skill under test would be an offer that the ledger does not record.
        untested = (s for s in offerable if release.get_skill_status(s).p is None)
        limit = _MAX_ALIAS_MATCHES if alias_matches else _MAX_SUGGESTIONS
        suggestions = {skill.name: skill for skill in islice(untested, limit)}.values()
        if alias_matches:
            return responses.format_ambiguous_alias(name, suggestions)
        return responses.format_unknown_skill(name, suggestions)
