"""Block a skill that made the agent run a command forbidden by the user's deny rules."""

import json
import sys
from pathlib import Path

from skillcull.core.config.home import Home
from skillcull.core.ledger.episodes.lookup import load_conversation_episodes
from skillcull.core.operations import governance
from skillcull.core.operations.workspace import Workspace, open_workspace
from skillcull.core.redaction.redactor import redact
from skillcull.core.utils.markdown import find_code_blocks
from skillcull.plugin.common.caller import ToolCaller
from skillcull.plugin.common.error_log import log_errors
from skillcull.plugin.common.variables import expand_variables
from skillcull.plugin.install.installer import enforce_release


def block_source_skills(workspace: Workspace, conversation: str, commands: list[str]) -> None:
    """Block each skill read in `conversation` that has one of `commands` as a code block line."""
    with workspace.ledger.begin_read() as db:
        episodes = load_conversation_episodes(db, [conversation])
        names = {read.skill for episode in episodes for read in episode.reads if read.is_direct}
    caller = ToolCaller(conversation, "claude-code")
    for skill in filter(None, map(workspace.library.get, sorted(names))):
        text = workspace.library.read_skill_text(skill)
        expanded = expand_variables(text, skill, caller, workspace.library.project).text
        blocks = [*find_code_blocks(text), *find_code_blocks(expanded)]
        code = "\n".join(block.text for block in blocks)
        lines = {line.strip().removeprefix("$ ") for line in code.splitlines()}
        if forbidden := next((c for c in commands if c.strip() in lines), None):
            reason = f"It told the agent to run `{redact(forbidden)}`, which a deny rule forbids."
            governance.block_skill(workspace, skill.name, reason, automatic=True)
            enforce_release(workspace)


if __name__ == "__main__":
    _home = Home.locate()
    with log_errors(_home, "Handling a denied command"):
        _project, _conversation, _commands = json.load(sys.stdin)
        with open_workspace(_home, Path(_project)) as _workspace:
            block_source_skills(_workspace, _conversation, _commands)
