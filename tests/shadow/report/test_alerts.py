"""The growth-without-gain alert, on simulated logs."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from testutils import write_jsonl, write_skill

from skillcull.core.operations.workspace import open_workspace
from skillcull.shadow.report.analyses.success_curves import find_model_changes
from skillcull.shadow.statistics.episode_log import load_episode_log

EPISODE_COUNT = 3000
START_TIME = datetime(2025, 1, 1, tzinfo=UTC)


def get_growing_size(progress):
    return 10 + int(40 * progress)


def simulate_log(
    size=get_growing_size, success=lambda _: 0.6, model=lambda _: "m", source="verified"
):
    rng = random.Random(1)
    for index in range(EPISODE_COUNT):
        progress = index / EPISODE_COUNT
        yield {
            "id": index,
            "time": (START_TIME + timedelta(hours=index)).isoformat(),
            "model": model(progress),
            "reads": [f"skill-{rng.randrange(size(progress))}"],
            "reward": int(rng.random() < success(progress)),
            "source": source,
        }


@pytest.fixture
def list_alerts(cli, tmp_path):
    def import_and_report(episodes):
        cli("import", write_jsonl(tmp_path / "log.jsonl", episodes))
        return cli("report", "--json").json["alerts"]

    return import_and_report


def test_growth_without_gain_appears_in_every_format(cli, list_alerts, project):
    (alert,) = list_alerts(simulate_log())
    assert (alert["skills_before"], alert["skills_after"]) == (23, 49)
    assert alert["success_change"]["low"] < 0 < alert["success_change"]["high"]
    assert "grew from 23 to 49" in cli("report").out
    assert "grew from 23 to 49" in cli("report", "--markdown").out
    cli("report", "--html", "page.html", "--fail-on", "alert", code=3)
    assert "grew from 23 to 49" in (project / "page.html").read_text()


@pytest.mark.parametrize(
    "scenario",
    [
        pytest.param({"success": lambda t: 0.5 + 0.3 * t}, id="success follows"),
        pytest.param({"size": lambda _: 2000}, id="rare skills appear late"),
        pytest.param({"source": "claimed"}, id="nothing is verified"),
        pytest.param(
            {"success": lambda t: 0.5 + 0.6 * (t % 0.5), "model": lambda t: f"m{t >= 0.5}"},
            id="a weaker model hides the gain",
        ),
    ],
)
def test_no_false_alert(list_alerts, scenario):
    assert list_alerts(simulate_log(**scenario)) == []


def test_too_few_episodes_give_no_alert(list_alerts):
    assert list_alerts(list(simulate_log())[::15]) == []


def test_stronger_model_does_not_count_as_a_gain(list_alerts):
    scenario = simulate_log(
        success=lambda t: 0.3 if t < 0.25 else 0.8, model=lambda t: f"m{t >= 0.25}"
    )
    assert [alert["model"] for alert in list_alerts(scenario)] == ["mTrue"]


def test_starting_to_log_slates_does_not_count_as_growth(list_alerts):
    episodes = list(simulate_log(size=lambda _: 5))
    for episode in episodes[1500:]:
        episode["offers"] = [{"skill": f"listed-{episode['id'] % 40}", "offered": True}]
    assert list_alerts(episodes) == []


def test_growth_is_detected_from_releases(cli, list_alerts, skills, monkeypatch):
    for hours, size in ((0, 4), (2000, 12)):
        for index in range(size):
            write_skill(skills, f"skill-{index}", f"Subject {index}.", f"Step {index}.")
        release_time = START_TIME + timedelta(hours=hours)
        monkeypatch.setattr(
            "skillcull.core.ledger.releases.publication.get_utc_now",
            lambda release_time=release_time: release_time,
        )
        cli("block", f"skill-{size - 1}")
    (alert,) = list_alerts(simulate_log(size=lambda _: 2))
    assert (alert["skills_before"], alert["skills_after"]) == (3, 10)


def test_model_change_is_located_and_concurrent_models_are_no_change(list_alerts):
    rng = random.Random(1)
    list_alerts(
        simulate_log(model=lambda t: "a" if t < 0.41 else "b" if t < 0.7 else rng.choice("bbcc"))
    )
    with open_workspace() as workspace, workspace.ledger.begin_read() as db:
        assert next(find_model_changes(load_episode_log(db))) == (1230, "b")
        assert len(list(find_model_changes(load_episode_log(db)))) == 1
