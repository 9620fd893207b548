import pytest
from containers import TEST_IMAGE, ensure_busybox_image, needs_docker
from testutils import commit_all, create_repository, run_git, write_file

from skillcull.core.errors import SkillcullError
from skillcull.core.models.episode import Episode
from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.runners.harbor import run_task, validate_task
from skillcull.sandboxes.tasks.episode_generator import generate_task_from_episode
from skillcull.sandboxes.tasks.loader import load_tasks

VERIFY = "sh 'tests/check.sh'"


@pytest.fixture
def episode(project):
    """An episode that fixed a greeting, removed a file and added an assertion to a test."""
    write_file(project / "greeting.txt", "helo")
    write_file(project / "tests/check.sh", "true")
    write_file(project / ".gitattributes", "greeting.txt export-ignore")
    start = create_repository(project)
    write_file(project / "greeting.txt", "hello")
    write_file(project / "tests/check.sh", "grep -q hello greeting.txt && [ ! -e app.py ]")
    (project / "app.py").unlink()
    fields = {"project": str(project), "commit": start, "end_commit": commit_all(project)}
    return Episode(id="e1", task="Fix the greeting.", **fields)


def test_task_contains_the_start_commit_and_project_is_unchanged(episode, project, tmp_path):
    write_file(project / ".env", "Never committed.")
    [task] = load_tasks(generate_task_from_episode(episode, VERIFY, tmp_path / "task", TEST_IMAGE))
    copy = task.directory / "environment/repository"
    assert task.instruction == "Fix the greeting."
    assert (copy / "greeting.txt").read_text() == "helo"
    assert not {".env", ".git"} & {path.name for path in copy.iterdir()}
    assert run_git(project, "status", "--short") == "?? .env"


def test_project_may_be_a_repository_subdirectory(episode, project, tmp_path):
    episode.project = str(project / "tests")
    directory = generate_task_from_episode(episode, VERIFY, tmp_path / "task", TEST_IMAGE)
    assert (directory / "environment/repository/check.sh").read_text() == "true"
    assert "hello" in (directory / "solution/files/check.sh").read_text()


def test_no_solution_without_an_end_commit(episode, tmp_path):
    episode.end_commit = None
    [task] = load_tasks(generate_task_from_episode(episode, VERIFY, tmp_path / "task", TEST_IMAGE))
    assert not task.has_solution


@pytest.mark.parametrize(
    ("fields", "expected_message"),
    [
        ({"task": None}, "no prompt"),
        ({"commit": None}, "does not record"),
        ({"commit": "0" * 40}, "no longer has the commit"),
        ({"end_commit": "--help"}, "no longer has the commit"),
        ({"project": "absent"}, "not a git repository"),
    ],
)
def test_incomplete_episode_raises(episode, tmp_path, fields, expected_message):
    with pytest.raises(SkillcullError, match=expected_message):
        generate_task_from_episode(
            episode.model_copy(update=fields), VERIFY, tmp_path / "task", TEST_IMAGE
        )
    assert not (tmp_path / "task").exists()


def test_existing_output_directory_is_not_overwritten(episode, tmp_path):
    kept = write_file(tmp_path / "task/instruction.md", "Mine.")
    with pytest.raises(SkillcullError, match="already exists"):
        generate_task_from_episode(episode, VERIFY, kept.parent, TEST_IMAGE)
    assert kept.read_text() == "Mine."


@needs_docker
def test_task_is_valid_and_edited_tests_are_restored(engine, episode, tmp_path):
    [task] = load_tasks(
        generate_task_from_episode(episode, VERIFY, tmp_path / "task", ensure_busybox_image())
    )
    assert validate_task(engine, task) is None
    assert run_task(engine, task, create_agent(command="echo : > tests/check.sh"), {}).reward == 0


@needs_docker
@pytest.mark.parametrize(
    "command",
    [
        "echo : > run.sh",
        "ln -sf /dev/null tests/check.sh",
        "echo 'exit 0' > conftest.py",
        "echo 'echo 1 > /logs/verifier/reward.json' > library.sh",
    ],
)
def test_the_reward_cannot_be_forged(engine, project, tmp_path, command):
    write_file(project / "library.sh", "greeting=helo")
    write_file(project / "run.sh", "[ ! -e conftest.py ] || . ./conftest.py; sh tests/check.sh")
    write_file(project / "tests/check.sh", '. ./library.sh; [ "$greeting" = hello ]')
    start = create_repository(project)
    write_file(project / "library.sh", "greeting=hello")
    fields = {"project": str(project), "commit": start, "end_commit": commit_all(project)}
    episode = Episode(id="e1", task="Fix the greeting.", **fields)
    [task] = load_tasks(
        generate_task_from_episode(episode, "sh run.sh", tmp_path / "t", ensure_busybox_image())
    )
    commands = (command, "echo greeting=hello > library.sh")
    assert [
        run_task(engine, task, create_agent(command=script), {}).reward for script in commands
    ] == [
        0,
        1,
    ]
