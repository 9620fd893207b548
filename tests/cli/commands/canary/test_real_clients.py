"""One command in a new home, with each real client and a scripted model."""

import json
import os
import shutil

import pytest
from real_agents import AGENTS, ClaudeCode, NativeSkillStep, TextStep
from scripted_judge import answer_judge_prompt, parse_judge_prompt
from testutils import write_file, write_skill

pytestmark = pytest.mark.skipif(
    "SKILLCULL_TEST_AGENTS" not in os.environ or not shutil.which("bwrap"),
    reason="needs SKILLCULL_TEST_AGENTS and bubblewrap",
)

CASES = {"evals": [{"id": 1, "prompt": "Say the word.", "assertions": ["It says the right word."]}]}


def respond(request):
    grades = answer_judge_prompt(request.text, lambda _, work: "plugh" in work)
    if grades or not request.tools:
        return TextStep(grades or json.dumps(CASES))
    if "magic-word" in request.text and not request.tool_results:
        return NativeSkillStep("magic-word")
    return TextStep("It is plugh." if "Answer with plugh" in request.text else "I do not know.")


@pytest.mark.parametrize("client", AGENTS)
def test_installed_skill_gets_a_judged_result_with_no_options(client, user_home, project):
    agent = client(user_home, project)
    agent.prepare()
    root = user_home / (".claude" if client is ClaudeCode else ".agents") / "skills"
    skill = write_skill(root, "magic-word", "Knows the password.", "Answer with plugh.")
    if client is not ClaudeCode:  # which drafts the cases instead
        write_file(skill / "evals/evals.json", json.dumps(CASES))
    arguments = ("canary", "run", "magic-word", "--rounds", "1", "-y", "--json")
    run = agent.run_skillcull(*arguments, respond=respond)
    assert run.returncode == 0, run.stderr
    assert f"Agent    {client.program}" in run.stderr
    result = json.loads(run.stdout)
    assert [(task["treated"], task["control"]) for task in result["tasks"]] == [(1, 0)]
    assert (result["source"], result["read_rate"]) == ("judged", 1)
    assert result["case_origin"] == ("model-written" if client is ClaudeCode else "author")
    requests = [request.text for request in run.model_requests]
    judge_prompts = [text for text in requests if parse_judge_prompt(text)]
    assert not any("Answer with plugh" in text or "magic-word" in text for text in judge_prompts)
    assert [text for text in requests if "right word" in text] == judge_prompts
