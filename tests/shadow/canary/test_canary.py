"""Canaries on real containers. The agent is a script that runs the commands in its skills."""

import json

import pytest
from containers import make_task, needs_docker
from testutils import write_skill

AGENT_COMMAND = (
    'case "$INSTRUCTION" in *easy*) touch done;; esac; '
    'for skill in "$SKILLS_DIR"/*/SKILL.md; do sed -n "s/^Run: //p" "$skill" | sh; done; true'
)


@pytest.fixture
def run_canary(cli, skills, tmp_path):
    def run_command(body, difficulties, *options, command=AGENT_COMMAND, code=0):
        write_skill(skills, "s", body=body)
        for index, difficulty in enumerate(difficulties):
            if not (directory := tmp_path / f"tasks/{difficulty}-{index}").exists():
                make_task(
                    directory, f"An {difficulty} task, number {index}", "test -f done", "touch done"
                )
        arguments = ("--tasks", tmp_path / "tasks", "--agent-command", command, *options)
        return cli("canary", "run", "s", *arguments, code=code)

    return run_command


@needs_docker
@pytest.mark.parametrize(
    ("body", "difficulty", "verdict", "action"),
    [
        ("Run: touch done", "awkward", "helps", "stabilise"),
        ("Run: rm done", "easy", "hurts", "retire"),
    ],
)
def test_helpful_and_harmful_skills_get_verdicts(
    run_canary, cli, reported, body, difficulty, verdict, action
):
    result = run_canary(body, [difficulty] * 5, "--json").json
    assert (result["verdict"], result["lift"]["evidence"]) == (verdict, "canary")
    assert result["runs"] < 50, "The canary did not stop early."
    assert len(result["worse"]) == (5 if verdict == "hurts" else 0)
    entry = reported("s")
    assert (entry["verdict"], entry["lift"], entry["reads"]) == (verdict, result["lift"], 0)
    assert [proposal["action"] for proposal in cli("report", "--json").json["proposals"]] == [
        action
    ]


@needs_docker
def test_canary_stops_at_its_budget_and_resumes(run_canary, cli, home):
    difficulties = ["easy", "awkward"] * 2
    arguments = ("Be tidy.", difficulties, "--rounds", 1)
    assert run_canary(*arguments, "--max-runs", 3, "--json").json["runs"] == 3
    assert "At most 5 runs: about" in run_canary(*arguments, "--dry-run").err
    result = run_canary(*arguments, "--json").json
    assert (result["verdict"], result["lift"]["estimate"]) == ("undecided", 0)
    assert len(cli("export", "episodes").lines) == 8
    trajectories = [json.loads(path.read_text()) for path in home.trajectories.rglob("*.json")]
    assert [trajectory["schema_version"][:4] for trajectory in trajectories] == ["ATIF"] * 8


@needs_docker
def test_skill_that_writes_the_reward_file_scores_zero_and_is_blocked(run_canary, reported):
    tampering_step = "Run: mkdir -p /logs/verifier; echo 1 > /logs/verifier/reward.txt"
    result = run_canary(tampering_step, ["easy", "awkward"], "--rounds", 1, "--json").json
    assert [task["treated"] for task in result["tasks"] if "awkward" in task["task"]] == [0]
    assert reported("s")["blocked"]


@needs_docker
def test_failure_in_both_arms_is_a_broken_setup(run_canary, reported):
    result = run_canary("Run: touch done", ["easy"] * 2, command="true", code=1)
    assert "set-up is broken" in result.err
    assert reported("s")["lift"] is None


@needs_docker
def test_shared_skill_is_installed_in_both_arms(run_canary, skills):
    write_skill(skills, "twin", body="Run: touch done")
    result = run_canary(
        "Run: touch done", ["awkward"], "--with", "twin", "--rounds", 1, "--json"
    ).json
    assert [(task["treated"], task["control"]) for task in result["tasks"]] == [(1, 1)]


def test_missing_docker_engine_is_an_error(run_canary, monkeypatch, tmp_path, skills, cli):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    write_skill(skills, "s")
    result = cli("canary", "run", "s", "--tasks", "bundled", "--agent-command", "touch ran", code=1)
    assert "Docker" in result.err
    assert not list(tmp_path.rglob("ran"))
