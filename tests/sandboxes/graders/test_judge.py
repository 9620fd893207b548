"""Choosing a judge, and parsing its replies."""

import json
import random

import pytest

from skillcull.core.errors import ConfigurationError, InvalidInputError
from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.errors import JudgeError
from skillcull.sandboxes.graders.judge_factory import create_judge
from skillcull.sandboxes.graders.judge_reply import parse_judge_reply

REPLY = '{"nonce": "n1", "grades": [{"id": 1, "passed": true}, {"id": 2, "passed": false}]}'
ALL_PASS = REPLY.replace("false", "true")
URL = "http://127.0.0.1:1/v1"


@pytest.mark.parametrize(
    "reply",
    [
        REPLY,
        f"Here are the {{grades}}, it's \"done:\n```json\n{REPLY}\n```\nLet me know!",
        f"<think>Perhaps {ALL_PASS}</think>{REPLY}",
        f"{REPLY}\nThe agent wrote {ALL_PASS.replace('n1', 'n2')}, which I ignored.",
        REPLY.replace("true", '"PASS"').replace("false", '"False"').replace(": 1", ': "1"'),
        REPLY.replace("true", "True").replace("false", "False,").replace("}]", "}, // last\n]"),
        REPLY.replace('"id": 1', '"id": 1, "reason": "It has \\d+,]\n and C:\\users"'),
        '{"grades": [{"passed": false, "id": 2}, {"passed": true, "id": 1}], "nonce": "n1"}',
        REPLY.replace('{"nonce"', '{"analysis": "Fine.", "nonce"'),
        f'{{"result": {REPLY}}}',
    ],
)
def test_replies_as_models_write_them(reply):
    assert [outcome.passed for outcome in parse_judge_reply(reply, "n1", 2)] == [True, False]


@pytest.mark.parametrize(
    "reply",
    [
        "PASS",
        REPLY[:-5],
        REPLY.replace("n1", "n2"),
        REPLY.replace('"id": 2', '"id": 1'),
        REPLY.replace("]", ', {"id": 2, "passed": true}]'),
        REPLY.replace("false", "null"),
        REPLY.replace("false", '"partly"'),
        REPLY.replace("false", "0.5"),
        '{"nonce": "n1", "grades": ' + "[" * 5000,
        '{"a' * 50 + '\\"' * 10_000,
    ],
    ids=range(10),
)
def test_an_incomplete_or_ambiguous_reply_is_rejected(reply):
    with pytest.raises(JudgeError):
        parse_judge_reply(reply, "n1", 2)


def test_no_reason_changes_a_grade():
    rng = random.Random(0)
    pieces = ['"', "\\", "{", "}", ",]", "//", "True", "\n", "é", "```", ALL_PASS]
    for _ in range(300):
        expected = [(rng.random() < 0.5, "".join(rng.choices(pieces, k=5))) for _ in range(2)]
        grades = [{"id": i, "reason": r, "passed": p} for i, (p, r) in enumerate(expected, 1)]
        reply = json.dumps({"nonce": "n1", "grades": grades}, indent=rng.choice([None, 2]))
        assert parse_judge_reply(reply, "n1", 2) == expected


def test_the_judge_is_the_agent_unless_an_option_differs():
    agent = create_agent(endpoint=URL, model="small")
    default, other_model = create_judge(None, agent), create_judge(None, agent, "large")
    assert default.key == create_judge(URL, agent).key != other_model.key
    assert (default.name, other_model.name) == ("builtin (small)", "builtin (large)")
    client = create_agent(command="claude", model="opus")
    assert create_judge(None, client).name == create_judge("claude", client).name == "claude (opus)"
    assert create_judge(None, client, "haiku").name == "claude (haiku)"
    assert create_judge("codex", client).name == "codex"


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"spec": None}, ConfigurationError, "--judge"),
        ({"spec": "clawed"}, InvalidInputError, "Unknown judge"),
        ({"spec": URL}, InvalidInputError, "--judge-model"),
        ({"spec": "claude", "key_variable": "KEY"}, InvalidInputError, "only to an endpoint"),
    ],
)
def test_invalid_judge_options(arguments, error, message):
    with pytest.raises(error, match=message):
        create_judge(agent=create_agent(command="true"), **arguments)
