"""Render a canary as one HTML page, with the transcripts of both arms side by side."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from skillcull.core.redaction.redactor import redact
from skillcull.core.utils.text import replace_unprintable
from skillcull.shadow.canary.records import RecordedRun
from skillcull.shadow.canary.renderers.summary import CanarySummary, describe_case

MAX_TRANSCRIPT_BYTES = 40 * 2**20
"""For the whole page. Earlier rounds have priority."""


class DisplayedRun(NamedTuple):
    run: RecordedRun
    steps: list[Any] | None
    """The agent's ATIF steps. None if the file is missing or the page is full."""


def render_html(summary: CanarySummary) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"redact": redact, "format_arguments": _format_arguments}
    page = environment.get_template("page.html.jinja").render(
        summary=summary,
        subject=summary.plan.subject,
        rounds_by_task=_group_runs(summary),
        differences={task.task: describe_case(task) for task in summary.result.tasks},
    )
    return replace_unprintable(page)


def _group_runs(summary: CanarySummary) -> dict[str, dict[int, dict[bool, DisplayedRun]]]:
    """Return the latest run by task name, round and arm."""
    grouped: dict[str, dict[int, dict[bool, DisplayedRun]]] = defaultdict(dict)
    remaining_bytes = MAX_TRANSCRIPT_BYTES
    for run in sorted(summary.runs, key=lambda run: run.round):
        steps = None
        if run.trajectory_path and run.trajectory_path.is_file() and remaining_bytes > 0:
            content = run.trajectory_path.read_bytes()
            remaining_bytes -= len(content)
            steps = [step for step in json.loads(content)["steps"] if step["source"] == "agent"]
        grouped[run.task].setdefault(run.round, {})[run.treated] = DisplayedRun(run, steps)
    return grouped


def _format_arguments(arguments: dict[str, Any]) -> str:
    return "\n".join(
        f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for key, value in arguments.items()
    )
