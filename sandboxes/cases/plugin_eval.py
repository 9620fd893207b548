"""Load the cases of `claude plugin eval`: `case.yaml`, or `prompt.md` with `graders/*.md`."""

import os
import shlex
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import regex
import yaml
from pydantic import BaseModel, Field, ValidationError

from skillcull.core.errors import InvalidInputError
from skillcull.core.utils.frontmatter import parse_document
from skillcull.core.utils.safe_yaml import load_untyped_yaml
from skillcull.core.utils.text import read_text
from skillcull.sandboxes.cases.case import EvalCase, SetupScript
from skillcull.sandboxes.cases.checks import Check, ToolUseCheck
from skillcull.sandboxes.cases.input_files import (
    list_source_files,
    read_source_files,
    resolve_inside,
)
from skillcull.sandboxes.cases.plugin_graders import parse_grader
from skillcull.sandboxes.cases.suite import CaseLoader, check_case_count

CASE_FILES = ("case.yaml", "prompt.md")
MAX_DEFINITION_BYTES = 2**20

_IGNORED_DIRECTORIES = ("node_modules", ".git", ".claude", "results")
_SETUP_DIRECTORY = ".skillcull-setup"


class _Context(BaseModel):
    scaffold_script: str = ""
    history_file: str = ""
    add_dirs: list[str] = []


class _Execution(BaseModel):
    prompt: str = ""
    timeout_seconds: float = Field(default=300, gt=0, le=3600)
    append_system_prompt: str = ""
    env: dict[str, str] = {}


class _Definition(BaseModel):
    schema_version: str = Field("1", pattern=r"^1(\.|$)")
    name: str = ""
    context: _Context = _Context()
    execution: _Execution = _Execution()
    graders: list[dict[str, Any]] = []


def find_case_directories(directory: Path) -> list[Path]:
    """Return the case directories at or under `directory`, in order. Symlinks are not followed."""
    found = []
    for parent, subdirectories, files in os.walk(directory):
        subdirectories[:] = sorted(set(subdirectories).difference(_IGNORED_DIRECTORIES))
        if "task.toml" in files:  # a Harbor task, whose environment may contain any file
            subdirectories.clear()
        elif "case.yaml" in files or ("prompt.md" in files and "graders" in subdirectories):
            found.append(Path(parent))
            subdirectories.clear()
            check_case_count(len(found), directory)
    return found


def iter_case_loaders(
    case_directories: list[Path], root: Path, skill_names: frozenset[str]
) -> Iterator[CaseLoader]:
    """Yield each case's name and loader. `root` is the resolved directory of the whole suite."""
    for directory in case_directories:
        try:
            name = _read_definition(directory, root).name
        except (InvalidInputError, ValidationError, OSError):  # the loader reports it
            name = ""
        yield name or directory.name, partial(_load_case, directory, root, skill_names)


def _load_case(directory: Path, root: Path, skill_names: frozenset[str]) -> EvalCase:
    definition = _read_definition(directory, root)
    context, execution = definition.context, definition.execution
    if context.history_file or execution.env:
        key = "context.history_file" if context.history_file else "execution.env"
        raise InvalidInputError(f"`{key}` is not supported")
    checks = tuple(map(parse_grader, [*definition.graders, *_read_graders(directory, root)]))
    prompts = [execution.append_system_prompt, execution.prompt] if execution.prompt else []
    sources: dict[str, Path] = {}
    for name in context.add_dirs:
        if not os.path.isdir(directory / name):
            raise InvalidInputError(f"the directory {name} of `add_dirs` is missing")
        sources |= list_source_files(directory / name, directory)
    if any(_is_definition(path, directory) for path in sources.values()):
        raise InvalidInputError("`add_dirs` contains the case's definition")
    return EvalCase(
        name="",
        digest="",
        instruction="\n\n".join(prompt.strip() for prompt in prompts if prompt),
        checks=checks,
        files=read_source_files(sources),
        setup=_load_scaffold(context.scaffold_script, directory, root),
        should_trigger=_get_trigger_label(checks, skill_names),
        agent_timeout_seconds=execution.timeout_seconds,
    )


def _read_file(path: Path, root: Path) -> str:
    return read_text(resolve_inside(path, root), MAX_DEFINITION_BYTES) if path.is_file() else ""


def _read_definition(directory: Path, root: Path) -> _Definition:
    """Read `case.yaml`, and override it with `prompt.md`."""
    try:
        fields = load_untyped_yaml(_read_file(directory / "case.yaml", root))
    except yaml.YAMLError as error:
        raise InvalidInputError(f"case.yaml is not valid YAML: {error}") from error
    definition = _Definition.model_validate(fields or {})
    overrides, prompt = parse_document(_read_file(directory / "prompt.md", root))
    if prompt.strip():
        overrides["prompt"] = prompt
    definition.execution = _Execution.model_validate(definition.execution.model_dump() | overrides)
    definition.name = str(overrides.get("name", definition.name))
    return definition


def _read_graders(directory: Path, root: Path) -> Iterator[dict[str, Any]]:
    for path in sorted(directory.glob("graders/*.md")):
        fields, body = parse_document(_read_file(path, root))
        if fields:
            body_key = "pattern" if fields.get("type") == "regex" else "criteria"
            yield {"name": path.stem, body_key: body.strip()} | fields


def _is_definition(path: Path, directory: Path) -> bool:
    return path.relative_to(directory).parts[0] in (*CASE_FILES, "graders")


def _load_scaffold(script_name: str, directory: Path, root: Path) -> SetupScript | None:
    """Stage the script with the case's resources and the suite's shared files."""
    if not script_name:
        return None
    if not os.path.isfile(directory / script_name):
        raise InvalidInputError(f"the scaffold script {script_name} is missing")
    script = Path(os.path.normpath(directory / script_name))
    resolve_inside(script, root)
    excluded = {root / "results", root / "evals.json", *find_case_directories(root)} - {directory}
    excluded |= {directory / name for name in (*CASE_FILES, "graders")}
    sources: dict[str, Path] = {}
    for parent, subdirectories, files in os.walk(root):
        subdirectories[:] = [name for name in subdirectories if Path(parent, name) not in excluded]
        for path in (Path(parent, name) for name in files):
            if path not in excluded and path.is_file():
                sources[path.relative_to(root).as_posix()] = resolve_inside(path, root)
    # The script expects an empty working directory, and the agent must not find its resources.
    command = (
        f'staging=$(mktemp -d) && mv {_SETUP_DIRECTORY} "$staging/evals" && '
        'chmod -R u+x "$staging" && '
        f'bash "$staging"/evals/{shlex.quote(os.path.relpath(script, root))}; '
        'status=$?; rm -rf "$staging"; exit $status'
    )
    staged = {f"{_SETUP_DIRECTORY}/{name}": path for name, path in sources.items()}
    return SetupScript(command, read_source_files(staged))


def _get_trigger_label(checks: tuple[Check, ...], skill_names: frozenset[str]) -> bool | None:
    """Return whether a grader requires or forbids a call of the skill, or None if none does."""
    inputs = [f'{{"skill":"{name}"}}' for name in skill_names]
    for check in checks:
        if isinstance(check, ToolUseCheck) and check.tool == "Skill":
            pattern = check.input_pattern or ""
            is_this_skill = any(regex.search(pattern, text, timeout=1) for text in inputs)
            if is_this_skill and (check.min_count or check.max_count == 0):
                return check.min_count > 0
    return None
