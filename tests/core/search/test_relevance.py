"""Which skills the prompt hook offers."""

import json
import random
import subprocess
import sys

import numpy as np
import pytest
import testutils

from skillcull.core.search.ranker.training import RankerExample, TemplateSimilarity, train_ranker
from skillcull.core.search.relevance import classifier
from skillcull.core.search.retrieval.query import SearchQuery
from skillcull.core.search.text.mentions import is_requested_by_name, list_possible_names

DESCRIPTIONS = {
    "pdf": "Merge and split PDFs.",
    "deploy": "Deploy the app to staging or production.",
    "changelog": "Update the changelog for a release.",
    "helm-charts": "Write Helm charts for Kubernetes services.",
    "csv": "Clean CSV files.",
}
BODY = (
    "Open the file and read each line. Rename a variable or function if its name is unclear. "
    "Remove unused imports, fix any error, and add a comment. Report the time that it took."
)


def create_skills(skills_directory, names=DESCRIPTIONS):
    for name in names:
        testutils.write_skill(skills_directory, name, DESCRIPTIONS[name], BODY)


def get_offers(library, prompt, ranker=None):
    return [skill.name for skill in library.refresh().search(prompt, ranker, relevant_only=True)]


@pytest.mark.parametrize("skill_count", [1, 5])
@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("split report.pdf into one file per page", "pdf"),
        ("can you deploy the latest build to staging and tell me when it is up", "deploy"),
        ("add the new export option to the changelog", "changelog"),
        ("package the billing service as a Helm chart", "helm-charts"),
        ("clean up customers.csv, it has duplicate rows and bad dates", "csv"),
    ],
)
def test_only_the_relevant_skill_is_offered(library, skills, skill_count, prompt, expected):
    create_skills(skills, [expected] if skill_count == 1 else DESCRIPTIONS)
    assert get_offers(library, prompt) == [expected]


@pytest.mark.parametrize(
    "prompt",
    [
        "rename that function to load_rows",
        "remove the last line of this file",
        "why does this line raise an error?",
        "what time does the sun set in Oslo?",
        "Write a Kafka consumer that reads each order, and reports an error for a duplicate",
    ],
)
def test_incidental_matches_are_searchable_but_not_offered(library, skills, prompt):
    create_skills(skills)
    assert get_offers(library, prompt) == []
    assert len(list(library.search(prompt))) == len(DESCRIPTIONS)


@pytest.mark.parametrize(
    "mention", ["/deploy", "$deploy", "the Deploy skill", "skill: `deploy`", "the `deploy` skill"]
)
def test_a_named_skill_is_offered_first(library, skills, mention):
    create_skills(skills)
    prompt = f"Write Helm charts for our Kubernetes services with {mention}."
    assert get_offers(library, prompt) == ["deploy", "helm-charts"]


def test_a_named_skill_is_offered_regardless_of_rank(library, skills):
    for index in range(2 * classifier.CANDIDATE_COUNT):
        testutils.write_skill(skills, f"invoices{index}", "Do it: reconcile invoices.")
    testutils.write_skill(skills, "do-it")
    assert get_offers(library, "Reconcile the invoices with do-it")[0] == "do-it"


def test_a_name_with_spaces_is_found(library, skills):
    testutils.write_skill(skills, "Media Info", directory_name="media")
    filler = " ".join(f"word{index}" for index in range(3000))
    assert len(get_offers(library, f"{filler} Use the media info skill. {filler}")) == 1


@pytest.mark.parametrize(
    "prompt", ["cat /run/app.pid", "open ./run", "see /run.sh", "ls /var/run", "don't use /run"]
)
def test_a_path_or_a_negation_does_not_name_a_skill(library, skills, prompt):
    testutils.write_skill(skills, "run")
    assert (
        library.refresh().run_with_searcher(lambda searcher: searcher.find_named_skills(prompt))
        == []
    )


def test_every_requested_name_is_looked_up():
    rng = random.Random(0)
    forms = ["/{}", "${}", "the {} skill", "skill '{}'"]
    for _ in range(300):
        name = rng.choice("-_:.").join(rng.sample(["pdf", "go", "v2", "é"], rng.randint(1, 3)))
        prompt = f"{rng.choice(['', 'Try ', '('])}{rng.choice(forms).format(name.upper())}"
        prompt += rng.choice(["", ".", ", please", ")"])
        assert is_requested_by_name(name, prompt), prompt
        assert name in list_possible_names(prompt), prompt


def test_a_ranker_offers_a_skill_for_the_words_of_its_past_tasks(library, skills):
    create_skills(skills)
    examples = [RankerExample("deploy", SearchQuery.from_task("launch the zeppelin"), {})] * 5
    ranker = train_ranker(examples, TemplateSimilarity({name: {"shared"} for name in DESCRIPTIONS}))
    assert get_offers(library, "launch the zeppelin") == []
    assert get_offers(library, "launch the zeppelin", ranker) == ["deploy"]
    assert get_offers(library, "launch it again and read the error", ranker) == []


@pytest.mark.parametrize("prompt", ["", "the", "pdf", "合并 pdf", "pdf " * 5000, "\ud83d pdf"])
def test_features_are_finite(library, skills, prompt):
    testutils.write_skill(skills, "the", "pdf", body="")
    query = SearchQuery.from_task(prompt)

    def compute_features(searcher):
        scores = searcher.compute_scores(query)
        skill_ids = scores.get_ranked_ids()
        return searcher.compute_features(query, scores, skill_ids) if skill_ids else []

    features = library.refresh().run_with_searcher(compute_features)
    assert (len(features), np.isfinite(features).all()) == (int("pdf" in prompt), True)
    assert set(get_offers(library, prompt)) <= {"the"}


def test_the_hook_offers_a_skill_whose_name_is_a_small_talk_word(cli, user_home, project):
    testutils.write_skill(user_home / ".claude/skills", "next")
    cli("install", "claude", "--take-over", "--yes")

    def run_hook(prompt):
        event = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "cwd": str(project)}
        command = [sys.executable, "-P", "-m", "skillcull.plugin.hooks", "claude-code"]
        stdin = json.dumps(event | {"prompt": prompt})
        return subprocess.check_output(command, input=stdin, text=True)

    assert "- next:" in run_hook("ok, $next")
    assert run_hook("ok, next") == ""
