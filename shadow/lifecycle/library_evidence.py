"""Apply the conclusions of library experiments to the assessed skills."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from skillcull.core.models.library_conclusion import (
    EXPERIMENT_ID_PREFIX,
    LibraryConclusion,
    SkillConclusion,
)
from skillcull.shadow.lifecycle.substitutes import get_skill_names
from skillcull.shadow.lifecycle.transitions import AssessedSkill
from skillcull.shadow.statistics.assessment import SkillAssessment, SkillHistory
from skillcull.shadow.statistics.current_models import CurrentModels
from skillcull.shadow.statistics.episode_log import EpisodeLog, concatenate_indices


def apply_library_conclusions(
    skills: list[AssessedSkill],
    histories: Mapping[str, SkillHistory],
    log: EpisodeLog,
    models: CurrentModels,
    conclusions: Sequence[LibraryConclusion],
) -> list[AssessedSkill]:
    """Return `skills` with the verdicts and constraints of `conclusions`, given oldest first."""
    by_experiment = {(c.experiment_id, s.version): s for c in conclusions for s in c.skills}
    canaries = log.labels["canary"]
    is_experiment = np.array([str(n).startswith(EXPERIMENT_ID_PREFIX) for n in canaries.names])

    def update_skill(skill: AssessedSkill) -> AssessedSkill:
        if not (lift := skill.assessment.deciding_lift):
            return skill
        groups = (g for v in histories[skill.status.name].current for g in v.offer_groups)
        episodes = concatenate_indices(group.episodes for group in groups)
        excluded = [
            c for c, name in enumerate(models.names) if name in skill.assessment.other_models
        ]
        episodes = episodes[~log.is_live[episodes] & ~np.isin(models.codes[episodes], excluded)]
        codes = canaries.codes[np.sort(episodes)]
        if not is_experiment[codes].any():
            return skill
        code = codes[is_experiment[codes]][-1]
        key = (str(canaries.names[code]), skill.status.version or "")
        conclusion = by_experiment.get(key) or SkillConclusion(version=key[1])
        if lift.evidence != "canary":  # live evidence of harm needs no experiment's consent
            partners = [] if skill.assessment.verdict == "hurts" else conclusion.partners
            return replace(skill, substitutes=get_skill_names(skills, partners))
        if (codes == code).all():  # other canaries add evidence that the conclusion lacks
            skill = replace(skill, assessment=_adopt_verdict(skill.assessment, conclusion))
        is_idle = skill.assessment.verdict == "no-effect"
        substitutes = (conclusion.substitutes or []) if is_idle else []
        return replace(
            skill,
            substitutes=get_skill_names(skills, [*conclusion.partners, *substitutes]),
            needs_drop_confirmation=is_idle and conclusion.substitutes is None,
        )

    return [*map(update_skill, skills)] if is_experiment.any() else skills


def _adopt_verdict(assessment: SkillAssessment, conclusion: SkillConclusion) -> SkillAssessment:
    """The experiment's own analysis is corrected for all of its skills, so it takes precedence."""
    lift = assessment.lift
    if lift and conclusion.lift:
        bounds = zip(("estimate", "low", "high"), conclusion.lift, strict=True)
        lift = lift.model_copy(update=dict(bounds))
    verdict = conclusion.verdict if lift else "undecided"
    # A change of its lift within the experiment comes from the other skills that were installed.
    fields: dict[str, object] = {
        "verdict": verdict,
        "lift": lift,
        "recent_lift": None,
        "inseparable_from": [],
    }
    needed = assessment.needed if verdict == "undecided" else None
    return assessment.model_copy(update=fields | {"needed": needed})
