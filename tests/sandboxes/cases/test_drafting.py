import json

import pytest

from skillcull.core.errors import ConflictError, ExternalServiceError, InvalidInputError
from skillcull.sandboxes.cases.discovery import load_case_suite
from skillcull.sandboxes.cases.drafting import draft_cases
from skillcull.sandboxes.cases.trigger_sets import draft_trigger_queries, load_trigger_queries

CASE = {"prompt": "Sort a.csv", "assertions": ["Sorted"]}
REPLY = json.dumps({"evals": [CASE]})


def test_draft_keeps_valid_cases_and_its_label(tmp_path):
    (tmp_path / "private.txt").write_text("private")
    cases = [
        CASE | {"files": [{"path": "a.csv", "content": "2\n1"}], "origin": "author"},
        CASE | {"files": ["private.txt"]},
        CASE | {"files": [{"path": "../a.csv", "content": ""}]},
        {"prompt": "No assertions"},
    ]
    replies = iter(["I cannot.", f"Here [6] are:\n```json\n{json.dumps({'evals': cases})}\n```"])
    path = tmp_path / "evals/evals.json"
    [case] = draft_cases("tidy", "Tidies CSV.", lambda _: next(replies), path).cases
    assert (case.origin, case.files) == ("model-written", {"a.csv": b"2\n1"})
    assert load_case_suite(path).cases == [case]


def test_existing_file_is_loaded_without_a_model_call(tmp_path):
    path = tmp_path / "evals.json"
    path.write_text(REPLY)
    assert draft_cases("tidy", "Tidies CSV.", pytest.fail, path).cases[0].origin == "author"
    assert path.read_text() == REPLY


def test_file_created_during_drafting_is_not_replaced(tmp_path):
    path = tmp_path / "evals.json"

    def complete_text(_prompt):
        path.write_text("edited")
        return REPLY

    with pytest.raises(ConflictError):
        draft_cases("tidy", "Tidies CSV.", complete_text, path)
    assert path.read_text() == "edited"


@pytest.mark.parametrize(
    ("description", "error_type"), [(" ", InvalidInputError), ("Tidies.", ExternalServiceError)]
)
def test_failed_draft_saves_nothing(tmp_path, description, error_type):
    with pytest.raises(error_type):
        draft_cases("tidy", description, lambda _: REPLY[:30], tmp_path / "evals/evals.json")
    assert not (tmp_path / "evals").exists()


def test_drafted_queries_keep_their_label(tmp_path):
    prompts, path = [], tmp_path / "queries.json"
    records = [{"query": "a", "should_trigger": True}, {"query": "b", "should_trigger": False}]

    def complete_text(prompt):
        prompts.append(prompt)
        return json.dumps([*records, *records, {"query": "unlabelled"}])

    queries = draft_trigger_queries("tidy", "Tidies CSV.", complete_text, path)
    assert [(q.text, q.should_trigger, q.origin) for q in queries] == [
        ("a", True, "model-written"),
        ("b", False, "model-written"),
    ]
    assert load_trigger_queries(path) == queries
    assert prompts[0].endswith('{"name": "tidy", "description": "Tidies CSV."}')
