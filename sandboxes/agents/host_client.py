"""Run a client on the host with the user's login, while its tools execute in the container.

The login then never enters the container, and the container needs no network.
"""

import itertools
import json
import os
import posixpath
import re
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import tomlkit

from skillcull.sandboxes.agents.base import AgentContext, SandboxAgent
from skillcull.sandboxes.agents.cli_agent import CliAgent
from skillcull.sandboxes.agents.container_tools import ContainerTools
from skillcull.sandboxes.agents.tool_server import SERVER_NAME, ToolEndpoint, serve_tools
from skillcull.sandboxes.agents.transcript import AgentAction, AgentTurn, RunTranscript
from skillcull.sandboxes.backends.docker.sandbox import DockerSandbox
from skillcull.sandboxes.backends.local.launch import ClientLaunch, ScratchLayout
from skillcull.sandboxes.errors import EngineError

_CLIENTS_WITH_IMPORTS = ("claude", "gemini")
_IMPORT = re.compile(r"(?<!\S)@([\w./-]*\w)")
_MAX_INSTRUCTION_FILES = 50
_TOKEN_VARIABLE = "SKILLCULL_TOOL_TOKEN"
_TOOL_TIMEOUT_SECONDS = 24 * 3600  # The tools enforce the task's own timeout.
_ENVIRONMENT_PROMPT = (
    "You work in a Linux container, in the directory {workdir}. Reach it only through the tools of "
    f"the MCP server `{SERVER_NAME}`: any other directory that you were told of is not part of the "
    "task. Nobody will answer questions."
)
_SKILLS_PROMPT = (
    "These skills are available. When one applies to the task, load it with the Skill tool first."
)


@dataclass(frozen=True, kw_only=True)
class HostClientAgent(SandboxAgent):
    client: CliAgent
    image_skills: Mapping[str, str] = field(default_factory=dict)
    """The description of each skill that the image has, by the path of its entry file."""

    @property
    def secrets(self) -> list[str]:
        return self.client.secrets

    def solve_task(self, context: AgentContext) -> None:
        sandbox, transcript = context.sandbox, context.transcript
        assert isinstance(sandbox, DockerSandbox)
        listed_skills = {
            path: description
            for path, description in self.image_skills.items()
            if path.rsplit("/", 2)[0].endswith(self.client.home_skills_directory)
        }
        variables = self.build_variables(context.task)
        tools = ContainerTools(sandbox, context, variables, listed_skills)
        prompt = "\n\n".join(self._iter_prompt_sections(sandbox, context, tools))
        client_transcript = RunTranscript()
        threading.Thread(target=tools.watch_engine, daemon=True).start()
        try:
            with serve_tools(tools.functions) as endpoint:
                try:
                    self.client.run_on_host(
                        lambda layout: self._build_launch(layout, endpoint),
                        prompt,
                        context.task.agent_timeout_seconds,
                        client_transcript,
                        tools.stopped,
                    )
                finally:
                    tools.close()
        finally:
            transcript.turns += _merge_turns(client_transcript.turns, tools.actions)
            transcript.model_call_count = len(transcript.turns)
            transcript.token_count = client_transcript.token_count
            transcript.cost_usd = client_transcript.cost_usd
            transcript.stop_detail = client_transcript.stop_detail
        if tools.fault:
            raise tools.fault
        if not endpoint.has_connected.is_set():  # Both arms would fail for want of tools.
            raise EngineError(
                f"{self.name} did not connect to the container's tools. A managed policy may "
                "forbid MCP servers. Use --sandbox local, or --network and --env with an API key."
            )

    def _iter_prompt_sections(
        self, sandbox: DockerSandbox, context: AgentContext, tools: ContainerTools
    ) -> Iterator[str]:
        """Yield what the client would find itself if it ran in the container, and the task."""
        yield _ENVIRONMENT_PROMPT.format(workdir=sandbox.workdir)
        if skills := tools.describe_skills():
            yield f"{_SKILLS_PROMPT}\n{skills}"
        paths = [posixpath.join(sandbox.workdir, it) for it in self.client.instruction_file_names]
        for path in itertools.islice(paths, _MAX_INSTRUCTION_FILES):  # Imports extend the list.
            if text := sandbox.read_text(path):
                yield f"The project's instructions, from {path}:\n{text}"
                for name in _IMPORT.findall(text) if self.name in _CLIENTS_WITH_IMPORTS else ():
                    imported = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
                    paths += {imported}.difference(paths)
        yield f"The task:\n{context.task.instruction}"

    def _build_launch(self, layout: ScratchLayout, endpoint: ToolEndpoint) -> ClientLaunch:
        """Return the launch that has no tools, with those of `endpoint` added."""
        launch = self.client.build_text_launch(layout)
        arguments, files = list(launch.arguments), dict(launch.home_files)
        variables = {**launch.variables, _TOKEN_VARIABLE: endpoint.token}
        for name in ("NO_PROXY", "no_proxy"):
            hosts = variables.get(name) or os.environ.get(name) or os.environ.get(name.swapcase())
            variables[name] = f"{hosts or 'localhost'},127.0.0.1"
        headers = {"Authorization": f"Bearer {endpoint.token}"}
        timeout_ms = _TOOL_TIMEOUT_SECONDS * 1000
        match self.client.name:
            case "claude":
                server = {"type": "http", "url": endpoint.url, "headers": headers}
                files["mcp.json"] = json.dumps({"mcpServers": {SERVER_NAME: server}}).encode()
                arguments += [f"--mcp-config={layout.home / 'mcp.json'}"]
                arguments += [f"--allowedTools=mcp__{SERVER_NAME}"]
                variables |= {"MCP_TOOL_TIMEOUT": str(timeout_ms), "ENABLE_TOOL_SEARCH": "false"}
            case "codex":
                config = tomlkit.parse(files[".codex/config.toml"])
                config["mcp_servers"] = {
                    SERVER_NAME: {
                        "url": endpoint.url,
                        "bearer_token_env_var": _TOKEN_VARIABLE,
                        "required": True,
                        "tool_timeout_sec": _TOOL_TIMEOUT_SECONDS,
                        "default_tools_approval_mode": "approve",
                    }
                }
                files[".codex/config.toml"] = tomlkit.dumps(config).encode()
            case "gemini":
                settings = json.loads(files[".gemini/settings.json"])
                server_settings = {"httpUrl": endpoint.url, "headers": headers, "trust": True}
                settings["mcpServers"] = {SERVER_NAME: server_settings | {"timeout": timeout_ms}}
                settings["tools"]["core"] = [f"mcp_{SERVER_NAME}_*"]  # Every other tool is denied.
                files[".gemini/settings.json"] = json.dumps(settings).encode()
            case "opencode":
                settings = json.loads(variables["OPENCODE_CONFIG_CONTENT"])
                remote = {"type": "remote", "url": endpoint.url, "headers": headers, "oauth": False}
                settings["mcp"] = {SERVER_NAME: remote | {"timeout": timeout_ms}}
                settings["permission"][f"{SERVER_NAME}_*"] = "allow"
                variables["OPENCODE_CONFIG_CONTENT"] = json.dumps(settings)
        return replace(launch, arguments=arguments, variables=variables, home_files=files)


def _merge_turns(turns: list[AgentTurn], actions: list[AgentAction]) -> list[AgentTurn]:
    """Replace the client's record of its tool calls, whose format varies, with the server's."""
    pending = iter(actions)
    merged = [
        AgentTurn(turn.text, [action for _, action in zip(turn.actions, pending, strict=False)])
        for turn in turns
    ]
    index = len(merged) - bool(merged and not turns[-1].actions)
    merged[index:index] = [AgentTurn(actions=[action]) for action in pending]
    return merged
