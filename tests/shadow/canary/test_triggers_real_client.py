import json
import os
import shutil

import pytest
from real_agents import ClaudeCode, NativeSkillStep, TextStep
from testutils import write_skill

pytestmark = pytest.mark.skipif(
    "SKILLCULL_TEST_AGENTS" not in os.environ or not shutil.which("bwrap"),
    reason="needs SKILLCULL_TEST_AGENTS and bubblewrap",
)

QUERIES = [
    {"query": "request-for-tidy", "should_trigger": True},
    {"query": "request-for-plot", "should_trigger": True},
    {"query": "request-for-neither", "should_trigger": False},
]


def respond(request):
    if "near misses" in request.text:
        return TextStep(json.dumps(QUERIES))
    steps = [NativeSkillStep(name) for name in ("tidy", "plot") if f"for-{name}" in request.text]
    return request.select_step(steps)


def test_drafted_queries_run_in_the_library_and_are_reused(user_home, project):
    agent = ClaudeCode(user_home, project)
    agent.prepare()
    root = user_home / ".claude/skills"
    write_skill(root, "tidy", "Tidies CSV.", "The body of tidy.")
    write_skill(root, "plot", "Plots CSV.", "The body of plot.")
    arguments = ("canary", "run", "tidy", "--triggers", "--rounds", "1", "-y")
    run = agent.run_skillcull(*arguments, "--json", respond=respond)
    assert run.returncode == 0, run.stderr
    result = json.loads(run.stdout)
    assert [query["reads"] for query in result["queries"]] == [1, 0, 0]
    assert result["confusions"] == [{"skill": "plot", "read_instead": 1, "displaced": 0}]
    assert (result["origin"], result["library_size"]) == ("model-written", 2)
    assert not any("The body of" in r.text for r in run.model_requests if not r.tools)

    rerun = agent.run_skillcull(*arguments, respond=respond)
    assert "Confused with plot: read instead in 1 run." in rerun.stdout
    assert not rerun.model_requests
