"""Run real coding agents offline against a scripted model.

agent = ClaudeCode(home, project)
agent.prepare()
run = agent.run("Fix it", [McpStep("skillcull", "read_skill", {"name": "pdf"})])
assert agent.format_mcp_tool_name("skillcull", "read_skill") in run.tools

run = agent.run_skillcull(
    "canary", "run", "pdf", "-y", respond=lambda request: request.select_step([ShellStep("ls")])
)
"""

from .agent import RealAgent
from .claude_code import ClaudeCode
from .codex import Codex
from .gemini_cli import GeminiCli
from .isolation import RealAgentRun
from .opencode import OpenCode
from .steps import (
    ErrorStep,
    McpStep,
    NativeSkillStep,
    ShellStep,
    SubagentStep,
    TextStep,
    ToolCallStep,
    WriteStep,
)

AGENTS = [ClaudeCode, Codex, GeminiCli, OpenCode]

__all__ = [
    "AGENTS",
    "ClaudeCode",
    "Codex",
    "ErrorStep",
    "GeminiCli",
    "McpStep",
    "NativeSkillStep",
    "OpenCode",
    "RealAgent",
    "RealAgentRun",
    "ShellStep",
    "SubagentStep",
    "TextStep",
    "ToolCallStep",
    "WriteStep",
]
