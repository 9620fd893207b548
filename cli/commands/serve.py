"""`skillcull serve`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from skillcull.cli.rendering.console import print_stderr
from skillcull.core.config.home import Home
from skillcull.core.errors import ConfigurationError


def serve_skills(
    http: Annotated[
        bool, typer.Option("--http", help="Run a team server, with token authentication.")
    ] = False,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 8765,
    allowed_hosts: Annotated[
        list[str] | None,
        typer.Option("--allow-host", metavar="NAME", help="A host name to accept. Repeatable."),
    ] = None,
    pull_seconds: Annotated[
        float | None,
        typer.Option(
            "--pull", metavar="SECONDS", min=1, help="Pull the skill checkout at this interval."
        ),
    ] = None,
) -> None:
    """Serve skills over MCP, on stdio or HTTP."""
    if http:
        _serve_http(host, port, allowed_hosts or [], pull_seconds)
    else:
        _serve_stdio()


def _serve_stdio() -> None:
    from skillcull.plugin.server.app import build_server
    from skillcull.plugin.server.initializer import BackgroundInitializer
    from skillcull.plugin.server.stdio import limit_line_length

    sys.stdin = limit_line_length(sys.stdin)
    build_server(BackgroundInitializer(Home.locate(), Path.cwd())).run()


def _serve_http(host: str, port: int, allowed_hosts: list[str], pull_seconds: float | None) -> None:
    from skillcull.core.config.settings import load_settings
    from skillcull.core.library.discovery.roots import get_configured_directories
    from skillcull.team.app import build_app, create_listener, run_server

    # Without the variable, discovery would serve this user's own skills to the team.
    if not (directories := get_configured_directories()):
        raise ConfigurationError("Set SKILLCULL_SKILLS to the checkout of your team's skills.")
    if missing := [directory for directory in directories if not directory.is_dir()]:
        raise ConfigurationError(f"SKILLCULL_SKILLS names {missing[0]}, which is not a directory.")
    home = Home.locate()
    settings = load_settings(home).server
    url_host = f"[{host}]" if ":" in host else host
    settings.hosts += allowed_hosts + ([] if host in ("0.0.0.0", "::", "") else [url_host])
    with create_listener(host, port) as listener:
        print_stderr(f"Serving on http://{url_host}:{listener.getsockname()[1]}")
        print_stderr("Each client needs a token: `skillcull token new NAME`.")
        run_server(build_app(home, settings, pull_seconds), listener)
