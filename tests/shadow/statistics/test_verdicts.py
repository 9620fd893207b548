"""Scenarios in which a success rate is misleading, simulated and run through the report."""

import random

import pytest
from testutils import simulate_episodes, write_jsonl, write_skill


@pytest.fixture
def report_episodes(cli, skills, tmp_path):
    def import_and_report(episodes):
        for name in {offer["skill"] for episode in episodes for offer in episode["offers"]}:
            write_skill(skills, name)
        cli("import", write_jsonl(tmp_path / "log.jsonl", episodes))
        report = cli("report", "--json").json
        actions = {proposal["skill"]: proposal for proposal in report["proposals"]}
        return {
            s["name"]: s | {"action": actions.get(s["name"], {}).get("action")}
            for s in report["skills"]
        }

    return import_and_report


def simulate_two_skills(episode_count, draw_offers, get_success_rate):
    """Return episodes in which `draw_offers(rng)` decides whether skills a and b are offered."""
    rng, episodes = random.Random(0), []
    for index in range(episode_count):
        a, b = draw_offers(rng)
        offers = [{"skill": "a", "offered": a, "p": 0.5}, {"skill": "b", "offered": b, "p": 0.5}]
        reward = int(rng.random() < get_success_rate(a, b))
        episodes.append({"id": index, "offers": offers, "reward": reward, "source": "verified"})
    return episodes


def test_verdicts_are_independent_of_task_difficulty(report_episodes):
    result = report_episodes(
        simulate_episodes("hard", 500, 0.3, 0.08) + simulate_episodes("easy", 500, 0.72, 0.95)
    )
    assert result["hard"]["fitness"] < 0.4 < result["easy"]["fitness"]
    assert (result["hard"]["action"], result["easy"]["action"]) == ("stabilise", "retire")


@pytest.mark.parametrize("correlation", [0, 0.7], ids=["independent", "correlated"])
def test_harmful_skill_offered_with_a_helpful_one_is_detected(report_episodes, correlation):
    def draw_offers(rng):
        a = rng.random() < 0.5
        return a, a if rng.random() < correlation else rng.random() < 0.5

    result = report_episodes(
        simulate_two_skills(2000, draw_offers, lambda a, b: 0.35 + 0.5 * a - 0.2 * b)
    )
    assert (result["a"]["verdict"], result["b"]["verdict"]) == ("helps", "hurts")
    assert result["b"]["lift"]["low"] < -0.2 < result["b"]["lift"]["high"]


def test_skills_always_offered_together_are_inseparable(report_episodes):
    result = report_episodes(
        simulate_two_skills(500, lambda rng: [rng.random() < 0.5] * 2, lambda a, _: 0.8 - 0.4 * a)
    )
    assert (result["a"]["inseparable_from"], result["b"]["inseparable_from"]) == (["b"], ["a"])
    assert {(skill["verdict"], skill["action"]) for skill in result.values()} == {
        ("undecided", "test")
    }
    assert "inseparable" in result["a"]["advice"][0]


def test_skill_that_helped_and_now_hurts_is_retired(report_episodes):
    stale = report_episodes(
        simulate_episodes("s", 1500, 0.8, 0.5) + simulate_episodes("s", 600, 0.25, 0.5, seed=1)
    )["s"]
    assert stale["lift"]["low"] > 0 > stale["recent_lift"]["high"]
    assert (stale["verdict"], stale["action"]) == ("hurts", "retire")


def test_weaker_model_is_not_attributed_to_skills(report_episodes):
    episodes = []
    for model, base_rate in (("old", 0.7), ("new", 0.25)):
        for name, lift in (("good", 0.25), ("idle", 0)):
            episodes += simulate_episodes(
                name, 400, base_rate + lift, base_rate, seed=model, model=model
            )
    result = report_episodes(episodes)
    assert (result["good"]["verdict"], result["idle"]["verdict"]) == ("helps", "undecided")
    assert [skill["drop"] for skill in result.values()] == [None, None]


def test_opposite_lifts_on_two_models_give_no_verdict(report_episodes):
    episodes = simulate_episodes("s", 400, 0.8, 0.5, model="small")
    episodes += simulate_episodes("s", 1200, 0.4, 0.8, seed=1, model="large")
    random.Random(0).shuffle(episodes)
    result = report_episodes(episodes)["s"]
    assert result["by_model"]["small"]["low"] > 0 > result["by_model"]["large"]["high"]
    assert (result["verdict"], result["action"]) == ("undecided", None)
    assert "depends on the model" in result["advice"][0]


def test_varying_offer_probability_does_not_bias_the_lift(report_episodes):
    episodes = simulate_episodes("s", 1000, 0.9, 0.9, p=0.2) + simulate_episodes(
        "s", 1000, 0.3, 0.3, p=0.8, seed=1
    )
    lift = report_episodes(episodes)["s"]["lift"]
    assert lift["success_offered"] < lift["success_withheld"] - 0.3
    assert lift["low"] < 0 < lift["high"]


@pytest.mark.parametrize("missing_rewards", [{0}, {1}, {0, 1}], ids=["failures", "passes", "any"])
def test_uneven_missing_outcomes_widen_the_interval(report_episodes, missing_rewards):
    episodes = simulate_episodes("s", 2000, 0.6, 0.6)
    for episode in episodes[::2]:
        if episode["reads"] and episode["reward"] in missing_rewards:
            del episode["reward"]
    result = report_episodes(episodes)["s"]
    assert result["verdict"] == "undecided"
    assert result["lift"]["low"] < 0 < result["lift"]["high"]
    assert "missing more often" in result["advice"][0]


def test_edited_skill_is_assessed_on_its_own_episodes(
    report_episodes, cli, skills, tmp_path, reported
):
    assert report_episodes(simulate_episodes("s", 1000, 0.2, 0.7))["s"]["verdict"] == "hurts"
    write_skill(skills, "s", body="Repaired.")
    cli(
        "import",
        write_jsonl(tmp_path / "more.jsonl", simulate_episodes("s", 300, 0.95, 0.7, seed=1)),
    )
    assert reported("s")["verdict"] == "helps"


def test_lift_compares_offers_instead_of_reads(report_episodes):
    episodes = simulate_episodes("s", 1000, 0.6, 0.6)
    for episode in episodes:  # the agent reads the skill only in failing episodes
        episode["reads"] *= not episode["reward"]
    result = report_episodes(episodes)["s"]
    assert (result["fitness"], result["verdict"]) == (0, "undecided")


@pytest.mark.parametrize(("extra_tokens", "action"), [(900, "retire"), (-900, None)])
def test_no_effect_is_retired_unless_it_saves_tokens(report_episodes, extra_tokens, action):
    episodes = simulate_episodes("s", 8000, 0.7, 0.7)
    for index, episode in enumerate(episodes):
        episode["tokens"] = 5000 + index % 1000 + extra_tokens * len(episode["reads"])
    result = report_episodes(episodes)["s"]
    assert (result["verdict"], result["action"]) == ("no-effect", action)
    assert result["tokens"]["low"] < extra_tokens < result["tokens"]["high"]


@pytest.mark.parametrize("rate", [0.005, 0.995])
def test_saturated_verifier_gives_no_verdict(report_episodes, rate):
    result = report_episodes(simulate_episodes("s", 4000, rate, rate))["s"]
    assert (result["verdict"], result["action"]) == ("undecided", None)
    assert "cannot tell" in result["advice"][0]


def test_many_harmless_skills_cause_no_retirement(report_episodes):
    result = report_episodes(
        [e for n in range(150) for e in simulate_episodes(f"s{n}", 150, 0.6, 0.6)]
    )
    assert not [name for name, skill in result.items() if skill["action"] == "retire"]


def test_observed_harm_only_prioritises_a_test(report_episodes, cli):
    report_episodes(
        simulate_episodes("fine", 200, 0.6, 0.6, p=None)
        + simulate_episodes("bad", 200, 0.6, 0.95, p=None)
    )
    first, second = cli("report", "--json").json["proposals"]
    assert [(p["action"], p["skill"]) for p in (first, second)] == [
        ("test", "bad"),
        ("test", "fine"),
    ]
    assert "more episodes" in first["reasons"][1]
    assert "canary runs" in first["reasons"][1]
