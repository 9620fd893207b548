"""The outcome source `judged`, from import to every view of the report."""

import json

import pytest
from testutils import simulate_episodes, write_jsonl, write_skill

LABEL = "; judged; model-written cases)"


def simulate_canary(name, **fields):
    return [
        {
            "id": f"{name}-{task}-{is_treated}",
            "canary": name,
            "task_id": f"task-{task}",
            "offers": [{"skill": name, "offered": is_treated, "p": 0.5}],
            "reward": int(not is_treated),
            **fields,
        }
        for task in range(40)
        for is_treated in (True, False)
    ]


@pytest.fixture
def import_episodes(cli, skills, tmp_path):
    write_skill(skills, "notes", "Write release notes from merged pull requests.")
    return lambda episodes: cli("import", write_jsonl(tmp_path / "episodes.jsonl", episodes))


def test_a_judged_canary_gives_a_verdict_that_every_view_labels(
    database, cli, import_episodes, reported, tmp_path
):
    episodes = simulate_canary("notes", source="judged", case_origin="model-written")
    assert not import_episodes([*episodes, *simulate_canary("other", source="verified")]).err
    report = cli("report", "--json").json
    assert report["outcomes"] == {"verified": 80, "judged": 80}
    for name, expected in (("notes", True), ("other", False)):
        skill = reported(name)
        assert skill["verdict"] == "hurts"
        assert skill["lift"]["judged"] == skill["lift"]["model_written"] == expected
    (proposal,) = (proposal for proposal in report["proposals"] if proposal["skill"] == "notes")
    assert LABEL in proposal["reasons"][0]
    markdown = cli("report", "--markdown", "--html", tmp_path / "report.html").out
    for view in (cli("report").out, markdown, (tmp_path / "report.html").read_text()):
        assert " ".join(view.split()).count(LABEL) >= 2  # In the proposal and in the table.
        assert "Judged means" in view
    exported = json.loads(cli("export", "episodes").out.splitlines()[0])
    assert (exported["source"], exported["case_origin"]) == ("judged", "model-written")


def test_judged_outcomes_of_live_episodes_give_no_verdict(import_episodes, reported):
    result = import_episodes(simulate_episodes("notes", 200, 0.1, 0.9, source="judged"))
    assert "decide nothing" in result.err
    skill = reported("notes")
    assert (skill["verdict"], skill["lift"]["evidence"]) == ("undecided", "observed")
    assert list(skill["outcomes"]) == ["judged"]


def test_judged_ranks_between_inferred_and_verified(cli, import_episodes):
    sources = {"a": ("judged", "inferred"), "b": ("verified", "judged")}
    import_episodes(
        {"id": episode_id, "outcomes": [{"reward": 1, "source": source} for source in pair]}
        for episode_id, pair in sources.items()
    )
    lines = cli("export", "episodes").out.splitlines()
    assert [json.loads(line)["source"] for line in lines] == ["judged", "verified"]


def test_runs_that_are_not_lifecycle_evidence_change_nothing(cli, import_episodes):
    import_episodes(simulate_episodes("notes", 60, 0.8, 0.5, model="small", harness="codex"))
    before = cli("report", "--json").json
    task = "Write release notes from merged pull requests."
    fields = {"offers": [], "source": "judged", "model": "large", "harness": "claude", "task": task}
    import_episodes(simulate_canary("notes", **fields))
    assert cli("report", "--json").json == before
