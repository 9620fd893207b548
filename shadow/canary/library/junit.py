"""Render a library experiment as JUnit XML: one test for the library, and one for each skill."""

from collections.abc import Collection

from skillcull.shadow.canary.library.summary import LibrarySummary, get_answer_lift
from skillcull.shadow.canary.renderers.junit import JunitTest, render_test_suite
from skillcull.shadow.canary.renderers.summary import list_verdicts


def render_library_junit(summary: LibrarySummary, fail_on: Collection[str]) -> bytes:
    result = summary.result
    has_failed = list_verdicts(result.library).intersection(fail_on)
    tests = [
        JunitTest(
            "library",
            "error" if result.broken or result.paused else "failure" if has_failed else None,
            summary.format_headline(),
            [*summary.list_notes()],
        )
    ]
    for skill in result.skills:
        name, has_failed = f"skill: {skill.name}", list_verdicts(skill).intersection(fail_on)
        if skill.name in result.untested:
            tests.append(JunitTest(name, "skipped", "It has no task."))
            continue
        message = (
            f"On its cases: {skill.case_verdict}. On new tasks: {skill.verdict}. "
            f"Lift: {get_answer_lift(skill) or 'unknown'}."
        )
        tests.append(JunitTest(name, "failure" if has_failed else None, message))
    properties = {"source": result.source, "case_origin": result.case_origin}
    return render_test_suite("library", properties, tests)
