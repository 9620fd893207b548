"""The nodes of the forge graph. Each takes the state, and returns the keys that it updates."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from langgraph.types import interrupt

from skillcull.core.config.settings import load_settings
from skillcull.core.errors import InvalidInputError
from skillcull.core.ledger.releases.objects import share_objects
from skillcull.core.ledger.releases.rewrite_attempts import (
    RewriteAttempt,
    decline_attempt,
    load_attempts,
    record_attempt,
)
from skillcull.core.llm.client import IncompleteReplyError
from skillcull.core.models.skill import Skill
from skillcull.core.operations.workspace import Workspace
from skillcull.core.redaction.redactor import redact
from skillcull.core.releases.rewrites import list_rewrite_objects
from skillcull.sandboxes.cases.case import CanaryTask
from skillcull.shadow.forge.evaluation import CanaryCallback, evaluate_reply, read_skill_texts
from skillcull.shadow.forge.repair_requests import (
    RepairRequest,
    add_failure_examples,
    find_repair_reason,
)
from skillcull.shadow.forge.teacher import TEACHER_INSTRUCTIONS, Teacher, build_teacher_prompt
from skillcull.shadow.lifecycle.apply import apply_proposals
from skillcull.shadow.lifecycle.proposals import list_proposals
from skillcull.shadow.report.builder import build_report
from skillcull.shadow.report.model import SkillReport

logger = logging.getLogger(__name__)

_MAX_ATTEMPTS_PER_VERSION = 3
_LOWEST_PRIORITY = 9


class ForgeState(TypedDict, total=False):
    """Stored in the checkpoint: the keys are fixed, and the values must be plain JSON."""

    cycle: str
    named: list[str]
    """The skill names given on the command line."""
    skills: list[dict[str, Any]]
    """The candidates, as serialised `SkillReport`s."""
    lessons: list[dict[str, Any]]
    """Serialised `RepairRequest`s."""
    replies: list[str]
    """The teacher's reply to each request so far."""
    judged: int
    """The number of replies that have been through the gates."""
    waiting: list[str]
    """The ids of the proposals that await review."""


@dataclass
class ForgeSteps:
    workspace: Workspace
    teacher: Teacher | None = None
    get_tasks: Callable[[str], Sequence[CanaryTask]] = field(default=lambda _: ())
    """Returns the valid canary tasks of a skill, by its name."""
    run_canary: CanaryCallback | None = None
    print_message: Callable[[str], None] = field(default=lambda _: None)

    def gather_candidates(self, state: ForgeState) -> ForgeState:
        report = build_report(self.workspace)
        names = [self.workspace.get_skill(name).name for name in state["named"]]
        skills = [s for s in report.skills if (s.name in names if names else find_repair_reason(s))]
        return {"named": names, "skills": [skill.model_dump(mode="json") for skill in skills]}

    def choose_skills(self, state: ForgeState) -> ForgeState:
        with self.workspace.ledger.begin_read() as db:
            attempt_counts = Counter(attempt.parent for attempt in load_attempts(db))
        report, requests = build_report(self.workspace), []
        rewritten = {p.transition.child.parent for p in report.proposals if p.transition.child}
        rewritten |= {skill.parent for skill in report.skills}
        for skill in sorted(map(SkillReport.model_validate, state["skills"]), key=_get_priority):
            version, reason = skill.version or "", find_repair_reason(skill)
            may_retry = state["named"] or attempt_counts[version] < _MAX_ATTEMPTS_PER_VERSION
            is_seed = skill.installed and not skill.parent
            if skill.state == "retired" or skill.blocked or skill.pinned:
                self.print_message(f"Skipped {skill.name}: it is retired, blocked or pinned.")
            elif is_seed and skill.version not in rewritten and may_retry:
                message = reason.message if reason else "Its owner asked for a repair."
                requests.append(RepairRequest(skill=skill.name, version=version, reason=message))
        limit = load_settings(self.workspace.home).lifecycle.rewrites_per_cycle
        logger.debug("%d skills need a repair; the limit is %d", len(requests), limit)
        return {"skills": [], "lessons": [request.model_dump() for request in requests[:limit]]}

    def classify_failures(self, state: ForgeState) -> ForgeState:
        requests = []
        for request in map(RepairRequest.model_validate, state["lessons"]):
            tasks = self.get_tasks(request.skill)
            with self.workspace.ledger.begin_read() as db:
                requests.append(add_failure_examples(db, request, tasks))
        for request in requests:
            counts = ", ".join(f"{n} {kind}" for kind, n in request.failure_counts.items())
            failures = f"Failures: {counts or 'none on record'}."
            self.print_message(f"{request.skill}: {request.reason} {failures}")
        return {"lessons": [each.model_dump() for each in requests], "replies": [], "judged": 0}

    def choose_next_node(self, state: ForgeState) -> str:
        can_rewrite = self.teacher and self.run_canary
        return "rewrite" if can_rewrite and state["judged"] < len(state["lessons"]) else "propose"

    def request_rewrite(self, state: ForgeState) -> ForgeState:
        if not self.teacher:
            raise InvalidInputError("An unfinished cycle needs its --teacher; or pass --restart.")
        request, parent = self._get_current_request(state)
        self.print_message(f"Asking {self.teacher.name} to repair {request.skill}.")
        reply = ""
        if parent:
            texts = read_skill_texts(self.workspace.library, parent)
            prompt = build_teacher_prompt(request, *texts)
            try:
                reply = self.teacher.request_completion(TEACHER_INSTRUCTIONS, prompt)
            except IncompleteReplyError as error:  # the schema gate rejects the empty reply
                self.print_message(str(error))
        return {"replies": [*state["replies"], reply]}

    def run_gates(self, state: ForgeState) -> ForgeState:
        if not self.teacher or not self.run_canary:
            raise InvalidInputError("An unfinished cycle needs its --teacher; or pass --restart.")
        request, parent = self._get_current_request(state)
        if parent:
            tasks = [t for t in self.get_tasks(request.skill) if t.name in request.held_out_tasks]
            child, failure, evidence = evaluate_reply(
                self.workspace, parent, state["replies"][-1], tasks, self.run_canary
            )
            attempt = RewriteAttempt(
                id=f"{state['cycle']}-{state['judged']}",
                skill=request.skill,
                parent=request.version,
                teacher=self.teacher.name,
                status="rejected" if failure else "passed",
                reason=redact(str(failure or evidence)),
                child=child,
                gate=failure.gate if failure else None,
            )
            with self.workspace.ledger.begin_write() as db:
                record_attempt(db, attempt)
                if child and not failure:
                    store = self.workspace.library.store
                    share_objects(db, store, list_rewrite_objects(store, child))
            outcome = f"was rejected at {failure}" if failure else "passed the gates"
            self.print_message(f"The rewrite of {request.skill} {outcome}.")
        return {"judged": state["judged"] + 1}

    def propose_rewrites(self, state: ForgeState) -> ForgeState:
        return {"waiting": [p.id for p in list_proposals(self.workspace) if p.transition.child]}

    def review_proposals(self, state: ForgeState) -> ForgeState:
        """Interrupt the graph until the user approves or declines the pending rewrites."""
        pending = [p for p in list_proposals(self.workspace) if p.id in state["waiting"]]
        approvals = interrupt([proposal.model_dump() for proposal in pending]) if pending else {}
        declined = [p.transition.child for p in pending if approvals.get(p.id) is False]
        with self.workspace.ledger.begin_write() as db:
            for attempt in load_attempts(db):
                if attempt.child in declined and attempt.status == "passed":
                    decline_attempt(db, attempt.id)
        if approved := [proposal for proposal in pending if approvals.get(proposal.id)]:
            release, _ = apply_proposals(self.workspace, approved)
            self.print_message(f"Published release {release.number}: the rewrites are on trial.")
        return {"waiting": []}

    def _get_current_request(self, state: ForgeState) -> tuple[RepairRequest, Skill | None]:
        """The skill is None if it was edited or removed while the cycle was interrupted."""
        request = RepairRequest.model_validate(state["lessons"][state["judged"]])
        skill = self.workspace.library.get(request.skill)
        return request, skill if skill and skill.version == request.version else None


def _get_priority(skill: SkillReport) -> float:
    """Return a sort key: the reason's priority, with ties broken by fitness."""
    reason = find_repair_reason(skill)
    return (reason.priority if reason else _LOWEST_PRIORITY) + skill.fitness / 2
