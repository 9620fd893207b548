"""OpenCode."""

import json

from .agent import DUMMY_KEY, RealAgent, format_json
from .model import URL
from .steps import McpStep, NativeSkillStep, ShellStep, SubagentStep, ToolCallStep, WriteStep


class OpenCode(RealAgent):
    program = "opencode"
    session_key = "sessionID"
    prompt_on_stdin = True  # It puts quotes around an argument that holds a space.

    def get_environment(self):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{URL}/v1", "apiKey": DUMMY_KEY},
            "models": {"model": {}},
        }
        config = {"model": "scripted/model", "provider": {"scripted": provider}}
        return {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            # There is no network for the packages that it installs at start-up.
            "npm_config_offline": "true",
        }

    def get_settings_files(self):
        # OpenCode rewrites a configuration that has no `$schema`.
        settings = {"$schema": "https://opencode.ai/config.json"}
        return {".config/opencode/opencode.json": format_json(settings)}

    def build_arguments(self, prompt, session_id, flags):
        return [
            *["run", "--format", "json"],
            *(["--session", session_id] if session_id else []),
            *flags,
        ]

    def format_mcp_tool_name(self, server, tool):
        return f"{server}_{tool}"

    def build_tool_call(self, step):
        match step:
            case ShellStep(command):
                return ToolCallStep("bash", {"command": command, "description": "Run a command"})
            case WriteStep(path, text):
                return ToolCallStep(
                    "write", {"filePath": str(self.project / path), "content": text}
                )
            case McpStep(server, tool, arguments):
                return ToolCallStep(self.format_mcp_tool_name(server, tool), arguments)
            case NativeSkillStep(name):
                return ToolCallStep("skill", {"name": name})
            case SubagentStep():
                task = {"description": "Help", "prompt": "Help with the task."}
                return ToolCallStep("task", task | {"subagent_type": "general"})
