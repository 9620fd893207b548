import shutil
import subprocess
import sys

import pytest
from containers import ensure_busybox_image, needs_docker
from testutils import commit_all, create_repository, write_file, write_skill

from skillcull.cli.workflows.history_cache import get_history_cache
from skillcull.cli.workflows.history_tasks import count_history_candidates, find_history_tasks
from skillcull.core.operations.workspace import open_workspace
from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.runners.docker import DockerRunner
from skillcull.sandboxes.runners.local import LocalRunner
from skillcull.sandboxes.tasks.loader import load_tasks

PYTHON_TESTS = """\
import unittest, dependency, greeter
class Tests(unittest.TestCase):
    def test_always_fails(self): self.fail()
    def test_greeting(self): self.assertEqual(greeter.GREETING, "%s")
"""


def build_control_arm(skill_directory):
    files = {"SKILL.md": (skill_directory / "SKILL.md").read_bytes()}
    return Arm(tested_skills={skill_directory.name: files})


@needs_docker
def test_history_gives_a_task_in_the_projects_own_image(cli, home, project, tmp_path):
    dockerfile = f"FROM {ensure_busybox_image()}\nWORKDIR /src\nCOPY tool /bin/greet-tool\n"
    write_file(project / "Dockerfile", dockerfile)
    write_file(project / "tool", "#!/bin/sh\ncat greeting.txt").chmod(0o755)
    write_file(project / "greeting.txt", "helo")
    skill_directory = write_skill(project / ".claude/skills", "greeting")
    start_commit = create_repository(project)
    write_file(project / "greeting.txt", "hello")
    write_file(project / "tests/check.sh", "greet-tool | grep -q hello")
    end_commit = commit_all(project)
    cli("verify", "sh tests/check.sh")

    output = cli("canary", "new", "--from-history", "--tasks", tmp_path / "tasks").out
    [task] = load_tasks(tmp_path / "tasks")
    assert (task.name, "prompt: commit-message" in output) == (f"commit-{end_commit[:10]}", True)
    command = "[ ! -e .git -a ! -e .claude/skills/greeting/SKILL.md ] && echo hello > greeting.txt"
    with DockerRunner() as runner:
        run = runner.run_task(
            task, create_agent(command=command), build_control_arm(skill_directory)
        )
    assert run.reward == 1

    rerun = cli("canary", "new", "--from-history", "--tasks", tmp_path / "tasks")
    assert ("Kept" in rerun.out, "Running" in rerun.err) == (True, False)

    fields = f'"project": "{project}", "commit": "{start_commit}", "end_commit": "{end_commit}"'
    cli("import", write_file(tmp_path / "e.jsonl", f'{{"id": "e1", "task": "Fix it.", {fields}}}'))
    assert "e1: valid" in cli("canary", "new", "--from-episode", "e1").out

    cli("data", "forget", "--project", project, "--yes")
    assert not get_history_cache(home, project).exists()


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_local_case_uses_the_installed_environment_but_not_the_checkout(project):
    write_file(project / ".gitignore", ".venv")
    write_file(project / "src/greeter.py", "GREETING = 'helo'")
    write_file(project / "test_greeter.py", PYTHON_TESTS % "helo")
    skill_directory = write_skill(project / ".claude/skills", "greeting")
    create_repository(project)
    write_file(project / "src/greeter.py", "GREETING = 'hello'")
    write_file(project / "test_greeter.py", PYTHON_TESTS % "hello")
    commit_all(project)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    [packages] = project.glob(".venv/lib/*/site-packages")
    write_file(packages / "dependency.py", "")
    write_file(packages / "editable.pth", str(project / "src"))

    solution = "echo \"GREETING = 'hello'\" > src/greeter.py"
    is_isolated = (
        f"python -c 'import dependency' && ! cat {project}/src/greeter.py {project}/.git/HEAD "
        f"2>/dev/null | grep . && ! touch {packages}/new && [ ! -e .claude/skills/*/SKILL.md ]"
    )
    with open_workspace() as workspace, LocalRunner() as runner:
        arguments = (workspace, "CLAUDE.md", None, project, runner, "local", None)
        [case] = find_history_tasks(*arguments, lambda _: "Correct the greeting.")
        assert (case.instruction, case.origin) == ("Correct the greeting.", "model-written")
        assert find_history_tasks(*arguments, None) == [case]
        rewards = [
            runner.run_task(
                case, create_agent(command=command), build_control_arm(skill_directory)
            ).reward
            for command in (f"{is_isolated} && {solution}", ": > test_greeter.py")
        ]
        assert rewards == [1, 0]
        assert count_history_candidates(workspace, "pdf", "Fill in PDF forms.", project) == 0


def test_errors_name_the_fix(cli, project, skills):
    def get_error(*arguments):
        return cli("canary", "new", *arguments, code=1).err

    assert "exactly one of" in get_error()
    assert "SKILL needs --from-history" in get_error("pdf", "--from-episode", "e1")
    assert "not in a git repository" in get_error("--from-history")
    create_repository(project)
    assert "both source and test files" in get_error("--from-history")
    write_file(project / "app.py", "fixed")
    write_file(project / "test_app.py", "checked")
    commit_all(project)
    write_skill(skills, "pdf", "Fill in PDF forms.")
    assert "is relevant to pdf" in get_error("--from-history", "pdf")
    assert "not a valid image name" in get_error("--from-history", "--image", "a\nRUN b")
    assert "not a directory" in get_error("--from-history", "--tasks", "app.py")
