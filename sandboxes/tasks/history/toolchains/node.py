"""Node.js packages that use npm, pnpm or Yarn."""

import json
import os
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from skillcull.sandboxes.tasks.history.git_tree import get_field
from skillcull.sandboxes.tasks.history.toolchains.base import (
    BuildSteps,
    LocalEnvironment,
    Toolchain,
)

_DEFAULT_VERSION = "22"
_OFFLINE_VARIABLES = {
    "COREPACK_ENABLE_NETWORK": "0",
    "npm_config_update_notifier": "false",
    "pnpm_config_verify_deps_before_run": "false",
}
# These hold compiled sources of the project, and must be writable.
_CACHE_NAMES = (".cache", ".vite", ".vite-temp", ".vitest", ".tmp")
_INSTALL_INPUT = re.compile(
    r"(^|/)package\.json$|^(package-lock\.json|npm-shrinkwrap\.json|yarn\.lock|\.npmrc|\.yarnrc.*"
    r"|pnpm-(lock|workspace)\.yaml|\.pnpmfile\.cjs|(patches|\.yarn/(releases|plugins|patches))/.*)$"
)


class NodeToolchain(Toolchain):
    name = "Node.js"
    manifest_names = ("package.json",)
    extensions = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".vue")

    @cached_property
    def _package(self) -> Any:
        try:
            return json.loads(self.tree.read_text("package.json").lstrip("\ufeff"))
        except (ValueError, RecursionError):
            return None

    @cached_property
    def _manager(self) -> str:
        declared = str(get_field(self._package, "packageManager")).partition("@")[0]
        lock_files = {"pnpm": "pnpm-lock.yaml", "yarn": "yarn.lock"}
        locked = (name for name, path in lock_files.items() if path in self.tree.paths)
        return declared if declared in ("npm", *lock_files) else next(locked, "npm")

    def list_test_commands(self) -> list[str]:
        """`test` often runs a linter first, so the scripts that run only tests precede it."""
        scripts = get_field(self._package, "scripts")
        scripts = scripts if isinstance(scripts, dict) else {}
        test_script = str(scripts.get("test", "no test specified"))
        names = [] if "no test specified" in test_script else ["test"]
        parts = [name for name in ("mocha", "jest", "test:unit", "unit") if name in scripts]
        names = parts + names if "lint" in test_script else names + parts
        return [f"{self._manager} run {name}" for name in names] or ["node --test"]

    def plan_build(self, test_command: str) -> BuildSteps:
        version_text = self.tree.read_text(".nvmrc") or self.tree.read_text(".node-version")
        version = re.match(r"\s*v?(\d\d)\b", version_text)
        install, rebuild = self._get_install_commands()
        steps = ["ENV COREPACK_ENABLE_DOWNLOAD_PROMPT=0 COREPACK_ENABLE_AUTO_PIN=0"]
        if self._manager != "npm":
            steps.append(
                "RUN (command -v corepack || npm install -g --force corepack) && corepack enable"
            )
        return BuildSteps(
            f"node:{version[1] if version else _DEFAULT_VERSION}",
            [
                *steps,
                "COPY manifests/ ./",
                # The project's own install scripts need its sources, which come later.
                f"RUN ({install}) && ({rebuild} || true)",
                # These manifests are the solution's.
                "RUN find . -name node_modules -prune -o -type f ! -path './.yarn/*' "
                "! -name '.pnp.*' -exec rm -f {} +",
            ],
            [f"ENV {name}={value}" for name, value in _OFFLINE_VARIABLES.items()],
            self.read_files(list(filter(_INSTALL_INPUT.search, self.tree.paths))),
        )

    def find_local_environment(self) -> LocalEnvironment:
        """Link each package separately, so that workspace packages resolve to the scratch copy."""
        project, symlinks, directories = self.tree.project, {}, []
        for manifest in self.find_paths("package.json"):
            directory = project / posixpath.dirname(manifest) / "node_modules"
            if not directory.is_dir():
                continue
            directories.append(directory)
            for entry in _list_installed_entries(directory):
                target, path = entry.resolve(), entry.relative_to(project)
                is_source = target.is_relative_to(project) and "node_modules" not in target.parts
                symlinks[path.as_posix()] = (
                    os.path.relpath(target, entry.parent) if is_source else str(entry)
                )
        corepack_home = Path(
            os.environ.get("COREPACK_HOME") or Path.home() / ".cache/node/corepack"
        )
        caches = [directory / name for directory in directories for name in _CACHE_NAMES]
        return LocalEnvironment(
            _OFFLINE_VARIABLES | {"COREPACK_HOME": str(corepack_home)},
            [*directories, corepack_home],
            caches,
            symlinks,
        )

    def _get_install_commands(self) -> tuple[str, str]:
        """Return the install command, and the one that runs the dependencies' install scripts."""
        if self._manager == "pnpm":
            return "pnpm install --no-frozen-lockfile --ignore-scripts", "pnpm rebuild"
        if self._manager == "yarn" and ".yarnrc.yml" in self.tree.paths:
            return "yarn install --mode=skip-build", "yarn rebuild"
        if self._manager == "yarn":
            return "yarn install --ignore-scripts --ignore-engines", "npm rebuild"
        install = "npm install --ignore-scripts --no-audit --no-fund"
        return f"{install} || {install} --legacy-peer-deps", "npm rebuild"


def _list_installed_entries(directory: Path) -> Iterator[Path]:
    for entry in sorted(directory.iterdir()):
        if entry.name.startswith("@") or entry.name == ".bin":
            yield from sorted(entry.glob("*"))
        elif entry.name not in _CACHE_NAMES:
            yield entry
