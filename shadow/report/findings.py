"""Add the alerts to a report, and list what matches `--fail-on`."""

from collections.abc import Collection, Iterator

from skillcull.core.operations.workspace import Workspace
from skillcull.shadow.lifecycle.review import LibraryReview
from skillcull.shadow.report.analyses.alerts import find_alerts
from skillcull.shadow.report.model import ReportWithAlerts, ShadowReport


def add_alerts(
    workspace: Workspace, review: LibraryReview, report: ShadowReport
) -> ReportWithAlerts:
    alerts = find_alerts(workspace, review.log)
    return ReportWithAlerts.model_construct(**vars(report), alerts=alerts)


def list_findings(report: ReportWithAlerts, kinds: Collection[str]) -> Iterator[str]:
    """Yield a label for each match. Each of `kinds` is an action, `contract` or `alert`."""
    yield from (f"{p.action} {p.skill}" for p in report.proposals if p.action in kinds)
    for skill in report.skills if "contract" in kinds else ():
        is_failing = skill.contract and (skill.contract.broken or skill.contract.status == "fails")
        if is_failing and skill.state != "retired" and not skill.blocked:
            yield f"the contract of {skill.name}"
    yield from (alert.kind for alert in report.alerts if "alert" in kinds)
