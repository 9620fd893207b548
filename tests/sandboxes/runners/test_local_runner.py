"""`LocalRunner` with a shell command, and with the built-in agent."""

import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from real_agents import TextStep, ToolCallStep
from real_agents.model import ScriptedModelServer

from skillcull.core.errors import ConfigurationError
from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.cases.case import EvalCase, SetupScript
from skillcull.sandboxes.cases.checks import ScriptCheck
from skillcull.sandboxes.runners.local import LocalRunner, find_local_sandbox_error

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")

SKILL = b"---\nname: answering\ndescription: Tells how to answer.\n---\nThe word is plugh.\n"
SKILLS = {"answering": {"SKILL.md": SKILL}}
TREATED, CONTROL = Arm(SKILLS, SKILLS), Arm({}, SKILLS)


def create_case(**fields):
    check = ScriptCheck(name="answer", command="grep -q plugh answer")
    return EvalCase(name="case", digest="0", instruction="Answer.", checks=(check,), **fields)


@pytest.fixture
def runner():
    with LocalRunner() as opened:
        yield opened


def test_only_the_treated_arm_can_find_the_skill(runner, tmp_path):
    source = tmp_path / "visible/answering"
    source.mkdir(parents=True)
    (source / "SKILL.md").write_bytes(SKILL)
    case = create_case(
        files={"skills/answering/SKILL.md": SKILL, "skills/other/SKILL.md": b"other\n"},
        hidden_paths=(source,),
        readable_paths=(source.parent,),
        variables={"PROJECT": "$WORKSPACE/skills"},
    )
    command = f"cat $SKILLS_DIR/*/* $PROJECT/*/* {source}/* 2>/dev/null | tee answer"
    agent = create_agent(command=command)
    copies = runner.check_arm(case, agent, CONTROL)
    treated, control = (runner.run_task(case, agent, arm) for arm in (TREATED, CONTROL))
    assert copies == ["skills/answering/SKILL.md in the workspace"]
    assert (treated.reward, treated.reads) == (1, ["answering"])
    assert (control.reward, control.reads, control.output) == (0, [], "other\n")


def test_a_setup_script_never_sees_a_removed_instruction_file(runner):
    case = create_case(files={"AGENTS.md": b"plugh"}, setup=SetupScript("cat * > answer; :", {}))
    agent = create_agent(command=":")
    assert runner.run_task(case, agent, Arm()).reward == 1
    assert runner.run_task(case, agent, Arm(workspace_files={"AGENTS.md": None})).reward == 0


def test_a_setup_script_that_fails_or_installs_the_skill_is_reported(runner):
    failing = create_case(setup=SetupScript("echo no input; exit 2", {}))
    assert "exited with code 2. no input" in runner.find_task_error(failing)
    installing = create_case(setup=SetupScript("mv draft guide.md", {"draft": SKILL}))
    assert runner.find_task_error(installing) is None
    with pytest.raises(ConfigurationError, match=r"guide\.md"):
        runner.check_arm(installing, create_agent(command=":"), CONTROL)


def test_a_harbor_task_and_a_missing_client_are_refused(runner, create_task, monkeypatch):
    assert "--sandbox docker" in runner.find_task_error(create_task())
    assert find_local_sandbox_error(create_agent(command=":")) is None
    monkeypatch.setenv("PATH", "")
    assert "npm install -g" in find_local_sandbox_error(create_agent(command="claude"))


def test_leaving_the_runner_aborts_its_runs_and_removes_their_directories(tmp_path):
    agent = create_agent(command=f"touch {tmp_path.name}; sleep 600")
    with ThreadPoolExecutor() as pool, LocalRunner() as runner:
        future = pool.submit(runner.run_task, create_case(), agent, Arm())
        while not (markers := list(Path("/tmp").glob(f"scratch-*/work/{tmp_path.name}"))):
            assert not future.done(), future.result().detail
            time.sleep(0.02)
    assert not markers[0].parents[1].exists()
    assert (future.result().fault, future.result().detail) == (
        "sandbox",
        "The run was interrupted.",
    )


def test_the_builtin_agent_works_locally_and_stops_at_the_first_read(runner):
    steps = [
        ToolCallStep("read_skill", {"name": "answering"}),
        ToolCallStep("shell", {"command": "cp $SKILLS_DIR/answering/SKILL.md answer"}),
    ]
    listener = socket.create_server(("127.0.0.1", 0))
    agent = create_agent(endpoint=f"http://127.0.0.1:{listener.getsockname()[1]}/v1", model="m")
    case = create_case(files={"AGENTS.md": b"Be brief."})

    def respond(request):
        return request.select_step(steps) if request.tools else TextStep("a reply")

    with ScriptedModelServer(listener, respond) as model:
        complete = runner.run_task(case, agent, TREATED)
        stopped = runner.run_task(case, agent, Arm(SKILLS, stop_at_first_read=True))
        assert agent.complete_text("A prompt") == "a reply"
    assert (complete.reward, complete.turn_count) == (1, 3)
    assert (stopped.reads, stopped.turn_count) == (["answering"], 1)
    assert "Be brief." in model.requests[0].text
    assert "container" not in model.requests[0].text
