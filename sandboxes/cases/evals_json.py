"""Load `evals.json`, the format of skill-creator, and its dialects."""

from functools import partial
from pathlib import Path

from skillcull.sandboxes.cases.assertions import get_reference_answer, parse_checks
from skillcull.sandboxes.cases.case import EvalCase
from skillcull.sandboxes.cases.input_files import load_input_files
from skillcull.sandboxes.cases.records import (
    Record,
    get_first,
    get_origin,
    get_prompt,
    list_trigger_labels,
    read_records,
)
from skillcull.sandboxes.cases.skill_source import SkillSource
from skillcull.sandboxes.cases.suite import CaseSuite, build_suite


def load_evals_json(path: Path) -> CaseSuite:
    """Raises `InvalidInputError` if the whole file is invalid. An invalid case is skipped."""
    records, skill = read_records(path), SkillSource.from_suite_file(path)
    labels = list_trigger_labels(records, set(skill.names))
    loaders = (
        (_get_name(record, index), partial(_parse_case, record, labels[index], path, skill))
        for index, record in enumerate(records)
    )
    return build_suite(path, loaders)


def _get_name(record: Record, index: int) -> str:
    name = get_first(record, ("name", "eval_name", "id", "eval_id", "title"))
    name = str(name if isinstance(name, str | int) else index + 1)
    return f"eval-{name}" if name.isdecimal() else name


def _parse_case(
    record: Record, should_trigger: bool | None, path: Path, skill: SkillSource
) -> EvalCase:
    prompt = get_prompt(record)
    return EvalCase(
        name="",
        digest="",
        instruction=prompt,
        checks=parse_checks(record, prompt, skill),
        files=load_input_files(record, prompt, path, skill),
        reference_answer=get_reference_answer(record),
        should_trigger=should_trigger,
        origin=get_origin(record),
    )
