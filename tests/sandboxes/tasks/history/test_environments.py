import json

import pytest
from testutils import commit_all, run_git, write_file

from skillcull.sandboxes.tasks.history.environments import (
    detect_toolchain,
    list_recipes,
    list_test_commands,
)
from skillcull.sandboxes.tasks.history.git_tree import GitTree

PYPROJECT = """
[project]
name = "My_Lib"
version = "%s"
requires-python = ">=3.13"
dependencies = ["attrs>=23"]
optional-dependencies = {test = ["my-lib[yaml]"], yaml = ["pyyaml"], gpu = ["torch"]}
[dependency-groups]
dev = [{include-group = "base"}]
base = ["freezegun", {include-group = "dev"}]
"""


@pytest.fixture
def commit_tree(project):
    run_git(project, "init")

    def create_tree(files):
        for path, content in files.items():
            write_file(project / path, content)
        return GitTree(project, commit_all(project))

    return create_tree


def build_recipes(tree, changed_path="app.py"):
    toolchain = detect_toolchain(tree, [changed_path])
    [command, *_] = list_test_commands(tree, toolchain, None) or ["true"]
    return command, list_recipes(tree, toolchain, command)


def test_python_dependency_layers_are_shared_between_releases(commit_tree):
    files = {"src/my_lib/__init__.py": "", "requirements-dev.txt": "-e .\nmock\n"}
    trees = [commit_tree(files | {"pyproject.toml": PYPROJECT % version}) for version in "12"]
    (command, [first]), (_, [second]) = map(build_recipes, trees)
    assert (command, first) == ("python -m pytest", second)
    assert first.manifests == {
        "declared.txt": b"attrs>=23\nfreezegun\npyyaml",
        "requirements-dev.txt": b"\nmock\n",
    }
    assert first.dockerfile.startswith("FROM python:3.13\n")
    assert first.dockerfile.index("-r declared.txt") < first.dockerfile.index("COPY repository/")
    assert "PYTHONPATH=/app/src:/app\n" in first.dockerfile


@pytest.mark.parametrize(
    ("files", "changed_path", "expected_command", "expected_step"),
    [
        ({"pyproject.toml": "[", "uv.lock": ""}, "a.py", "python -m pytest", "uv sync"),
        ({"pyproject.toml": "", "poetry.lock": ""}, "a.py", "python -m pytest", "poetry install"),
        ({"package.json": "[]", ".nvmrc": "v20.1"}, "a.js", "node --test", "FROM node:20"),
        (
            {"package.json": '{"scripts": {"test": "vitest"}}', "pnpm-lock.yaml": "", "go.mod": ""},
            "a.ts",
            "pnpm run test",
            "pnpm install",
        ),
        (
            {"package.json": '{"scripts": {"test": "lint && x", "mocha": ""}}', "yarn.lock": ""},
            "a.js",
            "yarn run mocha",
            "yarn install",
        ),
        ({"go.mod": "", "package.json": "{}"}, "a.go", "go test ./...", "go mod download"),
        ({"Cargo.toml": "", "src/lib.rs": "solution"}, "a.rs", "cargo test", "cargo fetch"),
    ],
)
def test_toolchain_is_detected(commit_tree, files, changed_path, expected_command, expected_step):
    command, [recipe] = build_recipes(commit_tree(files), changed_path)
    assert command.startswith(expected_command)
    assert expected_step in recipe.dockerfile.partition("COPY repository/")[0]
    assert b"solution" not in recipe.manifests.values()


def test_project_images_come_first_with_their_contexts_moved(commit_tree):
    config = {"build": {"dockerfile": "Dockerfile", "args": {"TAG": "3"}}, "name": "a // b"}
    files = {
        "Dockerfile": "FROM base AS Test\nWORKDIR /src\nCOPY --chown=1 a \\\n # note\n  ./b /c/\n"
        'ADD ["d e", "."]\nCOPY --from=x /f /g\nFROM scratch\nCOPY . .\n',
        ".devcontainer/devcontainer.json": f"// note\n{json.dumps(config)[:-1]}, /* x */ }}",
        ".devcontainer/Dockerfile": "ARG TAG=1\nFROM dev:$TAG\nCOPY setup.sh /\n",
    }
    _, (dockerfile, dev_container, generated) = build_recipes(commit_tree(files))
    assert dockerfile.dockerfile.splitlines() == [
        "FROM base AS Test",
        "WORKDIR /src",
        'COPY --chown=1 ["repository/a", "repository/b", "/c/"]',
        'ADD ["repository/d e", "."]',
        "COPY --from=x /f /g",
        "",
        "USER root",
        "COPY repository/ ./",
    ]
    assert dev_container.dockerfile.startswith(
        'ARG TAG="3"\nFROM dev:$TAG\nCOPY ["repository/.devcontainer/setup.sh", "/"]\n'
    )
    assert dev_container.dockerfile.endswith(generated.dockerfile.partition("\n")[2])


def test_verify_command_does_not_name_the_checkout(commit_tree, project):
    command = f"cd {project} && {project}/.venv/bin/pytest {project}-data"
    assert list_test_commands(commit_tree({"a": ""}), None, command) == [
        f"cd . && ./.venv/bin/pytest {project}-data"
    ]


def test_installed_copy_of_the_project_is_hidden(commit_tree, project):
    tree = commit_tree({"pyproject.toml": PYPROJECT % 1})
    packages = project / ".venv/lib/python3.13/site-packages"
    write_file(project / ".venv/bin/python", "")
    write_file(packages / "my_lib/core.py", "solution")
    write_file(packages / "my_lib-1.dist-info/METADATA", "Name: my-lib\n")
    write_file(packages / "my_lib-1.dist-info/RECORD", "my_lib/core.py,,\n")
    environment = detect_toolchain(tree, []).find_local_environment()
    assert environment.hidden_paths == [packages / "my_lib"]


def test_node_workspace_packages_resolve_to_the_scratch_copy(commit_tree, project):
    tree = commit_tree({"package.json": "{}", "packages/core/package.json": "{}"})
    modules = project / "node_modules"
    for path in ("left-pad/index.js", ".cache/compiled.js", "@scope/other/index.js"):
        write_file(modules / path, "")
    (modules / "@scope/core").symlink_to(project / "packages/core")
    assert detect_toolchain(tree, []).find_local_environment().symlinks == {
        "node_modules/@scope/core": "../../packages/core",
        "node_modules/@scope/other": str(modules / "@scope/other"),
        "node_modules/left-pad": str(modules / "left-pad"),
    }
