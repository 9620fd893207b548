"""Write the change between two commits as a Harbor task directory."""

import os
import posixpath
import re
import shutil
from pathlib import Path

import tomlkit

from skillcull.core.errors import ConflictError
from skillcull.core.utils.file_types import is_test_path
from skillcull.core.utils.text import replace_surrogates
from skillcull.sandboxes.tasks.history.git_tree import GitTree
from skillcull.sandboxes.tasks.history.prompts import TaskPrompt
from skillcull.sandboxes.tasks.history.recipe import ImageRecipe
from skillcull.sandboxes.tasks.history.verifier import (
    HOOK_NAMES,
    VerifierSpec,
    build_verifier_script,
    format_removals,
)

AGENT_TIMEOUT_SECONDS = 900

# Files that configure a test runner.
_RUNNER_CONFIG = re.compile(
    r"(^|/)((GNUm|M|m)akefile|[Jj]ustfile|package\.json|pyproject\.toml|setup\.cfg|tox\.ini"
    r"|noxfile\.py|(jest|vitest)\.config\.\w+|\.mocharc\.\w+|Cargo\.toml|pom\.xml"
    r"|build\.gradle(\.kts)?|gradlew|mvnw|Rakefile|\.rspec|phpunit\.xml(\.dist)?)$"
)
_CONFIG_TEMPLATE = """\
version = "1.0"

[metadata]
# `skillcull data forget --project` removes the image of this task.
source_project = {project}
prompt_source = "{prompt_source}"

[environment]
build_timeout_sec = 1800

[agent]
timeout_sec = {agent_timeout}

[verifier]
timeout_sec = {verifier_timeout}
"""
_TEST_TEMPLATE = """\
#!/bin/sh
staging=/tests
{script}
if verify_task; then reward=1; else reward=0; fi
echo $reward > /logs/verifier/reward.txt
"""
_SOLUTION_TEMPLATE = """\
#!/bin/sh
set -e
{removals}[ ! -d /solution/files ] || cp -RPf /solution/files/. .
"""


def write_task(
    start: GitTree,
    end: GitTree,
    prompt: TaskPrompt,
    spec: VerifierSpec,
    recipe: ImageRecipe,
    directory: Path,
) -> Path:
    """Create `directory`, and return it. On failure, it is not left behind.

    Raises:
        ConflictError: `directory` exists.
        ExternalServiceError: git cannot export a commit.
    """
    if os.path.lexists(directory):
        raise ConflictError(f"{directory} already exists.")
    config = _CONFIG_TEMPLATE.format(
        project=tomlkit.string(replace_surrogates(str(start.project.absolute()))).as_string(),
        prompt_source=prompt.source,
        agent_timeout=AGENT_TIMEOUT_SECONDS,
        verifier_timeout=spec.total_timeout_seconds,
    )
    directory.mkdir(parents=True)
    try:
        _write_file(directory / "instruction.md", f"{prompt.text}\n")
        _write_file(directory / "task.toml", config)
        _write_file(directory / "environment/Dockerfile", recipe.dockerfile)
        for path, content in recipe.manifests.items():
            _write_file(directory / "environment/manifests" / path, content)
        start.export_files(start.paths, directory / "environment/repository")
        script = stage_tests(start, end, spec, directory / "tests")
        _write_file(directory / "tests/test.sh", _TEST_TEMPLATE.format(script=script))
        if spec.mode != "probe" and start.list_changed_paths(end):
            # Complete files, since an image may lack `git` and `patch`.
            end.export_files(start.list_changed_paths(end, "d"), directory / "solution/files")
            removals = format_removals(start.list_changed_paths(end, "DT"))
            _write_file(
                directory / "solution/solve.sh", _SOLUTION_TEMPLATE.format(removals=removals)
            )
    except BaseException:
        shutil.rmtree(directory)
        raise
    return directory


def stage_tests(start: GitTree, end: GitTree, spec: VerifierSpec, directory: Path) -> str:
    """Export the verifier's files to `directory`, and return the script that uses them.

    The tests are those of `end`: the earlier ones usually pass already.
    """
    changed_paths = set(start.list_changed_paths(end))
    command_paths = {posixpath.normpath(word) for word in re.findall(r"[\w./@+-]+", spec.command)}

    def is_restored(path: str) -> bool:
        if is_test_path(path) or posixpath.basename(path) in HOOK_NAMES:
            return True
        # Only a solution proves that the task can be solved without editing such a file.
        is_unchanged = bool(changed_paths) and path not in changed_paths
        return is_unchanged and (path in command_paths or bool(_RUNNER_CONFIG.search(path)))

    end.export_files(filter(is_restored, end.paths), directory / "files")
    if spec.mode == "probe":
        end.export_files(start.list_changed_paths(end, "d"), directory / "solution")
    removed_paths = start.list_changed_paths(end, "DT")
    return build_verifier_script(spec, list(filter(is_test_path, removed_paths)), removed_paths)


def _write_file(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    is_text = isinstance(content, str)
    path.write_bytes(
        content.encode(errors="surrogateescape") if isinstance(content, str) else content
    )
    if is_text and path.suffix == ".sh":
        path.chmod(0o755)
