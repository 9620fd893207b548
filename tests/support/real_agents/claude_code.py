"""Claude Code."""

from .agent import DUMMY_KEY, RealAgent, format_json
from .model import URL
from .steps import McpStep, NativeSkillStep, ShellStep, SubagentStep, ToolCallStep, WriteStep


class ClaudeCode(RealAgent):
    program = "claude"

    def get_environment(self):
        return {
            "ANTHROPIC_BASE_URL": URL,
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def get_settings_files(self):
        return {".claude/settings.json": format_json({"theme": "dark"})}

    def build_arguments(self, prompt, session_id, flags):
        return [
            *["-p", prompt, "--output-format", "stream-json", "--verbose"],
            *["--permission-mode", "default", "--allowedTools", "Bash,Write,Skill,Agent"],
            *(["--resume", session_id] if session_id else []),
            *flags,
        ]

    def format_mcp_tool_name(self, server, tool):
        return f"mcp__{server}__{tool}"

    def build_tool_call(self, step):
        match step:
            case ShellStep(command):
                return ToolCallStep("Bash", {"command": command})
            case WriteStep(path, text):
                return ToolCallStep(
                    "Write", {"file_path": str(self.project / path), "content": text}
                )
            case McpStep(server, tool, arguments):
                return ToolCallStep(self.format_mcp_tool_name(server, tool), arguments)
            case NativeSkillStep(name):
                return ToolCallStep("Skill", {"skill": name})
            case SubagentStep():
                task = {"description": "Help", "prompt": "Help with the task."}
                return ToolCallStep("Agent", task | {"run_in_background": False})
