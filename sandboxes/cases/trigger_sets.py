"""Queries that should, or should not, make an agent read a skill."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from skillcull.core.errors import InvalidInputError
from skillcull.core.utils.text import to_single_line
from skillcull.sandboxes.cases.case import CaseOrigin, EvalCase, SetupScript
from skillcull.sandboxes.cases.discovery import EVALS_FILES, TRIGGER_FILE, list_plugin_loaders
from skillcull.sandboxes.cases.drafting import request_drafts, save_draft
from skillcull.sandboxes.cases.input_files import load_input_files, resolve_inside
from skillcull.sandboxes.cases.records import (
    get_expected_skill,
    get_origin,
    get_prompt,
    list_trigger_labels,
    read_records,
)
from skillcull.sandboxes.cases.skill_source import SkillSource
from skillcull.sandboxes.cases.suite import assign_digest, validate_prompt

DRAFTED_QUERY_COUNT = 20
QUERY_TIMEOUT_SECONDS = 120

_QUERY_REQUEST = f"""\
Write {DRAFTED_QUERY_COUNT} requests that a user might send to a coding agent, to test when the
agent selects the skill that is described below.

- Half are in the skill's scope. Vary their wording and length, and do not copy the description.
- Half are near misses: they share the skill's subject or keywords, but need something else.
- Each is specific and self-contained, and none mentions the skill.

Reply with only this JSON: [{{"query": "...", "should_trigger": true}}]"""


@dataclass(frozen=True)
class TriggerQuery:
    text: str
    should_trigger: bool
    origin: CaseOrigin = "author"
    expected_skill: str | None = None
    """The skill that the author expects the agent to read, which may be another one."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    setup: SetupScript | None = None

    def to_case(self) -> EvalCase:
        case = EvalCase(
            name="trigger-query",
            digest="",
            instruction=self.text,
            files=self.files,
            setup=self.setup,
            agent_timeout_seconds=QUERY_TIMEOUT_SECONDS,
        )
        return assign_digest(case)


class _DraftedQuery(BaseModel):
    query: str = Field(pattern=r"\S", validation_alias=AliasChoices("query", "prompt"))
    should_trigger: bool


def find_trigger_queries(skill_directory: Path) -> list[TriggerQuery]:
    """Return the skill's trigger sets or, without any, the labelled prompts of its cases."""
    skill = SkillSource.from_directory(skill_directory)
    candidates = sorted([*skill.directory.glob("evals/*"), *skill.directory.glob("*eval*")])
    trigger_files = [path for path in candidates if TRIGGER_FILE.fullmatch(path.name)]
    for paths in (trigger_files, [skill.directory / name for name in EVALS_FILES]):
        files = [p for p in paths if p.is_file() and resolve_inside(p, skill.directory)]
        queries = [query for path in files for query in _iter_file_queries(path, skill)]
        if queries:
            return _remove_duplicates(queries)
    return _remove_duplicates(_iter_plugin_queries(skill))


def load_trigger_queries(path: Path) -> list[TriggerQuery]:
    """Load a trigger set, an `evals.json`, or the directory of either.

    Raises:
        InvalidInputError: `path` is invalid, or has no labelled query.
    """
    if path.is_dir():
        queries = find_trigger_queries(path.parent if path.name == "evals" else path)
    else:
        queries = _remove_duplicates(_iter_file_queries(path, SkillSource.from_suite_file(path)))
    if not queries:
        raise InvalidInputError(f"{path} has no object with `query` and `should_trigger`.")
    return queries


def draft_trigger_queries(
    name: str, description: str, complete_text: Callable[[str], str], output_path: Path
) -> list[TriggerQuery]:
    """Save a drafted trigger set at `output_path`. If it exists, only load it."""
    if not output_path.exists():
        drafts = request_drafts(_QUERY_REQUEST, name, description, complete_text, _DraftedQuery)
        unique_drafts = {d.query.strip(): d for d in drafts[:DRAFTED_QUERY_COUNT]}.values()
        records = [draft.model_dump() | {"origin": "model-written"} for draft in unique_drafts]
        save_draft(records, output_path)
    return load_trigger_queries(output_path)


def _iter_file_queries(path: Path, skill: SkillSource) -> Iterator[TriggerQuery]:
    records = read_records(path)
    labels = list_trigger_labels(records, set(skill.names))
    for number, (record, label) in enumerate(zip(records, labels, strict=True), 1):
        try:
            if label is not None:
                prompt = get_prompt(record)
                validate_prompt(prompt)
                files = load_input_files(record, prompt, path, skill)
                origin, expected_skill = get_origin(record), get_expected_skill(record)
                yield TriggerQuery(prompt, label, origin, expected_skill, files)
            elif (value := record.get("should_trigger")) is not None:
                raise InvalidInputError(f"`should_trigger` is {value!s:.40}, not true or false")
        except (InvalidInputError, OSError) as error:
            if path.name != "evals.json":  # as in a canary, an unusable case is skipped
                raise InvalidInputError(f"{path}, query {number}: {error}.") from error


def _iter_plugin_queries(skill: SkillSource) -> Iterator[TriggerQuery]:
    for _, loaders in list_plugin_loaders(skill):
        for _, load_case in loaders:
            with suppress(InvalidInputError, ValidationError, OSError):
                case = load_case()
                validate_prompt(case.instruction)
                if case.should_trigger is not None:
                    yield TriggerQuery(
                        case.instruction, case.should_trigger, files=case.files, setup=case.setup
                    )


def _remove_duplicates(queries: Iterable[TriggerQuery]) -> list[TriggerQuery]:
    """A repeated query is not independent evidence, so it would narrow the interval."""
    unique: dict[str, TriggerQuery] = {}
    for query in queries:
        first = unique.setdefault(query.to_case().digest, query)
        if first.should_trigger != query.should_trigger:
            text = to_single_line(query.text)[:80]
            raise InvalidInputError(f"The query “{text}” has `should_trigger` both true and false.")
    return list(unique.values())
