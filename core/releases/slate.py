"""Selects the skills that an agent is shown for a task."""

import logging
from collections.abc import Callable, Iterable
from typing import NamedTuple

from skillcull.core.models.enums import ContractStatus
from skillcull.core.models.skill import Skill
from skillcull.core.releases.release import Release, SkillStatus
from skillcull.core.releases.rewrites import find_trial_rewrite
from skillcull.core.releases.task_types import narrow_skill
from skillcull.core.search.text.mentions import is_requested_by_name
from skillcull.core.utils.hashing import compute_digest
from skillcull.core.utils.object_store import ObjectStore

logger = logging.getLogger(__name__)


class ContractCheck(NamedTuple):
    """The result of evaluating a skill's contract."""

    status: ContractStatus
    reason: str


class SlateCandidate(NamedTuple):
    skill: Skill
    offered: bool
    p: float | None = None
    """The probability of being offered, or None if the offer was not randomized."""
    check: ContractCheck | None = None

    def to_offer(self) -> dict[str, object]:
        """Return the fields of an episode's `Offer`."""
        status, reason = self.check or (None, None)
        return {
            "skill": self.skill.name,
            "offered": self.offered,
            "p": self.p,
            "version": self.skill.version,
            "contract": status,
            "excluded": reason if status == "fails" else None,
        }


def select_slate(
    ranked: Iterable[Skill],
    release: Release,
    store: ObjectStore,
    *,
    task: str,
    conversation: str,
    limit: int,
    check_contract: Callable[[Skill, str], ContractCheck | None] = lambda _skill, _task: None,
    is_listed_natively: Callable[[Skill], bool] = lambda _skill: False,
) -> list[SlateCandidate]:
    """Return up to `limit` offered skills, and the withheld or excluded ones ranked among them.

    Args:
        ranked: The candidates, best first.
        conversation: Seeds the random assignment of offers.
        check_contract: Takes a skill and `task`. A skill whose contract fails is excluded.
        is_listed_natively: Whether the harness lists a skill itself. It is then never withheld.
    """
    slate: list[SlateCandidate] = []
    for skill in ranked:
        status = release.get_skill_status(skill)
        if not is_offerable(skill, status):
            continue
        if status.excluded_task_types and not is_requested_by_name(skill.name, task):
            if not (narrowed := narrow_skill(skill, status.excluded_task_types)):
                continue
            skill = narrowed
        check = check_contract(skill, task)
        if _is_failing(check):
            slate.append(SlateCandidate(skill, False, None, check))
            continue
        p = release.get_offer_probability(status)
        trial = find_trial_rewrite(release, store, skill)
        if (p or trial) and (
            status.pinned or is_requested_by_name(skill.name, task) or is_listed_natively(skill)
        ):
            p = trial = None
        if trial and not _is_failing(rewrite_check := check_contract(trial[0], task)):
            rewrite, rewrite_p = trial[0], trial[1].p or 0.5
            offered = _draw_uniform(conversation, rewrite.name) < rewrite_p
            slate.append(SlateCandidate(rewrite, offered, rewrite_p, rewrite_check))
            if not offered:
                slate.append(SlateCandidate(skill, True, None, check))
        else:
            offered = p is None or _draw_uniform(conversation, skill.declared_name) < p
            slate.append(SlateCandidate(skill, offered, p, check))
        limit -= slate[-1].offered
        if not limit:
            break
    logger.debug("Slate: %s", [(item.skill.name, item.offered, item.p) for item in slate])
    return slate


def is_offerable(skill: Skill, status: SkillStatus) -> bool:
    return skill.model_invocable and status.is_available


def _is_failing(check: ContractCheck | None) -> bool:
    return check is not None and check.status == "fails"


def _draw_uniform(conversation: str, name: str) -> float:
    """Return a number in [0, 1) that is fixed for `conversation`, as reads stay in context."""
    return int(compute_digest(conversation, name, length=12), 16) / 2**48
