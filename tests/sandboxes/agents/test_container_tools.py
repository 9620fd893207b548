import threading

import httpx2
from containers import needs_docker

from skillcull.sandboxes.agents.base import AgentContext
from skillcull.sandboxes.agents.container_tools import ContainerTools
from skillcull.sandboxes.agents.tool_server import serve_tools
from skillcull.sandboxes.agents.transcript import RunTranscript
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.backends.docker.sandbox import open_sandbox


def test_server_calls_a_tool_only_with_its_token():
    def double_text(text: str) -> str:
        return text * 2

    parameters = {"name": "Double", "arguments": {"text": "a"}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": parameters}
    with serve_tools({"Double": double_text}) as endpoint, httpx2.Client(trust_env=False) as http:
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            assert http.post(endpoint.url, json=request, headers=headers).status_code == 401
        assert not endpoint.has_connected.is_set()
        headers = {"Authorization": f"Bearer {endpoint.token}"}
        result = http.post(endpoint.url, json=request, headers=headers).json()["result"]
    assert result["content"][0]["text"] == "aa"


@needs_docker
def test_tools_report_bad_input_and_end_a_running_command(engine, create_task):
    task = create_task()
    with open_sandbox(engine, task) as sandbox:
        context = AgentContext(sandbox, task, Arm(), RunTranscript())
        tools = ContainerTools(sandbox, context, {}, {"/app/skills/other/SKILL.md": "Is other."})
        assert tools.describe_skills() == "- other: Is other."
        tools.write_file("skills/other/SKILL.md", "a\r\n'$b'\na")
        assert tools.read_skill("other").endswith("/app/skills/other\n\na\r\n'$b'\na")
        assert "occurs 2 times" in tools.edit_file("skills/other/SKILL.md", "a", "c")
        assert tools.read_file("missing").startswith("Error:")
        assert tools.run_shell("a\0b").startswith("Error:")
        assert context.transcript.reads == []
        thread = threading.Thread(target=tools.run_shell, args=["touch /started; sleep 600"])
        thread.start()
        while not sandbox.stat_path("/started"):
            thread.join(0.05)
        tools.close()
        thread.join()
        assert tools.actions[-1].result.endswith("exited with code 137.]")
        assert tools.run_shell(":") == "Error: The run has ended."
