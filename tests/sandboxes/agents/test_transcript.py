import json
from random import Random

from secret_forms import generate_samples

from skillcull.core.redaction.redactor import MASK
from skillcull.sandboxes.agents.transcript import (
    AgentAction,
    AgentTurn,
    RunTranscript,
    TranscriptRedactor,
    build_atif_steps,
)


def test_every_secret_format_is_redacted_in_trajectories():
    for text, value in generate_samples(Random(0)):
        turn = AgentTurn(text, [AgentAction("call", "bash", {"command": text}, result=text)])
        assert value not in json.dumps(
            build_atif_steps(text, RunTranscript([turn]), TranscriptRedactor([]))
        ), text


def test_argument_names_and_granted_values_identify_secrets():
    arguments = {"password": "swordfish", "query": ["find granted-value"]}
    expected = {"password": MASK, "query": [f"find {MASK}"]}
    assert TranscriptRedactor(["granted-value"]).redact_value(arguments) == expected
