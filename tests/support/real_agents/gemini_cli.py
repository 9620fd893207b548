"""Gemini CLI."""

from .agent import DUMMY_KEY, RealAgent, format_json
from .model import URL
from .steps import McpStep, NativeSkillStep, ShellStep, ToolCallStep, WriteStep


class GeminiCli(RealAgent):
    program = "gemini"

    def get_environment(self):
        return {"GOOGLE_GEMINI_BASE_URL": URL, "GEMINI_API_KEY": DUMMY_KEY}

    def get_settings_files(self):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        return {
            ".gemini/settings.json": format_json(settings),
            ".gemini/trustedFolders.json": format_json({str(self.project): "TRUST_FOLDER"}),
        }

    def build_arguments(self, prompt, session_id, flags):
        return [
            *["-p", prompt, "-o", "stream-json"],
            *["-m", "gemini-2.5-pro"],  # A named model skips the router's extra request.
            *["--approval-mode", "auto_edit"],  # Also lets a shell command redirect its output.
            *["--allowed-tools", "run_shell_command,activate_skill"],
            *(["--resume", session_id] if session_id else []),
            *flags,
        ]

    def format_mcp_tool_name(self, server, tool):
        return f"mcp_{server}_{tool}"

    def build_tool_call(self, step):
        match step:
            case ShellStep(command):
                return ToolCallStep("run_shell_command", {"command": command})
            case WriteStep(path, text):
                return ToolCallStep(
                    "write_file", {"file_path": str(self.project / path), "content": text}
                )
            case McpStep(server, tool, arguments):
                return ToolCallStep(self.format_mcp_tool_name(server, tool), arguments)
            case NativeSkillStep(name):
                return ToolCallStep("activate_skill", {"name": name})
