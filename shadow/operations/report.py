"""The `report` use case."""

import logging
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from skillcull.core.models.enums import PolicyName
from skillcull.core.models.native_listing import NativeListing
from skillcull.core.operations.workspace import Workspace
from skillcull.shadow.report.builder import build_review_and_report
from skillcull.shadow.report.findings import add_alerts, list_findings
from skillcull.shadow.report.model import ReportWithAlerts
from skillcull.shadow.usage.duplicates.clusters import invalidate_clusters
from skillcull.shadow.usage.scope import ReportScope

logger = logging.getLogger(__name__)

ReportFormat = Literal["markdown", "json", "html"]


class GeneratedReport(NamedTuple):
    report: ReportWithAlerts
    documents: dict[ReportFormat, str]
    findings: list[str]
    """A description of each item that matches `fail_on`."""


def generate_report(
    workspace: Workspace,
    formats: Collection[ReportFormat],
    fail_on: Collection[str] = (),
    policy: PolicyName | None = None,
    pre_retire: bool = False,
    *,
    scope: ReportScope | None = None,
    listings: Sequence[NativeListing] = (),
    unimported_count: int = 0,
) -> GeneratedReport:
    """Evaluate the library, and render the report in each of `formats`.

    Args:
        fail_on: The kinds of finding to list: a proposal's action, `contract` or `alert`.
        policy: Overrides the lifecycle policy in the settings.
        pre_retire: Also propose retiring low-fitness seed skills, as before training.
        scope: Filters the figures, but not the proposals.
        listings: Those of the user's agents. A team server has none.
        unimported_count: The number of the agents' transcripts that the ledger lacks.
    """
    invalidate_clusters(workspace.library)
    review, base_report = build_review_and_report(
        workspace,
        policy,
        pre_retire,
        scope=scope,
        listings=listings,
        unimported_count=unimported_count,
    )
    report = add_alerts(workspace, review, base_report)
    logger.debug("Report has %d skills and %d proposals", len(report.skills), len(report.proposals))
    documents: dict[ReportFormat, str] = {}
    # The renderers are imported on demand, because Jinja is slow to import.
    if "html" in formats:
        from skillcull.shadow.report.renderers.html.page import render_html

        documents["html"] = render_html(workspace, review, report)
    if "markdown" in formats:
        from skillcull.shadow.report.renderers.markdown import render_markdown

        documents["markdown"] = render_markdown(report)
    if "json" in formats:
        documents["json"] = report.to_json()
    return GeneratedReport(report, documents, list(list_findings(report, fail_on)))
