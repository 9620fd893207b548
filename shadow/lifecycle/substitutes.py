"""Find the skills whose presence may explain another skill's `no-effect` verdict."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from skillcull.core.ledger.queries.canary_runs import load_shared_versions
from skillcull.shadow.lifecycle.transitions import AssessedSkill
from skillcull.shadow.statistics.assessment import SkillHistory
from skillcull.shadow.statistics.episode_log import EpisodeLog
from skillcull.shadow.statistics.lift import IntArray
from skillcull.shadow.statistics.verdict import NO_EFFECT_MARGIN

_MIN_READ_RATIO = 0.6
"""A substitute's read rate while a skill was withheld, relative to that skill's while offered.

It is above a half, since two skills that were tested at the same time were also both absent.
"""


def add_substitutes(
    db: Connection,
    skills: list[AssessedSkill],
    histories: Mapping[str, SkillHistory],
    log: EpisodeLog,
) -> list[AssessedSkill]:
    """Add the skills that both arms of a canary had, or that were read in place of the skill."""
    if not any(skill.assessment.verdict == "no-effect" for skill in skills):
        return skills
    # Any other skill stays in the library, or is no substitute since it hurts.
    uses = {
        skill.status.name: log.select_uses([*history.current, *history.earlier])
        for skill in skills
        if skill.assessment.verdict == "no-effect"
        or (not skill.status.is_available and skill.assessment.verdict != "hurts")
        for history in [histories[skill.status.name]]
    }

    def find_substitutes(skill: AssessedSkill) -> Collection[str]:
        name, lift = skill.status.name, skill.assessment.deciding_lift
        if skill.assessment.verdict != "no-effect" or not lift:
            return ()
        if lift.evidence == "canary":
            return get_skill_names(skills, load_shared_versions(db, skill.status.version))
        offered, withheld = (log.select_arm(histories[name].current, arm) for arm in (True, False))
        if (read_rate := _compute_share(offered, uses[name])) <= NO_EFFECT_MARGIN:
            return ()
        return [
            other
            for other, episodes in uses.items()
            if other != name and _compute_share(withheld, episodes) >= _MIN_READ_RATIO * read_rate
        ]

    return [
        replace(skill, substitutes=skill.substitutes.union(names))
        if (names := find_substitutes(skill))
        else skill
        for skill in skills
    ]


def get_skill_names(skills: list[AssessedSkill], versions: Collection[str]) -> frozenset[str]:
    """An edited or removed skill's version is returned as it is, and so counts as unavailable."""
    names = {skill.status.version: skill.status.name for skill in skills} if versions else {}
    return frozenset(names.get(version, version) for version in versions)


def _compute_share(episodes: IntArray, uses: IntArray) -> float:
    return float(np.isin(episodes, uses).mean()) if len(episodes) else 0.0
