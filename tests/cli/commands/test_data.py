import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
import testutils
from mcp_clients import connect_client

from skillcull.core.config.home import Home
from skillcull.core.ledger.ingest.outbox import write_pending_event

pytestmark = pytest.mark.usefixtures("database")

SECRET = "the merger with Zebracorp"


def find_files_containing(directory, text):
    return [p.name for p in directory.rglob("*") if p.is_file() and text.encode() in p.read_bytes()]


def list_episode_ids(cli):
    return [episode["id"] for episode in cli("export", "episodes").lines]


def submit_prompt(project, text):
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "cwd": str(project)}
    command = [sys.executable, "-m", "skillcull.plugin.hooks", "claude-code"]
    subprocess.run(command, input=json.dumps(event | {"prompt": text}).encode(), check=True)


@pytest.fixture
def episode_file(tmp_path, project):
    common_fields = {
        "reads": ["mail"],
        "reward": 1,
        "source": "verified",
        "time": "2026-01-01T00:00:00Z",
    }
    episodes = [
        {"id": "a", "conversation": "c1", "project": str(project), "task": SECRET, "memo": SECRET},
        {"id": "b", "conversation": "c1", "project": f"{project}/src", "task": SECRET},
        {"id": "c", "conversation": "c2", "project": f"{project}-two", "task": "Something else"},
    ]
    return testutils.write_jsonl(
        tmp_path / "log.jsonl", [episode | common_fields for episode in episodes]
    )


def test_where_prints_the_home_and_no_password(cli, home, episode_file):
    cli("import", episode_file)
    output = cli("data", "where").out
    assert str(home.path) in output
    assert "with 3 episodes" in output
    assert "only-for-tests" not in output


@pytest.mark.parametrize("scope_arguments", [("--project", "."), ("--conversation", "c1")])
def test_erased_episodes_cannot_be_reimported(cli, home, episode_file, scope_arguments):
    cli("import", episode_file)
    testutils.write_file(home.training / "run/job.json", SECRET)
    cli("data", "forget", *scope_arguments, code=1)
    assert list_episode_ids(cli) == ["a", "b", "c"]
    assert "Erased 2 episodes" in cli("data", "forget", *scope_arguments, "--yes").out
    cli("import", episode_file)
    assert (list_episode_ids(cli), find_files_containing(home.path, SECRET)) == (["c"], [])


def test_erased_project_leaves_no_data_and_accepts_new_episodes(cli, home, project):
    submit_prompt(project, SECRET)
    cli("data", "forget", "--project", project, "--yes")
    assert (
        find_files_containing(home.path, SECRET) + find_files_containing(home.path, str(project))
        == []
    )
    submit_prompt(project, "New work")
    assert [episode["task"] for episode in cli("export", "episodes").lines] == ["New work"]


def test_erasing_task_text_keeps_outcomes(cli, home, episode_file):
    cli("import", episode_file)
    cli("data", "forget", "--task-text", "--yes")
    cli("import", episode_file)
    assert [episode["reward"] for episode in cli("export", "episodes").lines] == [1, 1, 1]
    assert find_files_containing(home.path, SECRET) == []


@pytest.mark.anyio
async def test_no_task_text_applies_to_running_servers(cli, home, episode_file, project):
    async with connect_client() as agent:
        await agent.find_skills("Before")
        cli("data", "keep", "--no-task-text")
        await agent.find_skills(SECRET)
    submit_prompt(project, SECRET)
    assert find_files_containing(home.path, SECRET) == []
    cli("import", episode_file)
    tasks = [episode.get("task") for episode in cli("export", "episodes").lines]
    assert (tasks, find_files_containing(home.path, SECRET)) == (["Before", *[None] * 5], [])


def test_expired_episodes_are_deleted_and_not_reimported(cli, home, tmp_path):
    ages = {"old": 40, "middling": 20, "new": 1}
    times = {id_: datetime.now(UTC) - timedelta(days) for id_, days in ages.items()}
    episodes = [{"id": id_, "time": str(time), "reads": ["a"]} for id_, time in times.items()]
    cli("import", episode_file := testutils.write_jsonl(tmp_path / "aged.jsonl", episodes))
    cli("data", "keep", "--days", 30, code=1)
    assert list_episode_ids(cli) == ["old", "middling", "new"]
    assert "for 30 days" in cli("data", "keep", "--days", 30, "--yes").out
    cli("import", episode_file)
    assert list_episode_ids(cli) == ["middling", "new"]
    home.settings.write_text("privacy.retention_days = 10")
    assert list_episode_ids(cli) == ["new"]


@pytest.mark.parametrize("target_database", ["sqlite", "postgresql"])
def test_backup_round_trip(
    cli, episode_file, skills, tmp_path, monkeypatch, postgres, target_database
):
    testutils.write_skill(skills, "mail")
    cli("import", episode_file)
    cli("block", "mail")
    before = [cli("export", kind).out for kind in ("episodes", "snapshots")]
    cli("data", "backup", tmp_path / "backup")
    assert "in use" in cli("data", "backup", tmp_path / "backup", code=1).err
    assert "in use" in cli("data", "restore", tmp_path / "backup", code=1).err
    assert (tmp_path / "backup").stat().st_mode & 0o77 == 0

    monkeypatch.setenv("SKILLCULL_HOME", str(tmp_path / "new"))
    monkeypatch.setenv(
        "SKILLCULL_DATABASE_URL", postgres.create_database() * (target_database != "sqlite")
    )
    cli("data", "restore", tmp_path / "backup")
    assert Home.locate().release.exists()
    assert [cli("export", kind).out for kind in ("episodes", "snapshots")] == before
    cli("import", testutils.write_jsonl(tmp_path / "more.jsonl", [{"id": "d", "reads": ["mail"]}]))
    assert list_episode_ids(cli) == ["a", "b", "c", "d"]


def test_late_events_of_an_erased_conversation_are_dropped(cli, home, episode_file):
    cli("import", episode_file)
    cli("data", "forget", "--conversation", "c1", "--yes")
    write_pending_event(home, {"id": "next", "conversation": "c1"})
    for id_ in ("a", "next"):
        write_pending_event(home, {"id": id_, "branch": "secret", "reads": [{"skill": "mail"}]})
    assert list_episode_ids(cli) == ["c"]


@pytest.mark.parametrize(
    ("arguments", "expected_stems"),
    [(["--project", "."], []), (["--task-text"], []), (["--conversation", "c1"], ["c"])],
)
def test_forgetting_erases_trajectories(cli, home, episode_file, arguments, expected_stems):
    cli("import", episode_file)
    for episode_id in "ac":
        testutils.write_file(home.trajectories / "canary" / f"{episode_id}.json", "{}")
    cli("data", "forget", *arguments, "--yes")
    assert [path.stem for path in home.trajectories.rglob("*.json")] == expected_stems
