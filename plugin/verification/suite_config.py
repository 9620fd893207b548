"""Find the files, and the parts of build files, that decide which tests run and how."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterator
from typing import Any

from skillcull.core.utils.shell import split_commands
from skillcull.core.utils.text import decode_text
from skillcull.plugin.verification.snapshots import ProjectSnapshot

_RUNNER_CONFIG = re.compile(
    r"\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|\.coveragerc|(site|user)customize\.py"
    r"|(pytest|unittest)\.py|(jest|vitest|playwright|cypress|ava)\.(config|workspace|setup)\..+"
    r"|karma\.conf\..+|\.mocharc.*|\.nycrc.*|\.rspec|phpunit\.xml(\.dist)?|.+\.runsettings"
    r"|nextest\.toml|testng\.xml|junit-platform\.properties|maven\.config"
)
_LINE_FILTERED_CONFIG = re.compile(r"CMakeLists\.txt|Rakefile|.+\.csproj|gradle\.properties")
_RECIPE_FILE = re.compile(r"(GNU)?[Mm]akefile|.+\.mk|\.?[Jj]ustfile")
_INTERPRETER = re.compile(r"(ba|da|z|k)?sh|source|\.|python[\d.]*|node|ruby|perl|php|pwsh|tsx")
_WRAPPER = re.compile(r"\w+=.*|-.*|env|exec|time|nice|timeout|\d+s?|uv|poetry|bundle|run|npx")
_CHECK_NAME = re.compile(r"test|check|verify|lint|\bci\b", re.IGNORECASE)
_MAVEN_TEST_SETTING = re.compile(
    r"<artifactId>maven-(?:surefire|failsafe)-plugin<.*?</plugin>"
    r"|<(?:skip(?:Tests|ITs)|maven\.test\.[\w.]+|test(?:FailureIgnore|SourceDirectory)?"
    r"|(?:excludedG|g)roups)>[^<]*",
    re.DOTALL,
)


def find_verify_scripts(command: str, snapshot: ProjectSnapshot) -> set[str]:
    """Return the project's scripts that `command` executes, directly or through a task runner."""
    scripts = set(_list_executed_paths(command))
    queue = list(scripts)
    if re.search(r"\b(make|just|npm|pnpm|yarn|bun)\b", command):
        queue += ["Makefile", "justfile", "package.json"]
    while queue:
        text = decode_text(snapshot.read_file(queue.pop()) or b"")
        text = re.sub(r'^\s*"[^"]*":\s*"(.*)",?$|^\t[@-]*', r"\1", text, flags=re.MULTILINE)
        # A script also runs the program under test, which the agent is free to change.
        nested = {path for path in _list_executed_paths(text) if _CHECK_NAME.search(path)} - scripts
        scripts |= nested
        queue += nested & snapshot.entries.keys()
    return scripts


def is_config_file(path: str) -> bool:
    name = posixpath.basename(path)
    shared = ("pyproject.toml", "setup.cfg", "Cargo.toml", "package.json", "pom.xml")
    patterns = (_RUNNER_CONFIG, _LINE_FILTERED_CONFIG, _RECIPE_FILE)
    is_build_script = name.startswith(("build.gradle", "vite.config."))
    return name in shared or is_build_script or any(p.fullmatch(name) for p in patterns)


def extract_test_settings(path: str, text: str, command: str) -> list[object]:
    """Return the parts of a configuration file that affect tests, for comparison."""
    try:
        return [
            setting
            for setting in _extract_settings(posixpath.basename(path), text, command)
            if setting
        ]
    except (ValueError, AttributeError):  # a malformed file fails the command on its own
        return [text]


def _extract_settings(name: str, text: str, command: str) -> list[Any]:
    if name == "pyproject.toml":
        tools = tomllib.loads(text).get("tool", {})
        return [tools.get(tool) for tool in ("pytest", "tox", "coverage")]
    if name == "package.json":
        package = json.loads(text.lstrip("\ufeff") or "{}")
        scripts = sorted(package.get("scripts", {}).items())
        used = [script for script in scripts if _is_check_target(script[0], command)]
        return [used, *(package.get(key) for key in ("jest", "mocha", "ava", "vitest", "nyc"))]
    if name == "Cargo.toml":
        return re.findall(r"^\s*(?:(?:doc|auto)?tests?|harness|default-members)\s*=.*", text, re.M)
    if name == "setup.cfg":
        return re.findall(r"^\[(?:tool:pytest|coverage:\w+)\].*(?:\n(?!\[).+)*", text, re.M)
    if name == "pom.xml":
        return _MAVEN_TEST_SETTING.findall(text)
    if name.startswith(("build.gradle", "vite.config.")):
        # The indented block after a line that names a test task, and one-line settings.
        block = r"^([ \t]*)(.*\b[Tt]est\b.*\{\n(?:\1[ \t].*\n|\n)*|.*\b[Tt]est\b[.:>\"')]* ?[.{].*)"
        return [body.split() for _, body in re.findall(block, text, re.MULTILINE)]
    if _RECIPE_FILE.fullmatch(name):
        rules = re.findall(r"^([\w./-]+)[^:=\n]*:(?!=).*((?:\n+[ \t].*)*)", text, re.MULTILINE)
        recipes = [
            (target, body.split()) for target, body in rules if _is_check_target(target, command)
        ]
        return [*recipes, *re.findall(r"^(?:\w*TEST\w*\s*[:?+]?=|\.IGNORE).*", text, re.MULTILINE)]
    if _LINE_FILTERED_CONFIG.fullmatch(name):
        return re.findall(
            r"(?im)^.*(?:WILL_FAIL|DISABLED|enable_testing|test_?(?:case)?filter).*", text
        )
    return [line.strip() for line in text.splitlines() if not line.lstrip().startswith(("#", "//"))]


def _is_check_target(name: str, command: str) -> bool:
    is_test = name in ("test", "tests", "check", "pretest", "posttest") or name.startswith("test:")
    return is_test or name in command.split()


def _list_executed_paths(script: str) -> Iterator[str]:
    directory = ""
    for arguments in split_commands(script):
        if arguments[0] == "cd" and len(arguments) > 1:
            directory = posixpath.join(directory, arguments[1])
        is_interpreted = False
        for index, argument in enumerate(arguments):
            if is_interpreted and argument in ("-c", "-lc") and arguments[index + 1 :]:
                yield from _list_executed_paths(arguments[index + 1])
                break
            if _INTERPRETER.fullmatch(posixpath.basename(argument)):
                is_interpreted = True
            elif not _WRAPPER.fullmatch(argument):
                if is_interpreted or "/" in argument:
                    yield posixpath.normpath(posixpath.join(directory, argument))
                break
