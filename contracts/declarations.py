"""Convert the requirements that a skill declares for OpenClaw, Hermes, Claude Code or Codex."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from skillcull.contracts.requirement import SYSTEM_ALIASES, Requirement, split_comma_list

_INSTALL_COMMANDS = {
    "apt": "apt install",
    "brew": "brew install",
    "cargo": "cargo install",
    "go": "go install",
    "node": "npm install -g",
    "npm": "npm install -g",
    "pip": "pip install",
    "uv": "uv tool install",
}
_HARNESSES_IGNORING_PATHS = ("codex", "gemini-cli", "opencode")


def parse_frontmatter_requirements(
    fields: Mapping[str, Any], harness: str | None = None
) -> Iterator[Requirement]:
    """Yield the requirements in `fields`. Malformed values are skipped: other tools own them."""
    metadata = _to_mapping(fields.get("metadata"))
    yield from _parse_openclaw_requirements(
        _to_mapping(metadata.get("openclaw") or metadata.get("clawdbot"))
    )
    yield from _parse_systems(fields.get("platforms"))
    # Hermes prompts for these variables when the skill loads, and never hides the skill.
    for variable in _to_list(fields.get("required_environment_variables")):
        if isinstance(name := _to_mapping(variable).get("name", variable), str):
            yield Requirement("env", name, "optional")
    for tool in _to_names(_to_mapping(metadata.get("hermes")).get("requires_tools")):
        yield Requirement("unknowable", f"the agent has the tool {tool}")
    if harness not in _HARNESSES_IGNORING_PATHS and (patterns := _to_names(fields.get("paths"))):
        yield Requirement("paths", patterns)


def parse_codex_requirements(settings: Mapping[str, Any]) -> Iterator[Requirement]:
    """Yield the requirements in `settings`, the parsed `agents/openai.yaml` of a skill."""
    for tool in _to_list(_to_mapping(settings.get("dependencies")).get("tools")):
        match tool:
            case {"type": "mcp", "value": str(server)}:
                yield Requirement("mcp", server, [None, None])
            case {"type": "env_var", "value": str(name)}:
                yield Requirement("env", name, "optional")
            case {"type": "cli", "value": str(name)}:
                yield Requirement("optional_bins", [name], "")  # Codex lists the skill regardless


def _parse_openclaw_requirements(settings: dict[str, Any]) -> Iterator[Requirement]:
    yield from _parse_systems(settings.get("os"))
    if settings.get("always") in ("true", True):
        return
    requires = _to_mapping(settings.get("requires"))
    installers = [_to_mapping(installer) for installer in _to_list(settings.get("install"))]
    any_bins = _to_names(requires.get("anyBins"))
    for names in filter(None, [*([name] for name in _to_names(requires.get("bins"))), any_bins]):
        programs = [Requirement("bins", name, "*") for name in names]
        if installer := _find_installer(installers, names):
            yield Requirement("optional_bins", names, _describe_installer(installer))
        elif len(programs) == 1:
            yield programs[0]
        else:
            yield Requirement("any_of", [[program] for program in programs])
    yield from (Requirement("env", name) for name in _to_names(requires.get("env")))
    for key in _to_names(requires.get("config")):
        yield Requirement("unknowable", f"OpenClaw's {key} is set")


def _find_installer(installers: list[dict[str, Any]], names: list[str]) -> dict[str, Any] | None:
    """Return the installer of one of `names`. One that lists no `bins` may install any."""
    specific = (entry for entry in installers if set(names) & set(_to_names(entry.get("bins"))))
    general = (entry for entry in installers if entry and not entry.get("bins"))
    return next(specific, None) or next(general, None)


def _describe_installer(installer: dict[str, Any]) -> str:
    targets = (installer.get(key) for key in ("formula", "cask", "package", "module", "url"))
    target = next(filter(None, targets), None)
    if command := target and _INSTALL_COMMANDS.get(str(installer.get("kind"))):
        return f"{command} {target}"
    return str(target or installer.get("label") or "")


def _parse_systems(value: Any) -> Iterator[Requirement]:
    """Ignore a list with other values: `platforms` is also used for agents and mobile targets."""
    names = [name.lower() for name in _to_names(value)]
    if names and set(names) <= SYSTEM_ALIASES.keys():
        yield Requirement("os", [SYSTEM_ALIASES[name] for name in names])


def _to_mapping(value: Any) -> dict[str, Any]:
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return value if isinstance(value, dict) else {}


def _to_list(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [part.strip(" \"'[]") for part in split_comma_list(value)]
    return value if isinstance(value, list) else []


def _to_names(value: Any) -> list[str]:
    return [item for item in _to_list(value) if isinstance(item, str) and item]
