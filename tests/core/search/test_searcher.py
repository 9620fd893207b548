import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import testutils
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from mcp_clients import connect_client

from skillcull.core.config.home import Home
from skillcull.core.library.index import loader
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.search.retrieval.query import SearchQuery

MODEL_CACHE_DIRECTORY = os.environ.get("HF_HOME") or str(Path.home() / ".cache/huggingface")


def search_names(library, task, **options):
    return [skill.name for skill in library.refresh().search(task, **options)]


def test_a_matching_bigram_ranks_higher(library, skills):
    testutils.write_skill(skills, "a", body="Feature work, then flag reviews.")
    testutils.write_skill(skills, "b", body="Work reviews, then feature flag.")
    assert search_names(library, "add a feature flag") == ["b", "a"]


def test_when_to_use_is_searched(library, skills):
    testutils.write_skill(skills, "a", header="when_to_use: The invoice totals are off.\n")
    testutils.write_skill(skills, "b", body="An invoice has totals.")
    assert search_names(library, "invoice totals") == ["a", "b"]


def test_negative_passages_of_a_skill_are_not_indexed(library, skills):
    testutils.write_skill(skills, "a", "Writes SQL. Do not use for .NET or spreadsheets.")
    testutils.write_skill(
        skills, "b", body="## When not to use\n\nSpreadsheets.\n\n## Steps\n\nCharts."
    )
    assert (search_names(library, "spreadsheets"), search_names(library, "charts")) == ([], ["b"])


def test_negated_phrases_of_a_task_are_ignored(library, skills):
    testutils.write_skill(skills, "webpack", "Bundle an app.")
    testutils.write_skill(skills, "vite", "Bundle an app.")
    assert search_names(library, "Bundle it with something rather than webpack")[0] == "vite"
    assert search_names(library, "Tidy up, but don't use webpack") == []


def test_the_request_after_a_pasted_log_is_found(library, skills):
    testutils.write_skill(skills, "pods", "Debug Kubernetes.")
    log = "".join(f"line{number} ok\n" for number in range(10_000))
    assert search_names(library, f"{log}Why does Kubernetes do this?") == ["pods"]


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("thanks, continue", []),
        ("Looks good, keep going with the next step", []),
        ("My report for the quarterly tax audit is late, and the accountant left the firm", []),
        ("pdf", ["pdf"]),
        ("thanks! now merge those PDFs", ["pdf"]),
    ],
)
def test_relevant_only_filters_incidental_matches(library, skills, prompt, expected):
    body = "Looks good? Thanks, continue to the next step. " + "Pages and forms. " * 300
    testutils.write_skill(skills, "pdf", "Merge and split PDFs.", body=f"{body} Report it.")
    assert search_names(library, prompt, relevant_only=True) == expected


def test_an_edit_reloads_only_the_edited_skill(library, skills, monkeypatch):
    for name in "abc":
        testutils.write_skill(skills, name, body="Old words.")
    before = library.refresh().get_ids()
    loaded_paths, load_skill = [], loader.load_skill
    monkeypatch.setattr(
        loader,
        "load_skill",
        lambda scanned, store: loaded_paths.append(scanned.path) or load_skill(scanned, store),
    )
    edited = testutils.write_skill(skills, "a", body="Zebra.")
    assert (search_names(library, "zebra"), search_names(library, "old")) == (["a"], ["b", "c"])
    assert loaded_paths == [str(edited)]
    assert before.items() - library.get_ids().items() == {("a", before["a"])}


WORDS = st.lists(st.sampled_from(["red", "green", "blue", "cat", "dog"]), max_size=6).map(" ".join)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(
    st.lists(st.tuples(st.sampled_from("wxyz"), st.sampled_from("pq"), WORDS), max_size=6), WORDS
)
def test_an_updated_index_scores_like_a_new_one(tmp_path_factory, edits, task):
    directory = tmp_path_factory.mktemp("edits")

    def compute_logits(library):
        scores = library.refresh().run_with_searcher(
            lambda searcher: searcher.compute_scores(SearchQuery.from_task(task))
        )
        return {name: scores.logits[skill_id] for name, skill_id in library.get_ids().items()}

    with SkillLibrary(Home(directory / ".git"), directory, [directory]) as library:
        for directory_name, name, words in edits:
            testutils.write_skill(directory, name, body=words, directory_name=directory_name)
            if not words:
                (directory / directory_name / "SKILL.md").unlink()
            library.refresh()
        with SkillLibrary(Home(directory / ".hg"), directory, [directory]) as rebuilt:
            assert compute_logits(library) == pytest.approx(compute_logits(rebuilt))


def test_indexing_succeeds_without_the_sentence_model(cli, skills):
    testutils.write_skill(skills, "mail")
    result = cli("index")
    assert ("words alone" in result.err, result.out) == (True, "Indexed 1 skill.\n")


@pytest.mark.anyio
async def test_the_server_embeds_skills_in_the_background(skills, user_home, monkeypatch):
    testutils.write_skill(skills, "pods", "Diagnose Kubernetes containers that crash.")
    testutils.write_skill(skills, "menus", "Write recipes for dinner.")
    monkeypatch.setenv("HF_HOME", MODEL_CACHE_DIRECTORY)
    monkeypatch.delenv("HF_HUB_OFFLINE")
    monkeypatch.delenv("HF_HUB_CACHE")
    command = [sys.executable, "-m", "skillcull.cli", "index"]
    if "words alone" in subprocess.run(command, capture_output=True, text=True).stderr:
        pytest.skip("The sentence model cannot be downloaded here.")
    async with connect_client(stdio=True) as agent:
        assert await agent.find_skills("crash") == ["pods"]
        await agent.wait_until_found("cooking a meal tonight", ["menus"])
        testutils.write_skill(skills, "trips", "Book flights and hotels.")
        await agent.wait_until_found("airline tickets", ["trips"])
    assert not list(user_home.rglob("*")), "The runtime's telemetry left a device id."


@pytest.mark.anyio
async def test_the_tool_listing_is_under_1500_characters():
    async with connect_client() as agent:
        tools = (await agent.client.list_tools()).tools
        listing = [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools]
        assert len(json.dumps(listing) + agent.client.instructions) < 1500
