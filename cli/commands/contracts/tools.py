"""`skillcull tools`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from skillcull.cli.options import YesFlag
from skillcull.cli.rendering.console import print_stderr, print_stdout, require_confirmation
from skillcull.core.config.home import Home
from skillcull.core.errors import NotFoundError, SkillcullError
from skillcull.core.utils.text import format_count, read_text, to_single_line

_MAX_SNAPSHOT_BYTES = 50 * 2**20


def save_tool_schemas(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[SERVER]...", help="Default: all configured.")
    ] = None,
    snapshot_path: Annotated[
        Path | None, typer.Option("--from", help="Use a saved snapshot.", dir_okay=False)
    ] = None,
    assume_yes: YesFlag = False,
) -> None:
    """Save the tool schemas of your MCP servers, for contracts."""
    from skillcull.contracts.probes.tools import parse_snapshot, save_schemas

    home = Home.locate()
    if snapshot_path:
        schemas, is_complete = parse_snapshot(read_text(snapshot_path, _MAX_SNAPSHOT_BYTES)), True
    else:
        schemas, is_complete = _fetch_schemas(names or [], assume_yes)
    save_schemas(home, schemas)
    for server_name, tools in schemas.items():
        print_stdout(to_single_line(f"{server_name}: {format_count(len(tools), 'tool')}"))
    print_stdout(f"The snapshot is {home.tools}.")
    raise typer.Exit(0 if is_complete else 1)


def _fetch_schemas(names: list[str], assume_yes: bool) -> tuple[dict[str, dict[str, object]], bool]:
    """Return the tool schemas by server name, and whether every server responded."""
    from skillcull.core.config.harness_paths import find_project_root
    from skillcull.core.redaction.redactor import redact
    from skillcull.plugin.harnesses.mcp_servers import fetch_tool_schemas, find_configured_servers

    project = find_project_root(Path.cwd())
    configured = find_configured_servers(project)
    if unknown := [name for name in names if name not in configured]:
        raise NotFoundError(f"None of your agents has an MCP server named {unknown[0]}.")
    servers = [configured[name] for name in names or configured]
    # A command from a cloned repository runs only if the user confirms or names it.
    if assume_yes and not names and project != Path.home():
        for server in [s for s in servers if s.file.is_relative_to(project)]:
            message = f"{server.name} comes from this repository; name it to have it started."
            print_stderr(to_single_line(message))
            servers.remove(server)
    if not servers:
        raise NotFoundError("There is no MCP server to query.")
    for server in servers:
        target = redact(server.url or shlex.join(server.command))
        print_stdout(to_single_line(f"{server.name}: {target} ({server.file})"))
    require_confirmation("Start or contact these servers, to list their tools?", assume_yes)
    schemas = {}
    for server in servers:
        try:
            schemas[server.name] = fetch_tool_schemas(server)
        except SkillcullError as error:
            print_stderr(f"{error} Its earlier snapshot is kept.")
    return schemas, len(schemas) == len(servers)
