"""Detect a project's toolchain, its test commands, and the images in which they may run."""

import json
import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from skillcull.sandboxes.tasks.history.candidates import Candidate
from skillcull.sandboxes.tasks.history.git_tree import GitTree
from skillcull.sandboxes.tasks.history.project_images import find_dev_container, find_dockerfile
from skillcull.sandboxes.tasks.history.recipe import WORKDIR, ImageRecipe
from skillcull.sandboxes.tasks.history.toolchains.base import BuildSteps, Toolchain
from skillcull.sandboxes.tasks.history.toolchains.compiled import GoToolchain, RustToolchain
from skillcull.sandboxes.tasks.history.toolchains.node import NodeToolchain
from skillcull.sandboxes.tasks.history.toolchains.python import PythonToolchain

_TOOLCHAINS: tuple[type[Toolchain], ...] = (
    GoToolchain,
    RustToolchain,
    PythonToolchain,
    NodeToolchain,
)
_MANIFEST_NAMES = [name for toolchain in _TOOLCHAINS for name in toolchain.manifest_names]
_COPY_PROJECT = "COPY repository/ ./"


def detect_toolchain(tree: GitTree, changed_paths: Sequence[str]) -> Toolchain | None:
    """Of the toolchains with a manifest, return the one that most of `changed_paths` are for."""

    def count_paths(toolchain: type[Toolchain]) -> int:
        return sum(path.endswith(toolchain.extensions) for path in changed_paths)

    toolchains = [
        toolchain
        for toolchain in _TOOLCHAINS
        if any(name in tree.paths for name in toolchain.manifest_names)
        or (toolchain is PythonToolchain and count_paths(toolchain))  # It needs no manifest.
    ]
    return max(toolchains, key=count_paths)(tree) if toolchains else None


def narrow_to_subproject(candidate: Candidate) -> Candidate:
    """Without a manifest at the root, move to the outermost one that contains the change."""
    paths = (*candidate.test_paths, *candidate.source_paths)
    parts = posixpath.commonpath([posixpath.dirname(path) for path in paths]).split("/")
    for depth in range(len(parts) + 1):
        prefix = "".join(f"{part}/" for part in parts[:depth])
        project = candidate.end.project / prefix
        if any(prefix + name in candidate.start.paths for name in _MANIFEST_NAMES):
            if not (prefix and project.is_dir()):
                break
            return replace(
                candidate,
                start=GitTree(project, candidate.start.commit),
                end=GitTree(project, candidate.end.commit),
                test_paths=tuple(path.removeprefix(prefix) for path in candidate.test_paths),
                source_paths=tuple(path.removeprefix(prefix) for path in candidate.source_paths),
            )
    return candidate


def list_test_commands(
    tree: GitTree, toolchain: Toolchain | None, verify_command: str | None
) -> list[str]:
    """Return `verify_command`, with its paths made relative, and then the detected commands."""
    commands = [_relocate_command(verify_command, tree.project)] if verify_command else []
    commands += toolchain.list_test_commands() if toolchain else []
    if not toolchain:
        targets = re.findall(r"^(test|check) *:", tree.read_text("Makefile"), re.MULTILINE)
        commands += [f"make {target}" for target in targets]
    return list(dict.fromkeys(commands))


def list_recipes(start: GitTree, toolchain: Toolchain | None, command: str) -> list[ImageRecipe]:
    """Return the images to try, in order: the Dockerfile, the dev container, the toolchain's."""
    recipes = []
    build = toolchain.plan_build(command) if toolchain else None
    if image := find_dockerfile(start):
        workdir = [] if image.has_workdir else [f"WORKDIR {WORKDIR}"]
        steps = [image.dockerfile, "USER root", *workdir, _COPY_PROJECT]
        recipes.append(ImageRecipe(image.origin, "\n".join([*steps, ""])))
    if image := find_dev_container(start):
        # A dev container has the toolchain, and installs the dependencies only once it runs.
        setup_steps = [
            f"RUN {json.dumps(['sh', '-c', f'({setup}) || true'])}"
            for setup in image.setup_commands
        ]
        steps_or_setup = build or BuildSteps("", [], setup_steps, {})
        recipes.append(_build_recipe(image.origin, f"{image.dockerfile}USER root", steps_or_setup))
    if toolchain and build:
        origin = f"the {toolchain.name} manifests"
        recipes.append(_build_recipe(origin, f"FROM {build.base_image}", build))
    return recipes


def _build_recipe(origin: str, header: str, build: BuildSteps) -> ImageRecipe:
    steps = [header, f"WORKDIR {WORKDIR}", *build.dependency_steps, _COPY_PROJECT]
    return ImageRecipe(origin, "\n".join([*steps, *build.project_steps, ""]), build.manifests)


def _relocate_command(command: str, project: Path) -> str:
    """A command that names the checkout would test that, and not the task's copy."""
    spellings = [str(project)]
    if project.is_relative_to(Path.home()):
        relative_path = project.relative_to(Path.home())
        spellings += [f"{home}/{relative_path}" for home in ("~", "$HOME", "${HOME}")]
    pattern = "|".join(map(re.escape, spellings))
    return re.sub(rf"(?<![\w./-])({pattern})(?![\w.-])", ".", command)
