"""Combine a contract's current status with the statuses that were logged for it."""

from sqlalchemy import Connection

from skillcull.contracts.evaluator import ContractEvaluator
from skillcull.core.ledger.queries.contract_usage import (
    count_contract_offers,
    count_reads_while_held,
    load_contract_check,
)
from skillcull.core.ledger.queries.skill_usage import FAILURE_THRESHOLD
from skillcull.core.models.skill import Skill
from skillcull.shadow.report.model import ContractReport


class ContractReporter:
    def __init__(self, db: Connection, evaluator: ContractEvaluator) -> None:
        self._db = db
        self._evaluator = evaluator

    def build_report(self, skill: Skill) -> ContractReport | None:
        """Return None if `skill` has no contract."""
        db, check = self._db, self._evaluator.evaluate_skill(skill)
        if check is None:
            return None
        status, reason = check
        is_broken = self._evaluator.get_diagnostic(skill) is not None
        counts, last_offer_number = count_contract_offers(db, skill.name)
        # The agent's environment has facts that this process lacks, such as its variables.
        if status == "unknown" and last_offer_number is not None and not is_broken:
            last = load_contract_check(db, last_offer_number)
            if last.status != "unknown" and last.version == skill.version:
                status = last.status
                reason = f"when last offered to an agent, {last.exclusion_reason or 'it held'}"
        used_to_hold = status == "fails" and (
            "holds" in counts or count_reads_while_held(db, skill.name, skill.version) > 0
        )
        failed_count = count_reads_while_held(db, skill.name, skill.version, FAILURE_THRESHOLD)
        return ContractReport(
            status=status,
            reason=reason,
            broken=is_broken,
            used_to_hold=used_to_hold,
            exclusions=counts.get("fails", 0),
            failed_although_held=failed_count,
        )
