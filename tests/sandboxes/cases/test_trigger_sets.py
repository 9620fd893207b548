import pytest

from skillcull.core.errors import InvalidInputError
from skillcull.sandboxes.cases.trigger_sets import find_trigger_queries, load_trigger_queries

POSITIVE = {"query": "a", "should_trigger": True}
NEGATIVE = {"query": "b", "should_trigger": False}


@pytest.mark.parametrize(
    ("name", "document"),
    [
        ("evals/trigger-eval.json", [POSITIVE, NEGATIVE, POSITIVE]),
        ("evals/eval_queries.json", {"queries": [POSITIVE, NEGATIVE]}),
        ("trigger_evals.json", {"should_trigger": ["a"], "should_not_trigger": [{"prompt": "b"}]}),
        ("evals/triggers.jsonl", '{"query":"a","trigger":"yes"}\n{"query":"b","trigger":0}\n'),
        ("evals/evals.json", [POSITIVE, {"prompt": "unlabelled"}, NEGATIVE]),
        (
            "evals/evals.json",
            [
                {"prompt": "a", "expected_skill": "data:tidy-csv"},
                {"prompt": "b", "expected_skill": None},
            ],
        ),
        (
            "evals/evals.json",
            [
                {"prompt": "a", "expected_skill": "tidy-csv"},
                {"prompt": "b", "expected_skill": "plot"},
            ],
        ),
    ],
)
def test_dialects_give_the_same_queries(skill_directory, write_files, name, document):
    write_files({f"tidy-csv/{name}": document})
    queries = find_trigger_queries(skill_directory)
    assert [(query.text, query.should_trigger) for query in queries] == [("a", True), ("b", False)]
    assert load_trigger_queries(skill_directory / name) == queries


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ([{"query": "a"}], "has no object with `query` and `should_trigger`"),
        ([POSITIVE, POSITIVE | {"should_trigger": False}], "both true and false"),
        ([POSITIVE | {"should_trigger": "maybe"}], "is maybe, not true or false"),
        ([POSITIVE, NEGATIVE | {"query": " "}], "query 2: it has no prompt"),
    ],
)
def test_invalid_trigger_set_is_rejected(tmp_path, write_files, document, message):
    write_files({"queries.json": document})
    with pytest.raises(InvalidInputError, match=message):
        load_trigger_queries(tmp_path / "queries.json")
