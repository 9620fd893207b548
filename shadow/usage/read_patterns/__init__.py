"""Find the skills that are read for prompts that do not fit them, or not read for those that do."""

from collections.abc import Iterable

from sqlalchemy import Connection

from skillcull.core.ledger.releases.publication import load_current_release
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.models.skill import Skill
from skillcull.core.releases.rewrites import is_rewrite
from skillcull.core.releases.slate import is_offerable
from skillcull.shadow.usage.read_patterns.history import ReadHistory
from skillcull.shadow.usage.read_patterns.missed_reads import find_missed_skills
from skillcull.shadow.usage.read_patterns.model import ReadProblem
from skillcull.shadow.usage.read_patterns.over_reads import find_over_read_skills
from skillcull.shadow.usage.scope import UNFILTERED, ReportScope
from skillcull.shadow.usage.skill_usage import LibraryUsage

__all__ = ["ReadProblem", "find_read_problems"]


def find_read_problems(
    db: Connection,
    library: SkillLibrary,
    skills: Iterable[Skill],
    usage: LibraryUsage,
    scope: ReportScope = UNFILTERED,
) -> list[ReadProblem]:
    """Return the over-read `skills` by tokens saved, then the missed ones by number of misses.

    Only the skills that an agent can choose from its listing are examined.
    """
    release = load_current_release(db)
    listed = [
        skill
        for skill in skills
        if skill.name in usage.skills
        and not is_rewrite(skill.version)
        and is_offerable(skill, status := release.get_skill_status(skill))
        and not status.unlisted
    ]
    history = ReadHistory(db, library, scope)
    over_read = find_over_read_skills(history, listed, usage)
    over_read_names = {problem.skill for problem in over_read}
    return over_read + find_missed_skills(history, listed, usage, over_read_names)
