"""A minimal tool-calling agent. It runs on the host, so its API key never enters a container."""

import platform
import threading
import time
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

from skillcull.core.llm.client import (
    ChatClient,
    ContextFullError,
    EndpointError,
    IncompleteReplyError,
)
from skillcull.core.llm.completions import ChatMessage, ChatReply, ChatToolCall
from skillcull.core.utils.daemon_thread import run_in_daemon_thread
from skillcull.core.utils.text import decode_text
from skillcull.sandboxes.agents.base import AgentContext, SandboxAgent
from skillcull.sandboxes.agents.tools import AgentTools
from skillcull.sandboxes.agents.transcript import (
    AgentAction,
    AgentTurn,
    truncate_middle,
)
from skillcull.sandboxes.backends.docker.cancellation import wait_for_result
from skillcull.sandboxes.backends.local.sandbox import LocalSandbox
from skillcull.sandboxes.backends.protocol import CommandResult
from skillcull.sandboxes.cases.case import EvalCase
from skillcull.sandboxes.errors import ModelFaultError

if TYPE_CHECKING:
    from skillcull.sandboxes.backends.docker.sandbox import DockerSandbox

MAX_TURNS = 40
COMMAND_TIMEOUT_SECONDS = 180
MAX_COMMAND_OUTPUT = 8_000
MAX_CONSECUTIVE_TRUNCATIONS = 2

_TRUNCATION_NOTICE = (
    "Your reply reached the output token limit, and none of its tool calls were run. "
    "Continue the task in shorter steps."
)


@dataclass(frozen=True, kw_only=True)
class BuiltinAgent(SandboxAgent):
    instruction_file_names = ("AGENTS.md",)

    client: ChatClient

    @property
    def identity_settings(self) -> list[str]:
        return [self.client.url.partition("?")[0].rstrip("/")]

    @property
    def secrets(self) -> list[str]:
        return [*super().secrets, self.client.api_key or ""]

    def solve_task(self, context: AgentContext) -> None:
        try:
            self._run_turns(context)
        except EndpointError as error:
            raise ModelFaultError(str(error)) from None

    def complete_text(self, prompt: str) -> str:
        try:
            return self.client.request_completion([{"role": "user", "content": prompt}]).text
        except EndpointError as error:
            raise ModelFaultError(str(error)) from None

    def _run_turns(self, context: AgentContext) -> None:
        sandbox, task, transcript = context.sandbox, context.task, context.transcript
        deadline = time.monotonic() + task.agent_timeout_seconds

        def run_command(command: str) -> CommandResult:
            timeout_seconds = min(COMMAND_TIMEOUT_SECONDS, deadline - time.monotonic())
            variables = self.build_variables(task, tools.skills_directory)
            return sandbox.run_command(command, max(timeout_seconds, 0), variables)

        tools = AgentTools(run_command, context.skills, transcript.reads)
        if isinstance(sandbox, LocalSandbox):
            stopped, environment = sandbox.stopped, f"a sandbox on {platform.system()}"
            directory = str(sandbox.skills_directory)
            tools = replace(tools, skills_directory=directory, environment=environment)
        else:
            stopped = cast("DockerSandbox", sandbox).engine.stopped
        messages: list[ChatMessage] = [
            {"role": "system", "content": tools.system_prompt + _format_instructions(context)},
            {"role": "user", "content": task.instruction},
        ]
        truncation_count = 0
        for turn_number in range(1, MAX_TURNS + 1):
            try:
                reply, deadline = self._request_reply(stopped, messages, tools, deadline)
                truncation_count = 0
            except IncompleteReplyError as error:
                reply, truncation_count = error.reply, truncation_count + 1
                if not reply.is_truncated or truncation_count > MAX_CONSECUTIVE_TRUNCATIONS:
                    transcript.add_tokens(reply.token_count)
                    raise
            except (TimeoutError, ContextFullError) as error:
                transcript.stop_detail = _describe_exhausted_limit(
                    error, has_completed_turn=turn_number > 1
                )
                return
            transcript.model_call_count = turn_number
            transcript.add_tokens(reply.token_count)
            transcript.turns.append(turn := AgentTurn(reply.text))
            if reply.is_truncated:
                messages += _build_truncation_messages(reply)
                continue
            if not reply.tool_calls:
                return
            messages.append(reply.message)
            for call in reply.tool_calls:
                messages.append(_execute_tool_call(call, tools, turn))
                if context.arm.stop_at_first_read and transcript.reads:
                    return
                if time.monotonic() > deadline:
                    transcript.stop_detail = "The agent timed out."
                    return
        transcript.stop_detail = f"The agent was stopped after {MAX_TURNS} turns."

    def _request_reply(
        self,
        stopped: threading.Event,
        messages: list[ChatMessage],
        tools: AgentTools,
        deadline: float,
    ) -> tuple[ChatReply, float]:
        """Return the reply and the new deadline: retry delays are not charged to the agent."""
        delays: list[float] = []
        future = run_in_daemon_thread(
            lambda: self.client.request_completion(messages, tools.definitions, delays.append)
        )
        while True:
            try:
                reply = wait_for_result(stopped, future, deadline + sum(delays))
                return reply, deadline + sum(delays)
            except TimeoutError:
                if time.monotonic() > deadline + sum(delays):
                    raise


def _format_instructions(context: AgentContext) -> str:
    """Return the `AGENTS.md` that the arm or the case provides, as a suffix of the prompt."""
    case_files = context.task.files if isinstance(context.task, EvalCase) else {}
    content = context.arm.workspace_files.get("AGENTS.md", case_files.get("AGENTS.md"))
    return f"\n\nThe project's instructions:\n{decode_text(content)}" if content else ""


def _build_truncation_messages(reply: ChatReply) -> list[ChatMessage]:
    """Return the truncated reply without its possibly incomplete tool calls, and a notice."""
    message = {name: value for name, value in reply.message.items() if name != "tool_calls"}
    return [
        message | {"content": message["content"] or "[Truncated.]"},
        {"role": "user", "content": _TRUNCATION_NOTICE},
    ]


def _execute_tool_call(call: ChatToolCall, tools: AgentTools, turn: AgentTurn) -> ChatMessage:
    action = AgentAction(call.id, call.name, call.arguments, is_command=call.name == "shell")
    turn.actions.append(action)
    action.result = tools.call_tool(call.name, call.arguments)
    content = (
        truncate_middle(action.result, MAX_COMMAND_OUTPUT) if action.is_command else action.result
    )
    return {"role": "tool", "tool_call_id": call.id, "content": content or "[No output.]"}


def _describe_exhausted_limit(
    error: TimeoutError | ContextFullError, has_completed_turn: bool
) -> str:
    """Describe a timeout or context overflow. Before the first turn, raise it as a fault."""
    if isinstance(error, ContextFullError):
        if has_completed_turn:
            return "The agent exceeded the model's context window."
        raise error
    if has_completed_turn:
        return "The agent timed out."
    raise ModelFaultError("The model did not respond within the task's agent timeout.")
