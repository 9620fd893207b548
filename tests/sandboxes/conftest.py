import itertools

import pytest
from containers import make_task

from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.backends.docker.engine import DockerEngine
from skillcull.sandboxes.runners.harbor import run_task
from skillcull.sandboxes.tasks.loader import load_tasks


@pytest.fixture
def engine():
    with DockerEngine() as opened:
        yield opened


@pytest.fixture
def create_task(tmp_path):
    """Create a task that, by default, `echo done > answer` passes."""
    counter = itertools.count()

    def create(test="grep -q done answer", solution=None, files=None, **options):
        directory = tmp_path / f"task-{next(counter)}"
        make_task(directory, "Write done to answer.", test, solution, **options)
        for name, text in (files or {}).items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_text(text)
        return load_tasks(directory)[0]

    return create


@pytest.fixture
def run_agent_command(engine, create_task):
    """Run a shell command as the agent on a new task."""

    def run(command, skills=None, **options):
        return run_task(engine, create_task(**options), create_agent(command=command), skills or {})

    return run
