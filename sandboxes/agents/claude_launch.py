"""Start Claude Code on the host with the user's login, and with nothing else of theirs."""

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from skillcull.sandboxes.agents.accounts.claude import (
    get_configured_login_directory,
    get_login_directory,
)
from skillcull.sandboxes.agents.logins import require_login
from skillcull.sandboxes.backends.local.launch import ClientLaunch, ScratchLayout
from skillcull.sandboxes.errors import ModelFaultError

_KEY_HELPER_TIMEOUT_SECONDS = 60
_ARGUMENTS = (
    *("-p", "--output-format=stream-json", "--verbose", "--no-session-persistence"),
    # A workspace's settings could start programs in the client, or redirect its requests.
    *("--setting-sources=user", "--strict-mcp-config"),
)
_VARIABLES = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_POLICY_SKILLS": "1",
    "ENABLE_CLAUDEAI_MCP_SERVERS": "false",
    # These two read files in the client's process, which can read the login.
    "CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1",
    "CLAUDE_CODE_DISABLE_IN_PROCESS_SHELL_READS": "1",
}
# The other tools reach the user's account, other sessions or a scheduler.
_TOOLS = (
    *("Agent", "Bash", "Edit", "Glob", "Grep", "NotebookEdit"),
    *("Read", "Skill", "TaskStop", "TodoWrite", "Write"),
)
_NETWORK_TOOLS = ("WebFetch", "WebSearch")


def build_task_launch(layout: ScratchLayout, model: str | None) -> ClientLaunch:
    tools = [*_TOOLS, *(_NETWORK_TOOLS if layout.network else ())]
    absent_skills = set(layout.tested_skill_names) - set(layout.skill_names)
    launch = _build_launch(
        layout,
        model,
        arguments=[
            f"--tools={','.join(tools)}",
            f"--add-dir={layout.workdir}",
            "--permission-mode=bypassPermissions",  # Deny rules still apply.
        ],
        variables={
            "IS_SANDBOX": "1",  # Root may bypass permissions only with this.
            "CLAUDE_CODE_SHELL": str(layout.confined_shell),
            "SHELL": str(layout.confined_shell),
            # With `--add-dir`, this loads the workspace's instructions without its settings.
            "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1",
        },
        settings={"skillOverrides": dict.fromkeys(sorted(absent_skills), "off")},
        allowed=tools,  # For organisations that disable `bypassPermissions`.
    )
    workspace_skills = {
        f".claude/skills/{path.parent.name}": path.parent
        for path in layout.workdir.glob(".claude/skills/*/SKILL.md")
        if path.parent.name not in (*layout.skill_names, *layout.tested_skill_names)
    }
    # With a manifest, a skill's directory is a plugin, which can start programs in the client.
    manifests = [
        path
        for directory in (layout.home, layout.workdir)
        for path in directory.glob(".claude/skills/*/.claude-plugin")
    ]
    return replace(
        launch, home_links={**launch.home_links, **workspace_skills}, ignored_paths=manifests
    )


def build_text_launch(layout: ScratchLayout, model: str | None) -> ClientLaunch:
    return _build_launch(
        layout,
        model,
        arguments=["--tools=", "--disable-slash-commands"],
        variables={"CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1"},
        settings={},
    )


def _build_launch(
    layout: ScratchLayout,
    model: str | None,
    *,
    arguments: Sequence[str],
    variables: dict[str, str],
    settings: dict[str, Any],
    allowed: Sequence[str] = (),
) -> ClientLaunch:
    account = require_login("claude")
    account_settings = dict(account.settings)
    variables = {
        "CLAUDE_CODE_MAX_RETRIES": "4",
        **account.variables,
        **_VARIABLES,
        **variables,
        **_locate_login(),
        "CLAUDE_CONFIG_DIR": str(layout.home / ".claude"),
        "CLAUDE_CODE_TMPDIR": str(layout.temporary_directory),
    }
    if command := account_settings.pop("apiKeyHelper", None):
        key = _run_key_helper(str(command))
        variables = {"ANTHROPIC_API_KEY": key, "ANTHROPIC_AUTH_TOKEN": key} | variables
    login_paths = [
        get_login_directory(),
        Path.home() / "Library/Keychains",
        *account.login_files.values(),
    ]
    private_paths = [*login_paths, *map(layout.home.joinpath, account.login_files)]
    denied = [
        f"{tool}(/{_escape_glob(path)}{suffix})"
        for path in dict.fromkeys([*private_paths, *(path.resolve() for path in login_paths)])
        for tool in ("Read", "Edit")
        for suffix in ("", "/**")
    ]
    denied += [f"Edit(/{layout.home}/.claude/**)", "Read(//proc/*/*)"]
    settings = account_settings | settings
    settings |= {
        "disableAllHooks": True,
        "crossSessionInbound": "refuse",  # Commands can reach the client's messaging socket.
        "permissions": {"allow": allowed, "deny": denied},
    }
    return ClientLaunch(
        arguments=[*_ARGUMENTS, *arguments, *([f"--model={model}"] if model else [])],
        variables=variables,
        home_files={".claude/settings.json": json.dumps(settings).encode()},
        home_links=account.login_files,
        login_paths=login_paths,
        lock_path=get_login_directory() / ".oauth_refresh.lock",
        shared_directories=[layout.home / ".claude/shell-snapshots"],
    )


def _locate_login() -> dict[str, str]:
    """Return the variables with which a private configuration shares the user's credential store.

    The client then refreshes the token under the same lock as the user's own sessions.
    """
    name = "CLAUDE_SECURESTORAGE_CONFIG_DIR"
    if sys.platform == "darwin":
        # The keychain is found through HOME, and its item is named after the unchanged value.
        return {name: get_configured_login_directory(), "HOME": str(Path.home())}
    return {name: str(get_login_directory())}


def _run_key_helper(command: str) -> str:
    """Run the user's `apiKeyHelper` outside the sandbox, which hides the files that it needs."""
    try:
        return subprocess.run(
            command,
            shell=True,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            text=True,
            timeout=_KEY_HELPER_TIMEOUT_SECONDS,
        ).stdout.strip()
    except subprocess.SubprocessError:
        raise ModelFaultError("The apiKeyHelper in Claude Code's settings failed.") from None


def _escape_glob(path: Path) -> str:
    return "".join(f"\\{char}" if char in "[]*?!" else char for char in str(path))
