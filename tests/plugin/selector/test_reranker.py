import time
from types import SimpleNamespace

import pytest
from containers import build_tool_call, serve_scripted_model
from testutils import write_file

from skillcull.plugin.selector.reranker import rerank_skills

READ_SECOND = '<tool_call>{"name": "read_skill", "arguments": {"name": "second"}}</tool_call>'


@pytest.mark.parametrize(
    ("reply", "delay_seconds", "expected_first"),
    [
        ({"content": READ_SECOND, "finish_reason": "stop"}, 0, "second"),
        (build_tool_call("read_skill", name="second"), 0, "second"),
        ({"content": READ_SECOND, "finish_reason": "length"}, 0, "first"),
        ((429, "Slow down", {"Retry-After": "60"}), 0, "first"),
        (READ_SECOND, 3, "first"),
    ],
)
def test_only_a_complete_reply_within_the_timeout_reorders(
    home, reply, delay_seconds, expected_first
):
    skills = [SimpleNamespace(name=name, description="A skill.") for name in ("first", "second")]
    requests = []

    def respond(request):
        requests.append(request)
        time.sleep(delay_seconds)
        return reply

    with serve_scripted_model(respond) as url:
        write_file(home.settings, f'[selector]\nurl = "{url}"\nseconds = 2')
        assert next(rerank_skills(home, "selector", "A task.", skills)).name == expected_first
    assert [request["tool_choice"] for request in requests] == ["none"]
