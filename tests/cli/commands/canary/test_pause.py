"""A usage limit pauses `canary run`, and the same command resumes it."""

import json
import shutil

import pytest
from testutils import write_file, write_skill

from skillcull.sandboxes.agents.command import CommandAgent
from skillcull.sandboxes.errors import UsageLimitError


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_usage_limit_exits_with_75_and_no_run_is_repeated(cli, skills, monkeypatch):
    case = {"prompt": "Answer.", "assertions": [{"type": "contains", "value": "done"}]}
    write_file(write_skill(skills, "s") / "evals/evals.json", json.dumps([case]))
    solve_task, contexts = CommandAgent.solve_task, []

    def fail_fourth_call(agent, context):
        contexts.append(context)
        if len(contexts) == 4:
            raise UsageLimitError("It resets at 5pm.")
        solve_task(agent, context)

    monkeypatch.setattr(CommandAgent, "solve_task", fail_fourth_call)
    command = ("canary", "run", "s", "--agent", "echo done", "--rounds", 3, "--jobs", 1, "-y")
    assert "resets at 5pm" in cli(*command, "--fail-on", "undecided", code=75).out
    result = cli(*command, "--json").json
    assert (result["runs"], result["paused"], result["faults"], len(contexts)) == (6, None, {}, 7)
