"""Render a canary as JUnit XML: one test for its answer, and one for each case."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from skillcull.core.utils.text import to_single_line
from skillcull.shadow.canary.renderers.summary import CanarySummary

_NON_XML_CHARACTERS = re.compile("[\ufffe\uffff]")


class JunitTest(NamedTuple):
    name: str
    status: Literal["error", "failure", "skipped"] | None
    message: str
    lines: Sequence[str] = ()


def render_junit(summary: CanarySummary, has_failed: bool) -> bytes:
    """Only the answer can fail, as `has_failed` says: one case's difference may be chance."""
    result, subject = summary.result, summary.plan.subject
    tests = [
        JunitTest(
            "verdict",
            "error" if result.broken or result.paused else "failure" if has_failed else None,
            summary.format_headline(),
            [*summary.list_notes()],
        )
    ]
    for task, (_, treated, control, note) in zip(
        result.tasks, summary.list_case_rows()[1:], strict=True
    ):
        message = f"{subject.treated_label}: {treated}; {subject.control_label}: {control}; {note}"
        status: Literal["skipped"] | None = "skipped" if task.uninformative else None
        tests.append(JunitTest(f"case: {task.task}", status, message))
    keys = ("verdict", "case_verdict", "source", "case_origin")
    return render_test_suite(subject.name, {key: getattr(result, key) for key in keys}, tests)


def render_test_suite(
    name: str, properties: Mapping[str, str], tests: Iterable[JunitTest]
) -> bytes:
    root, name = ElementTree.Element("testsuites"), _to_xml_text(name)
    suite = ElementTree.SubElement(root, "testsuite", name=f"skillcull canary: {name}")
    parent = ElementTree.SubElement(suite, "properties")
    for key, value in properties.items():
        ElementTree.SubElement(parent, "property", name=key, value=value)
    for test in tests:
        case = ElementTree.SubElement(
            suite, "testcase", classname=name, name=_to_xml_text(test.name)
        )
        if test.status:
            ElementTree.SubElement(case, test.status, message=_to_xml_text(test.message))
        output = "\n".join(map(_to_xml_text, [test.message, *test.lines]))
        ElementTree.SubElement(case, "system-out").text = output
    counted_paths = {"tests": "testcase", "failures": "*/failure", "errors": "*/error"}
    for attribute, path in (counted_paths | {"skipped": "*/skipped"}).items():
        suite.set(attribute, str(len(suite.findall(path))))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _to_xml_text(text: str) -> str:
    return _NON_XML_CHARACTERS.sub("\ufffd", to_single_line(text))
