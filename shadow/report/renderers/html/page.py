"""Render the template, with its style sheet, script and data inlined."""

import base64
import hashlib
from collections import Counter
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from skillcull.core.operations.workspace import Workspace
from skillcull.core.utils.text import format_count, replace_unprintable, to_single_line
from skillcull.shadow.lifecycle.review import LibraryReview
from skillcull.shadow.report.model import ReportWithAlerts
from skillcull.shadow.report.renderers import formatters
from skillcull.shadow.report.renderers.html.data import PageDataBuilder
from skillcull.shadow.report.renderers.html.tags import count_tags
from skillcull.shadow.report.renderers.sections import list_sections
from skillcull.shadow.report.renderers.summary import build_summary

_ASSET_DIRECTORY = Path(__file__).parent
_SCRIPTS = (
    *("dom.js", "charts.js", "cost_chart.js", "details.js"),
    *("filter.js", "table.js", "navigation.js", "main.js"),
)


def render_html(workspace: Workspace, review: LibraryReview, report: ReportWithAlerts) -> str:
    environment = Environment(
        loader=FileSystemLoader(_ASSET_DIRECTORY),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "single_line": to_single_line,
        "printable": replace_unprintable,
        "format_count": format_count,
        "format_number": "{:,}".format,
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    style, script = _read_asset("page.css"), "\n".join(map(_read_asset, _SCRIPTS))
    builder = PageDataBuilder(workspace, review)
    return environment.get_template("page.html.jinja").render(
        report=report,
        formatters=formatters,
        summary=build_summary(report),
        sections=list_sections(report),
        skill_names={skill.name for skill in report.skills},
        tag_counts=count_tags(report.skills),
        failure_counts=sum((Counter(skill.failures) for skill in report.skills), Counter[str]()),
        skill_pairs=builder.skill_pairs,
        data=builder.build_data(report),
        style=style,
        script=script,
        content_security_policy=(
            f"default-src 'none'; style-src {_compute_csp_hash(style)}; "
            f"script-src {_compute_csp_hash(script)}; base-uri 'none'; form-action 'none'"
        ),
    )


def _read_asset(name: str) -> str:
    return (_ASSET_DIRECTORY / name).read_text("utf-8")


def _compute_csp_hash(source: str) -> str:
    """Return the Content-Security-Policy expression that allows exactly `source` inline."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
