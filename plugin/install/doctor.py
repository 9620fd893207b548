"""Check the ledger, server, hooks and agent settings, and give the fix for each problem."""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import anyio
from mcp import Client, StdioServerParameters, stdio_client

from skillcull.core.config.harness_paths import find_project_root
from skillcull.core.config.home import Home
from skillcull.core.config.settings import load_settings, load_suggested_verifier
from skillcull.core.errors import LedgerUnavailableError, SkillcullError
from skillcull.core.ledger.episodes.ungraded import describe_ungraded
from skillcull.core.ledger.ingest.event_buffer import describe_unwritten_events
from skillcull.core.ledger.queries.integrity import find_corruption
from skillcull.core.operations.workspace import Workspace, open_workspace
from skillcull.core.utils.files import write_atomically
from skillcull.core.utils.text import format_count
from skillcull.plugin.agent_config.launch import LaunchConfig
from skillcull.plugin.agent_config.receipts import load_receipt
from skillcull.plugin.common.error_log import read_errors
from skillcull.plugin.common.hook_event import TOOL_NAMES
from skillcull.plugin.harnesses import registry
from skillcull.plugin.harnesses.visibility import is_connected
from skillcull.plugin.install import installer
from skillcull.plugin.team_client.sync import sync_with_team
from skillcull.plugin.verification.lookup import find_verifier

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 30
_MAX_ERROR_AGE_SECONDS = 24 * 3600
_MAX_NOTES = 3


class DoctorFinding(NamedTuple):
    level: Literal["ok", "note", "fault"]
    subject: str
    message: str


def run_checks(home: Home, project: Path) -> Iterator[DoctorFinding]:
    """Yield each finding as soon as its check ends. A failed check does not stop the others."""
    ungraded: list[str] = []
    try:
        write_atomically(home.path / ".probe", b"probe")
        (home.path / ".probe").unlink()
        with open_workspace(home, project) as workspace:
            with workspace.ledger.begin_write():  # raises if the ledger is locked
                pass
            with workspace.ledger.begin_read() as db:
                corruption = find_corruption(db)
                ungraded = describe_ungraded(db, find_project_root(project), _MAX_NOTES)
            if corruption:
                message = f"{home.ledger} is damaged: {corruption}. Restore a backup."
                raise LedgerUnavailableError(message)
            yield DoctorFinding("ok", "Ledger", workspace.ledger.location)
            yield from _check_skills(workspace)
            yield from _check_harnesses(workspace)
    except (SkillcullError, OSError) as error:
        pending = format_count(len(list(home.pending.glob("*.json"))), "event")
        yield DoctorFinding(
            "fault", "Ledger", f"{error} Skills are still served; {pending} pending."
        )
    for message in describe_unwritten_events(home):
        yield DoctorFinding("fault", "Events", message)
    if home.membership.exists():
        yield _check_team(home)
    yield _check_server(home)
    yield _check_verifier(home, find_project_root(project))
    yield from (DoctorFinding("note", "Verify", line) for line in ungraded)
    cutoff_time = time.time() - _MAX_ERROR_AGE_SECONDS
    recent_errors = [text for timestamp, text in read_errors(home) if timestamp > cutoff_time]
    for message in list(dict.fromkeys(recent_errors))[-_MAX_NOTES:]:
        yield DoctorFinding("note", "Hooks", message)


def _check_skills(workspace: Workspace) -> Iterator[DoctorFinding]:
    if skill_count := len(workspace.library):
        yield DoctorFinding("ok", "Skills", f"{skill_count:,} found")
    else:
        message = "None found. Set SKILLCULL_SKILLS to their directory."
        yield DoctorFinding("note", "Skills", message)
    diagnostics = map(str, workspace.library.list_diagnostics())
    for message in (*diagnostics, *installer.describe_listed_skills(workspace)):
        yield DoctorFinding("note", "Skills", message)


def _check_harnesses(workspace: Workspace) -> Iterator[DoctorFinding]:
    harnesses = installer.detect_harnesses()
    if not harnesses:
        message = "None found. `skillcull install --print` gives the settings for any MCP client."
        yield DoctorFinding("note", "Agents", message)
    for harness in harnesses:
        title = registry.HARNESS_TITLES[harness]
        if not is_connected(workspace.home, harness):
            message = f"Not connected. To log its episodes live, run `skillcull install {harness}`."
            yield DoctorFinding("note", title, message)
        elif problems := list(_find_harness_problems(workspace, harness)):
            yield from (DoctorFinding("fault", title, problem) for problem in problems)
        else:
            activity = _describe_last_hook(workspace.home, harness)
            yield DoctorFinding("ok", title, f"Installed. {activity}")


def _find_harness_problems(workspace: Workspace, harness: str) -> Iterator[str]:
    adapter = registry.load_settings_adapter(harness)
    receipt = load_receipt(workspace.home, harness)
    take_over = bool(receipt and receipt.take_over)
    try:
        for file in installer.plan_install(workspace, harness, take_over).changed_files:
            problem = f"{file.path} lacks the skillcull settings, or has outdated ones."
            yield f"{problem} Run `skillcull install`."
        yield from adapter.find_problems()
    except (SkillcullError, OSError) as error:
        yield f"{error} Correct it, and run `skillcull install`."
    if adapter.has_plugin() and not shutil.which("skillcull-hook"):
        yield "The plugin needs skillcull on the PATH. Run `uv tool install` on its directory."
    if import_error := _find_hook_import_error(harness):
        yield f"The hook does not start ({import_error}). Reinstall skillcull."


def _find_hook_import_error(harness: str) -> str | None:
    script = f"import skillcull.plugin.hooks.main, {registry.get_package_name(harness)}.hooks"
    logger.debug("Running %r in a subprocess", script)
    command = [sys.executable, "-P", "-c", script]
    result = subprocess.run(command, capture_output=True, text=True, timeout=_TIMEOUT_SECONDS)
    return result.stderr.strip().rpartition("\n")[2] if result.returncode else None


def _describe_last_hook(home: Home, harness: str) -> str:
    times = [path.stat().st_mtime for path in home.conversations.glob(f"{harness}.*")]
    if not times:
        return "No hook has fired yet: restart it, and send a prompt."
    return f"Its hooks last fired {time.strftime('%Y-%m-%d %H:%M', time.localtime(max(times)))}."


def _check_team(home: Home) -> DoctorFinding:
    try:
        sync_with_team(home, _TIMEOUT_SECONDS)
    except (SkillcullError, OSError) as error:
        message = f"{error} Its skills are still served, and episodes are queued for upload."
        return DoctorFinding("fault", "Team", message)
    return DoctorFinding("ok", "Team", "Synchronised with its server.")


def _check_server(home: Home) -> DoctorFinding:
    async def list_tool_names(temporary_home: str) -> set[str]:
        program, *arguments = LaunchConfig.from_environment(home, "").server_command
        env = {"SKILLCULL_HOME": temporary_home, "SKILLCULL_SKILLS": temporary_home}
        Home(Path(temporary_home)).settings.write_text("search.meaning = false")
        server = StdioServerParameters(command=program, args=arguments, env=env)
        with anyio.fail_after(_TIMEOUT_SECONDS), open(os.devnull, "w") as devnull:
            async with Client(stdio_client(server, errlog=devnull)) as client:
                return {tool.name for tool in (await client.list_tools()).tools}

    try:
        with tempfile.TemporaryDirectory() as directory:  # keeps the real home unmodified
            names = anyio.run(list_tool_names, directory)
    except Exception as error:
        message = f"It does not start ({error!r}). Reinstall skillcull."
        return DoctorFinding("fault", "Server", message)
    message = ", ".join(sorted(names))
    return DoctorFinding("ok" if names == set(TOOL_NAMES) else "fault", "Server", message)


def _check_verifier(home: Home, project: Path) -> DoctorFinding:
    try:
        verifier = find_verifier(load_settings(home), project)
        suggested = load_suggested_verifier(project)
    except SkillcullError as error:
        return DoctorFinding("fault", "Settings", str(error))
    if suggested and suggested != verifier:
        hint = f"This repository suggests `{suggested.verify}`. `skillcull verify --trust` uses it."
        return DoctorFinding("note", "Verify", hint)
    if verifier:
        return DoctorFinding("ok", "Verify", verifier.verify)
    hint = "Verdicts need outcomes. Set a verify command: `skillcull verify 'make test'`."
    return DoctorFinding("note", "Verify", hint)
