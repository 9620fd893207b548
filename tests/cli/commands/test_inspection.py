"""`list`, `show` and `episodes`."""

import os
from contextlib import redirect_stderr, redirect_stdout, suppress
from io import StringIO

import pytest
from rich.cells import cell_len
from testutils import write_jsonl, write_skill

HOSTILE_TASK = "Fix \x1b]0;title\x07 [bold]it[/bold]\nnow " + "技" * 100


@pytest.fixture(autouse=True)
def installed_skills(skills, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    write_skill(skills, "pdf", body="Step. " * 200)
    write_skill(skills, "rare", "Migrates schemas. \x1b[31m")
    write_skill(skills, "wordy", "Covers many different subjects at length. " * 8)
    write_skill(skills, "brief")


@pytest.fixture
def history(cli, tmp_path):
    def create_episode(episode_id, day, reads, **fields):
        defaults = {"harness": "codex", "project": "/src/api", "task": f"Task {episode_id}"}
        identity = {"id": episode_id, "conversation": episode_id, "time": f"2026-01-0{day}T12:00Z"}
        return identity | defaults | {"reads": reads} | fields

    live = [
        create_episode("ab2", 3, ["rare", "gone"], reward=0, source="verified"),
        create_episode("ab", 1, ["pdf"], reward=1, source="verified", task=HOSTILE_TASK),
        create_episode("ab1", 2, ["pdf", "pdf"], project="/src/web", harness="claude-code"),
        create_episode("c%", 4, [], carried=["pdf"]),
    ]
    runs = [
        create_episode(f"run{index}", 5, ["pdf"] * (index % 2), canary="k1", source="verified")
        | {"offers": [{"skill": "pdf", "offered": index % 2 == 1, "p": 0.5}]}
        | {"reward": int(index > 0), "task_id": f"task{index // 2}"}
        for index in range(4)
    ]
    cli("import", write_jsonl(tmp_path / "episodes.jsonl", live + runs))


def assert_fits_terminal(text):
    assert "\x1b" not in text
    assert max(cell_len(line) for line in text.splitlines() if "/pytest-" not in line) <= 80


def test_without_history_each_command_says_how_to_get_it(cli):
    for arguments in (["list"], ["show", "pdf"], ["episodes"]):
        assert "`skillcull import`" in cli(*arguments).out
    assert "never" not in cli("list").out
    assert cli("episodes", "--json").json == []
    item = cli("list", "--json").json[0]
    assert (item["name"], item["reads"], item["last_read"]) == ("wordy", 0, None)


def test_list_sorts_and_has_the_reports_figures(cli, history):
    def list_names(*arguments):
        return [item["name"] for item in cli("list", "--json", *arguments).json]

    assert list_names() == ["wordy", "brief", "rare", "pdf"]
    assert list_names("--sort", "reads") == ["pdf", "rare", "brief", "wordy"]
    assert list_names("--sort", "last_read")[:2] == ["rare", "pdf"]
    assert list_names("--sort", "listing_tokens")[0] == "wordy"
    assert list_names("--sort", "read_tokens")[0] == "pdf"
    assert list_names("--sort", "name", "--reverse") == ["wordy", "rare", "pdf", "brief"]
    assert list_names("--sort", "reads", "--since", "2026-01-03")[0] == "rare"
    cli("retire", "brief")
    report = cli("report", "--json").json
    reported_usage = {skill["name"]: skill["usage"] for skill in report["skills"]}
    for item in cli("list", "--json").json:
        assert item.items() >= reported_usage[item["name"]].items()
    out = cli("list").out
    assert_fits_terminal(out)
    assert "never  brief (retired)" in out
    totals = next(line for line in out.splitlines() if line.endswith("4 skills"))
    assert totals.split()[:2] == [str(report["costs"]["listing_tokens"]), "3"]


def test_show_has_the_reports_figures_and_the_skills_history(cli, history, skills, reported):
    details = cli("show", "pdf", "--json").json
    assert details.items() >= reported("pdf").items()
    assert [episode["id"] for episode in details["episodes"]] == ["ab1", "ab"]
    [canary] = details["canaries"]
    assert (canary["runs"], canary["success_with"], canary["success_without"]) == (4, 1, 0.5)
    assert details["next_command"] == "skillcull canary run pdf"
    write_skill(skills, "pdf", body="Edited.")
    out = cli("show", "pdf").out
    assert_fits_terminal(out)
    for expected in (str(skills / "pdf"), "Claude Code", "/src/web", "Task ab1", "old version"):
        assert expected in " ".join(out.split())
    assert out.count("first seen") == 2
    assert "only in the log" in cli("show", "gone").out
    cli("retire", "rare")
    out = cli("show", "rare").out
    assert_fits_terminal(out)
    assert "skillcull restore rare" in out
    assert "Did you mean pdf" in cli("show", "pfd", code=1).err


def test_episodes_are_filtered_and_found_by_prefix(database, cli, history):
    def list_ids(*arguments):
        return [episode["id"] for episode in cli("episodes", "--json", *arguments).json]

    assert list_ids() == ["c%", "ab2", "ab1", "ab"]
    assert list_ids("--skill", "PDF") == ["ab1", "ab"]
    assert list_ids("--skill", "gone") == list_ids("--outcome", "failed") == ["ab2"]
    assert list_ids("--outcome", "missing", "--project", "web") == ["ab1"]
    assert list_ids("--since", "2026-01-03", "--limit", "1") == ["c%"]
    assert list_ids("--canary", "k", "--outcome", "failed") == ["run0"]
    assert cli("episodes", "c", "--json").json["id"] == "c%"
    assert cli("episodes", "ab", "--json").json["task"] == HOSTILE_TASK
    assert "ab, ab1, ab2" in cli("episodes", "a", code=1).err
    assert "There is no episode %" in cli("episodes", "%", code=1).err
    assert "Did you mean pdf" in cli("episodes", "--skill", "pfd", code=1).err
    assert "either" in cli("episodes", "ab", "--outcome", "failed", code=1).err
    out = cli("episodes").out
    assert_fits_terminal(out)
    assert "[bold]it[/bold] now" in out
    assert "The latest 2 of 4 episodes" in cli("episodes", "-n", "2").out
    assert "skillcull outcome ab1 --reward 1" in cli("episodes", "ab1").out


def test_a_closed_pipe_gives_no_error_message(cli):
    read_end, write_end = os.pipe()
    os.close(read_end)
    with (
        suppress(BrokenPipeError),  # from closing `pipe`
        open(write_end, "w") as pipe,
        redirect_stdout(pipe),
        redirect_stderr(StringIO()) as stderr,
    ):
        exit_code = cli("list", code=1).code
    assert (exit_code, stderr.getvalue()) == (1, "")
