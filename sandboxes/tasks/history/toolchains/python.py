"""Python projects that use pip, uv or Poetry."""

import configparser
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from skillcull.sandboxes.tasks.history.git_tree import get_field
from skillcull.sandboxes.tasks.history.toolchains.base import (
    BuildSteps,
    LocalEnvironment,
    Toolchain,
)

_VERSIONS = ("3.12", "3.13", "3.11", "3.14", "3.10", "3.9", "3.8")
"""By preference: old commits need the modules that later versions removed."""
_TEST_GROUP = re.compile(r"tests?|testing|dev|develop|development")
_REQUIREMENTS_FILE = re.compile(
    r"((tests?|requirements)/)?[\w.-]*(requirements|constraints)[\w.-]*\.txt|requirements/[\w.-]+\.txt"
)
_UNUSED_REQUIREMENTS = re.compile("doc|lint|constraints|release|bench|gpu|cuda")
_LOCAL_REQUIREMENT = re.compile(rb"^(-e +|--editable[ =]+)?(\.|file:).*$", re.MULTILINE)
_VENV = "/opt/venv"
_PACKAGES = "lib/python*/*-packages"


class PythonToolchain(Toolchain):
    name = "Python"
    manifest_names = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
    extensions = (".py",)

    @cached_property
    def _pyproject(self) -> dict[str, Any]:
        return self.tree.read_toml("pyproject.toml")

    @cached_property
    def _setup_config(self) -> dict[str, dict[str, str]]:
        parser = configparser.ConfigParser(interpolation=None)
        with suppress(configparser.Error):
            parser.read_string(self.tree.read_text("setup.cfg"))
        return {section: dict(parser[section]) for section in parser.sections()}

    @cached_property
    def _project_name(self) -> str:
        setup_name = re.search(r"""\bname\s*=\s*["']([\w.-]+)""", self.tree.read_text("setup.py"))
        name = (
            get_field(self._pyproject, "project", "name")
            or get_field(self._pyproject, "tool", "poetry", "name")
            or get_field(self._setup_config, "metadata", "name")
            or (setup_name[1] if setup_name else "")
        )
        return canonicalize_name(str(name))

    def list_test_commands(self) -> list[str]:
        django = ["python manage.py test -v 2"] if "manage.py" in self.tree.paths else []
        return [*django, "python -m pytest", "python -m unittest discover -v"]

    def plan_build(self, test_command: str) -> BuildSteps:
        install, manifests = self._plan_install()
        tools = [
            name for name in ("uv", "poetry") if re.search(rf"\b{name} ", install + test_command)
        ]
        steps = [
            f"RUN python3 -m venv /opt/tools && /opt/tools/bin/pip install -q {tool} "
            f"&& ln -sf /opt/tools/bin/{tool} /usr/local/bin/{tool}"
            for tool in tools
        ]
        steps += [
            f"ENV VIRTUAL_ENV={_VENV} UV_PROJECT_ENVIRONMENT={_VENV} PATH={_VENV}/bin:$PATH "
            "SETUPTOOLS_SCM_PRETEND_VERSION=0.0.1 PIP_DISABLE_PIP_VERSION_CHECK=1",
            f"RUN python3 -m venv {_VENV}",
            "COPY manifests/ /tmp/manifests/",
            f"RUN cd /tmp/manifests && {install} && pip install -q pytest && rm -rf /tmp/manifests",
        ]
        project_steps = []
        if not {"pyproject.toml", "setup.py"}.isdisjoint(self.tree.paths):
            # Only setup.py itself can evaluate its dependencies.
            has_dynamic_dependencies = "setup.py" in self.tree.paths
            target = "'.[test,tests,testing]'" if has_dynamic_dependencies else ". --no-deps"
            project_steps.append(f"RUN pip install -q -e {target} || true")
        if venv := re.search(r"(?<![\w/])(?:\./)?(\.?venv)/bin/", test_command):
            project_steps.append(f"RUN ln -sfn {_VENV} {venv[1]}")
        project_steps.append(
            f"ENV UV_NO_SYNC=1 UV_OFFLINE=1 PYTHONPATH={self._build_python_path('/app')}"
        )
        return BuildSteps(f"python:{self._select_version()}", steps, project_steps, manifests)

    def find_local_environment(self) -> LocalEnvironment:
        """`PYTHONPATH` precedes an editable install, which points to the hidden checkout."""
        variables = {"PYTHONPATH": self._build_python_path("$WORKSPACE"), "UV_NO_SYNC": "1"}
        variables |= {"UV_OFFLINE": "1", "UV_CACHE_DIR": "$TMPDIR/uv"}
        if not (interpreter := self._find_interpreter()):
            return LocalEnvironment(variables)
        prefix, symlinks = interpreter.parent.parent, {}
        if (prefix / "pyvenv.cfg").exists():
            variables |= dict.fromkeys(("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"), str(prefix))
            if prefix.parent == self.tree.project:
                symlinks[prefix.name] = str(prefix)
        variables["PATH"] = f"{interpreter.parent}:$PATH"
        if not interpreter.with_name("python").exists():
            symlinks[".skillcull-bin/python"] = str(interpreter)
            variables["PATH"] += ":$WORKSPACE/.skillcull-bin"
        hidden_paths = sorted(set(self._find_installed_copies(prefix)))
        # These hold much more than Python, so the sandbox's own rules apply to them.
        shared_prefixes = (Path("/"), Path("/usr"), Path.home(), Path.home() / ".local")
        readable_paths = [
            path
            for path in (prefix, interpreter.resolve().parent.parent)
            if (path / "pyvenv.cfg").exists()
            or (any(path.glob("lib/python*/os.py")) and path not in shared_prefixes)
        ]
        return LocalEnvironment(variables, readable_paths, hidden_paths, symlinks)

    def _plan_install(self) -> tuple[str, dict[str, bytes]]:
        """Return the command that installs the dependencies, and the files that it reads."""
        extras = get_field(self._pyproject, "project", "optional-dependencies")
        options = "".join(f" --extra {name}" for name in _list_test_groups(extras))
        if "uv.lock" in self.tree.paths:
            groups = _list_test_groups(self._pyproject.get("dependency-groups"))
            options += "".join(f" --group {name}" for name in groups)
            return (
                f"uv sync -q --frozen --inexact --all-packages --no-install-workspace{options}",
                self.read_files(["uv.lock", *self.find_paths("pyproject.toml")]),
            )
        if "poetry.lock" in self.tree.paths or get_field(
            self._pyproject, "tool", "poetry", "dependencies"
        ):
            return (
                "(poetry check --lock -q || poetry lock) && poetry install --no-root "
                f"--no-directory{options.replace('--extra', '--extras')}",
                self.read_files(["pyproject.toml", "poetry.lock"]),
            )
        paths = list(filter(_REQUIREMENTS_FILE.fullmatch, self.tree.paths))
        manifests = {
            path: _LOCAL_REQUIREMENT.sub(b"", content)
            for path, content in self.read_files(paths).items()
        }
        # A list, unlike pyproject.toml, does not change with every release.
        manifests["declared.txt"] = "\n".join(sorted(set(self._list_requirements()))).encode()
        used_paths = ["declared.txt", *(p for p in paths if not _UNUSED_REQUIREMENTS.search(p))]
        return " && ".join(f"pip install -q -r {shlex.quote(p)}" for p in used_paths), manifests

    def _list_requirements(self) -> Iterator[str]:
        extras = get_field(self._pyproject, "project", "optional-dependencies")
        groups = self._pyproject.get("dependency-groups")
        setup_extras = self._setup_config.get("options.extras_require")
        pending = [
            get_field(self._pyproject, "project", "dependencies"),
            get_field(self._setup_config, "options", "install_requires"),
        ]
        for table in (extras, groups, setup_extras):
            pending += [get_field(table, name) for name in _list_test_groups(table)]
        visited: list[Any] = []
        while pending:
            entries = pending.pop()
            if entries in visited or not isinstance(entries, list | str):
                continue
            visited.append(entries)
            for entry in entries.splitlines() if isinstance(entries, str) else entries:
                if isinstance(entry, dict):
                    pending.append(get_field(groups, str(entry.get("include-group"))))
                    continue
                with suppress(InvalidRequirement):
                    requirement = Requirement(str(entry).partition(" #")[0])
                    # The project's published release would hold the solution.
                    if canonicalize_name(requirement.name) == self._project_name:
                        pending += [get_field(extras, name) for name in requirement.extras]
                    else:
                        yield str(requirement)

    def _select_version(self) -> str:
        if pinned := re.match(r"\s*(3\.\d+)", self.tree.read_text(".python-version")):
            return pinned[1]
        required = get_field(self._pyproject, "project", "requires-python") or get_field(
            self._pyproject, "tool", "poetry", "dependencies", "python"
        )
        with suppress(InvalidSpecifier):
            allowed = SpecifierSet(str(required or "").replace("^", ">="))
            return next((v for v in _VERSIONS if f"{v}.99" in allowed), _VERSIONS[0])
        return _VERSIONS[0]

    def _build_python_path(self, workspace: str) -> str:
        """Return the import roots of the project and of the members of its workspace."""
        parents = {
            path.rpartition("/")[0] for path in self.find_paths("pyproject.toml", "setup.py")
        }
        roots = []
        for parent in sorted(parents | {""}):
            prefix = f"{parent}/" if parent else ""
            for root in (f"{prefix}src", f"{prefix}lib", f"{prefix}python", parent):
                has_modules = root == parent or any(
                    path.startswith(f"{root}/") and path.endswith(".py") for path in self.tree.paths
                )
                is_package = bool(root) and f"{root}/__init__.py" in self.tree.paths
                is_fixture = re.search(r"(^|/)(tests?|examples?|docs)/", prefix)
                if (
                    has_modules
                    and not (is_package or is_fixture)
                    and re.fullmatch(r"[\w./-]*", root)
                ):
                    roots.append(f"{workspace}/{root}".rstrip("/"))
        return ":".join(roots)

    def _find_interpreter(self) -> Path | None:
        project = self.tree.project
        prefixes = [project / name for name in (".venv", "venv", "env")]
        prefixes += [Path(value) for value in [os.environ.get("VIRTUAL_ENV")] if value]
        if "poetry.lock" in self.tree.paths and (poetry := shutil.which("poetry")):
            command = [poetry, "--no-plugins", "env", "info", "--path"]
            output = subprocess.run(command, cwd=project, capture_output=True).stdout.strip()
            prefixes += [Path(os.fsdecode(output))] if output else []
        interpreters = [prefix / "bin/python" for prefix in prefixes]
        if interpreter := next((path for path in interpreters if path.exists()), None):
            return interpreter
        if not (program := shutil.which("python") or shutil.which("python3")):
            return None
        # It may be a version manager's shim.
        command = [program, "-I", "-S", "-c", "import sys; print(sys.executable)"]
        output = subprocess.run(command, cwd=project, capture_output=True).stdout.strip()
        return Path(os.fsdecode(output)) if output else None

    def _find_installed_copies(self, prefix: Path) -> Iterator[Path]:
        """Yield the modules of a non-editable install of the project."""
        directories = list(map(str, [*prefix.glob(_PACKAGES), *prefix.glob(f"local/{_PACKAGES}")]))
        for distribution in distributions(name=self._project_name or "-", path=directories):
            if not re.search(r'"editable": ?true', distribution.read_text("direct_url.json") or ""):
                for file in distribution.files or ():
                    if file.suffix in (".py", ".pyc") and file.parts[0] != "..":
                        is_shared = file.parts[0] == "__pycache__"
                        yield Path(
                            str(distribution.locate_file(file if is_shared else file.parts[0]))
                        )


def _list_test_groups(table: Any) -> list[str]:
    return list(filter(_TEST_GROUP.fullmatch, table)) if isinstance(table, dict) else []
