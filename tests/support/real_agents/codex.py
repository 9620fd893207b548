"""Codex, with its default model, which calls tools from JavaScript."""

import json
import shlex

from .agent import DUMMY_KEY, RealAgent
from .model import URL
from .steps import McpStep, NativeSkillStep, ShellStep, ToolCallStep, WriteStep

CONFIG = f"""\
model_provider = "scripted"

[model_providers.scripted]
name = "Scripted"
base_url = "{URL}/v1"
wire_api = "responses"
env_key = "SCRIPTED_API_KEY"

[projects.{{project}}]
trust_level = "trusted"
"""


class Codex(RealAgent):
    program = "codex"
    session_key = "thread_id"
    # Set to False to see what a user gets before trusting the hooks.
    trust_hooks = True

    def get_environment(self):
        return {"SCRIPTED_API_KEY": DUMMY_KEY}

    def get_settings_files(self):
        return {".codex/config.toml": CONFIG.format(project=json.dumps(str(self.project)))}

    def build_arguments(self, prompt, session_id, flags):
        return [
            *["exec", "--json", "--skip-git-repo-check", "--sandbox", "workspace-write"],
            *(["--dangerously-bypass-hook-trust"] if self.trust_hooks else []),
            *flags,
            *(["resume", session_id] if session_id else []),
            prompt,
        ]

    def format_mcp_tool_name(self, server, tool):
        return f"mcp__{server}__{tool}"

    def build_tool_call(self, step):
        match step:
            case ShellStep(command):
                return javascript("exec_command", {"cmd": command})
            case WriteStep(path, text):
                added = "".join(f"+{line}\n" for line in text.splitlines())
                patch = f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch"
                return javascript("apply_patch", patch)
            case McpStep(server, tool, arguments):
                return javascript(self.format_mcp_tool_name(server, tool), arguments)
            case NativeSkillStep(name):
                path = shlex.quote(str(self._find_skill_file(name)))
                if not self.project.is_absolute():  # A canary installs it in a private home.
                    path = f"~/.agents/skills/{name}/SKILL.md"
                return self.build_tool_call(ShellStep(f"cat {path}"))

    def _find_skill_file(self, name):
        """Codex has no skill tool: its model reads the file."""
        paths = [
            root / directory / "skills" / name / "SKILL.md"
            for root in (self.project, self.home)
            for directory in (".agents", ".codex")
        ]
        return next((path for path in paths if path.exists()), paths[0])


def javascript(tool, arguments):
    return ToolCallStep("exec", f"text(await tools.{tool}({json.dumps(arguments)}));")
