"""Verdicts on the current models and task types, from simulated episodes."""

import random

import pytest
from mcp_clients import connect_client
from testutils import simulate_episodes, write_jsonl, write_skill

from skillcull.shadow.statistics.model_names import normalize_model_name

SECONDS_PER_DAY = 86_400
START_TIME = 1_750_000_000


@pytest.fixture
def import_episodes(cli, skills, tmp_path, reported):
    """Import episodes, and return the report's entry for the skill `s` with its actions."""
    write_skill(skills, "s", "Sorts mail.")

    def run_import(episodes):
        cli("import", write_jsonl(tmp_path / "log.jsonl", episodes))
        proposals = cli("report", "--json").json["proposals"]
        return reported("s") | {"actions": [p["action"] for p in proposals if p["skill"] == "s"]}

    return run_import


def simulate_live(size, offered_rate, withheld_rate, **fields):
    return simulate_episodes(
        "s", size, offered_rate, withheld_rate, seed=(size, offered_rate, fields), **fields
    )


def simulate_canary(offered_rate, withheld_rate, **fields):
    episodes = simulate_live(120, offered_rate, withheld_rate, canary=f"c{offered_rate}", **fields)
    return [episode | {"task_id": f"t{index % 20}"} for index, episode in enumerate(episodes)]


def shuffle_episodes(*groups):
    episodes = [episode for group in groups for episode in group]
    return random.Random(0).sample(episodes, len(episodes))


@pytest.mark.parametrize(
    "spellings",
    [
        ("claude-sonnet-4-5", "anthropic/claude-sonnet-4.5", "Claude-Sonnet-4-5[1m]"),
        ("claude-opus-4-20250514", "us.anthropic.claude-opus-4-20250514-v1:0"),
        ("claude-opus-4-20250514", "claude-opus-4@20250514"),
        ("gpt-4o-2024-08-06", "openai/gpt-4o-20240806"),
        (None, "", "<synthetic>", "unknown"),
    ],
)
def test_spellings_of_one_model_are_merged(spellings):
    assert len(set(map(normalize_model_name, spellings))) == 1


@pytest.mark.parametrize(("old_size", "new_size"), [(200, 200), (2000, 40), (40, 40)])
@pytest.mark.parametrize("models", [("old", "new"), ("gpt-4o-2024-05-13", "gpt-4o-2024-08-06")])
def test_replaced_model_gives_no_verdict(import_episodes, old_size, new_size, models):
    old, new = models
    entry = import_episodes(
        simulate_live(old_size, 1, 0, model=old) + simulate_live(new_size, 0.5, 0.5, model=new)
    )
    assert (entry["verdict"], entry["actions"]) == ("undecided", ["test"])
    assert (entry["models"], entry["other_models"]) == ([new], [old])
    assert entry["drop"] is None
    assert entry["by_model"][old]["estimate"] == 1
    assert entry["lift"]["offered"] + entry["lift"]["withheld"] == new_size


def test_every_format_shows_each_model(import_episodes, cli, tmp_path):
    import_episodes(
        simulate_live(100, 1, 0, model="elder") + simulate_live(100, 0.5, 0.5, model="newer")
    )
    cli("report", "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    for text in (cli("report").out, cli("report", "--markdown").out, page):
        assert "elder (not counted)" in text
        assert "current model: newer" in text


def test_few_episodes_after_a_long_gap_set_the_current_model(import_episodes):
    entry = import_episodes(
        simulate_live(300, 0.9, 0.3, model="old", time=START_TIME)
        + simulate_live(6, 0.9, 0.9, p=1, model="new", time=START_TIME + 60 * SECONDS_PER_DAY)
    )
    assert (entry["verdict"], entry["lift"], entry["actions"]) == ("undecided", None, ["test"])


def test_model_change_in_other_tasks_is_detected(import_episodes):
    others = [{"id": f"other{index}", "model": "new"} for index in range(60)]
    entry = import_episodes(simulate_live(300, 0.9, 0.3, model="old") + others)
    assert (entry["verdict"], entry["models"], entry["actions"]) == ("undecided", ["new"], ["test"])


@pytest.mark.parametrize("later_model", ["m-20250101", "m", None, "vendor/M-2025-01-01"])
def test_alias_or_missing_model_is_no_change(import_episodes, later_model):
    entry = import_episodes(
        simulate_live(300, 0.9, 0.3, model="m-20250101")
        + simulate_live(99, 0.9, 0.9, p=1, model=later_model)
    )
    assert (entry["verdict"], entry["other_models"]) == ("helps", [])


def test_brief_use_of_another_model_is_no_change(import_episodes):
    episodes = simulate_live(300, 0.9, 0.3, model="a") + simulate_live(5, 0.9, 0.9, p=1, model="b")
    assert import_episodes(episodes)["verdict"] == "helps"


def test_alternating_models_are_all_current(import_episodes):
    periods = [simulate_live(80 + period, 0.8, 0.5, model="ab"[period % 2]) for period in range(6)]
    entry = import_episodes([episode for period in periods for episode in period])
    assert (entry["verdict"], sorted(entry["models"])) == ("helps", ["a", "b"])
    assert sorted(entry["by_model"]) == ["a", "b"]


def test_sweep_over_five_models_counts_all(import_episodes):
    entry = import_episodes(
        [e for model in "abcde" for e in simulate_live(40, 0.8, 0.5, model=model)]
    )
    assert (sorted(entry["models"]), entry["other_models"]) == (list("abcde"), [])


def test_overrepresented_old_model_is_excluded(import_episodes):
    recent_episodes = shuffle_episodes(
        simulate_live(30, 1, 0, model="old"), simulate_live(270, 0.5, 0.5, model="new")
    )
    entry = import_episodes(simulate_live(1000, 1, 0, model="old") + recent_episodes)
    assert (entry["verdict"], entry["other_models"]) == ("undecided", ["old"])


@pytest.mark.parametrize(
    ("canary_model", "live_models", "verdict"),
    [
        ("claude-sonnet-5", [], "helps"),
        ("sonnet", ["claude-sonnet-5"], "helps"),
        ("small", ["claude-sonnet-5"], "undecided"),
        (None, ["old"], "helps"),
        (None, ["old", "new"], "undecided"),
        ("sonnet", ["claude-sonnet-4", "claude-sonnet-5"], "undecided"),
    ],
)
def test_canary_counts_only_on_a_current_model(import_episodes, canary_model, live_models, verdict):
    live = [episode for m in live_models for episode in simulate_live(40, 0.7, 0.7, p=1, model=m)]
    entry = import_episodes(simulate_canary(0.95, 0.1, model=canary_model) + live)
    assert entry["verdict"] == verdict


def test_latest_canary_sets_the_model_without_live_use(import_episodes):
    episodes = simulate_canary(1, 0, model="old") + simulate_canary(0.5, 0.5, model="new")
    entry = import_episodes(episodes)
    assert (entry["verdict"], entry["models"]) == ("undecided", ["new"])


def test_new_canary_overrides_older_evidence(import_episodes):
    assert import_episodes(simulate_live(500, 0.9, 0.3))["verdict"] == "helps"
    assert import_episodes(simulate_canary(0.1, 0.9))["verdict"] == "hurts"


def test_canary_before_a_lift_change_is_ignored(import_episodes):
    live = simulate_live(1000, 0.9, 0.3) + simulate_live(400, 0.5, 0.5)
    entry = import_episodes(simulate_canary(0.95, 0.1) + live)
    assert (entry["verdict"], entry["actions"]) == ("undecided", ["test"])


def test_skill_that_hurt_and_now_helps_is_stabilised(import_episodes):
    entry = import_episodes(simulate_live(3000, 0.2, 0.5) + simulate_live(250, 0.8, 0.5))
    assert entry["lift"]["high"] < 0 < entry["recent_lift"]["low"]
    assert (entry["verdict"], entry["actions"]) == ("helps", ["stabilise"])


@pytest.mark.parametrize("shuffled", [True, False])
@pytest.mark.parametrize("harmed_size", [300, 2000], ids=["rare", "common"])
def test_harm_to_one_task_type_is_narrowed(import_episodes, shuffled, harmed_size):
    groups = (
        simulate_live(1200, 0.8, 0.5, task_type="letters"),
        simulate_live(harmed_size, 0.3, 0.8, task_type="parcels"),
    )
    entry = import_episodes(shuffle_episodes(*groups) if shuffled else groups[0] + groups[1])
    assert (entry["actions"], list(entry["harmed_task_types"])) == (["narrow"], ["parcels"])
    assert entry["harmed_task_types"]["parcels"]["high"] < 0 < entry["other_tasks_lift"]["low"]


def test_task_type_that_becomes_harmed_is_narrowed(import_episodes):
    def simulate_period(size, parcels_offered_rate):
        return shuffle_episodes(
            simulate_live(9 * size, 0.8, 0.5, task_type="letters"),
            simulate_live(size, parcels_offered_rate, 0.6, task_type="parcels"),
        )

    entry = import_episodes(simulate_period(300, 0.9) + simulate_period(100, 0.05))
    assert (entry["actions"], list(entry["harmed_task_types"])) == (["narrow"], ["parcels"])


def test_current_model_without_evidence_is_reported(import_episodes):
    recent_episodes = shuffle_episodes(
        *(simulate_live(n, 0.9, 0.9, p=1, model=m) for n, m in ((70, "a"), (30, "b")))
    )
    entry = import_episodes(simulate_live(200, 0.9, 0.3, model="a") + recent_episodes)
    assert entry["verdict"] == "helps"
    assert entry["advice"] == ["Nothing shows its effect on b, which is also in use."]


def test_harm_to_every_task_type_is_retired(import_episodes):
    entry = import_episodes(
        shuffle_episodes(*(simulate_live(300, 0.3, 0.7, task_type=t) for t in "ab"))
    )
    assert (entry["actions"], entry["harmed_task_types"]) == (["retire"], {})


@pytest.mark.anyio
async def test_narrowing_changes_what_is_offered(import_episodes, cli, monkeypatch):
    import_episodes(
        shuffle_episodes(
            simulate_live(900, 0.8, 0.5, task_type="letters"),
            simulate_live(300, 0.3, 0.8, task_type="parcels"),
        )
    )

    async def find_slate(task_type, task="sort the mail"):
        monkeypatch.setenv("SKILLCULL_TASK_TYPE", task_type)
        async with connect_client() as agent:
            return await agent.call_tool("find_skills", task=task)

    assert "not for parcels tasks" in cli("apply", "--yes").out
    assert "Sorts mail" not in await find_slate("parcels")
    assert "Sorts mail" in await find_slate("parcels", "sort the mail with /s")
    assert (await find_slate("letters")).endswith("Sorts mail.")
    assert 'Do not use it for tasks of type "parcels"' in await find_slate("")
    entry = import_episodes(simulate_live(1, 1, 1, task_type="letters"))
    assert (entry["excluded_task_types"], entry["actions"]) == (["parcels"], ["stabilise"])
    cli("rollback")
    assert "Sorts mail" in await find_slate("parcels")


def test_sample_size_is_thousands_for_a_lift_near_zero(import_episodes):
    episodes = simulate_live(1600, 0, 0)
    for index, episode in enumerate(episodes):
        episode["offers"][0]["offered"], episode["reward"] = index % 2 == 0, index // 2 % 2
    needed = import_episodes(episodes)["needed"]
    assert needed["lift"] == 0
    assert 3000 <= needed["episodes"] <= 5000
    assert needed["canary_runs"] >= 3000


def test_ungraded_episodes_are_summarised(import_episodes, cli):
    reasons = ["Tests changed: a.py", "Tests changed: b.py", "Documentation only: README"]
    import_episodes([{"id": reason, "ungraded_reason": reason} for reason in reasons])
    assert cli("report", "--json").json["ungraded"] == {"Tests changed": 2, "Documentation only": 1}
    assert "3 episodes went ungraded: tests changed (2), documentation" in cli("report").out
