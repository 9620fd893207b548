"""Check requirements against an environment, giving a status and a reason."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from skillcull.contracts.probes.environment import REMOTE_ENVIRONMENT
from skillcull.contracts.probes.probe import Ecosystem, EnvironmentProbe, any_or_unknown
from skillcull.core.releases.slate import ContractCheck

_STATUS_ORDER = ("fails", "unknown", "holds")
_MACHINE_KINDS = ("os", "bins", "optional_bins", "files", "paths", "python", "npm")


class RequirementChecker:
    """Dispatch a requirement of kind `KIND` to the method `_check_KIND(subject, detail)`."""

    def __init__(self, probe: EnvironmentProbe, skill_directory: str, task: str) -> None:
        self._probe = probe
        self._environment = probe.environment
        self._skill_directory = skill_directory
        self._task = task

    def check_all(self, requirements: Sequence[Sequence[Any]]) -> ContractCheck:
        """Return the worst status among `requirements`, with the reasons for that status."""
        checks = [self._check_requirement(*requirement) for requirement in requirements]
        worst = min((check.status for check in checks), key=_STATUS_ORDER.index, default="holds")
        return _merge_checks(worst, checks)

    def _check_requirement(self, kind: str, subject: Any, detail: Any) -> ContractCheck:
        if kind in _MACHINE_KINDS and self._environment is REMOTE_ENVIRONMENT:
            return ContractCheck("unknown", "the agent's machine cannot be inspected")
        check: ContractCheck = getattr(self, f"_check_{kind}")(subject, detail)
        return check

    def _check_any_of(self, branches: list[Any], _: None) -> ContractCheck:
        checks = [self.check_all(branch) for branch in branches]
        best = max((check.status for check in checks), key=_STATUS_ORDER.index)
        merged = _merge_checks(best, checks, ", and ")
        if best == "fails":
            return ContractCheck(best, f"no alternative holds: {merged.reason}")
        return merged

    def _check_none_of(self, branches: list[Any], _: None) -> ContractCheck:
        check = self._check_any_of(branches, None)
        if check.status == "holds":
            return ContractCheck("fails", f"it does not apply where {check.reason}")
        return ContractCheck("holds", "nothing rules it out") if check.status == "fails" else check

    def _check_unknowable(self, condition: str, _: None) -> ContractCheck:
        return ContractCheck("unknown", f"it cannot be determined whether {condition}")

    def _check_os(self, systems: list[str], _: None) -> ContractCheck:
        system = self._environment.system
        actual, expected = f"the system is {system}", " or ".join(systems)
        return _build_check(system in systems, actual, f"it needs {expected}, and {actual}")

    def _check_env(self, name: str, optional: str | None) -> ContractCheck:
        variables = self._environment.variables
        if variables is None:
            return ContractCheck("unknown", f"only a hook can see whether {name} is set")
        if name in variables:
            return ContractCheck("holds", f"{name} is set")
        return ContractCheck("unknown" if optional else "fails", f"the variable {name} is not set")

    def _check_bins(self, name: str, version_range: str) -> ContractCheck:
        program = self._probe.find_program(name)
        if not program or version_range == "*":
            return _build_check(bool(program), f"{name} is installed", f"{name} is not on the PATH")
        if not self._probe.can_query_version(name):
            advice = "add it to contracts.programs in the settings"
            return ContractCheck("unknown", f"{name}'s version is not queried until you {advice}")
        from skillcull.contracts.version_ranges import is_version_in_range

        version = self._probe.get_program_version(program, self._skill_directory)
        return _build_check(
            is_version_in_range(version_range, version or ""),
            f"{name} is {version}",
            f"it needs {name} {version_range}, and {program} is {version}",
            f"the version of {program} cannot be found safely",
        )

    def _check_optional_bins(self, names: list[str], _installer: str) -> ContractCheck:
        """Never fail, because the agent can install the program or work without it."""
        if installed := next(filter(self._probe.find_program, names), None):
            return ContractCheck("holds", f"{installed} is installed")
        return ContractCheck("unknown", f"{' or '.join(names)} is not on the PATH")

    def _check_files(self, pattern: str, _: None) -> ContractCheck:
        return _build_check(
            self._probe.has_files(pattern),
            f"the project has {pattern}",
            f"the project has no {pattern}",
            f"the project is too large to search for {pattern}",
        )

    def _check_paths(self, patterns: list[str], _: None) -> ContractCheck:
        """Check Claude Code's `paths`. An empty project is unknown: it may gain such files."""
        if not self._probe.has_files("[!.]*"):
            return ContractCheck("unknown", "the project has no files yet")
        globs = (
            pattern.lstrip("/") if "/" in pattern[:-1] else f"**/{pattern}" for pattern in patterns
        )
        branches = [[("files", glob.rstrip("/"), None)] for glob in globs if ".." not in glob]
        return self._check_any_of(branches or [[]], None)

    def _check_python(self, name: str, version_range: str) -> ContractCheck:
        return self._check_dependency("python", name, version_range)

    def _check_npm(self, name: str, version_range: str) -> ContractCheck:
        return self._check_dependency("npm", name, version_range)

    def _check_dependency(self, ecosystem: Ecosystem, name: str, expected: str) -> ContractCheck:
        from skillcull.contracts.version_ranges import check_range_containment, is_version_in_range

        versions, ranges, is_complete = self._probe.find_dependency(ecosystem, name)
        if not versions and not ranges:
            reason = f"the project does not depend on {name}"
            unknown_reason = f"{reason}, but a manifest could not be read"
            return _build_check(False if is_complete else None, "", reason, unknown_reason)
        matches = [is_version_in_range(expected, version) for version in versions] or [
            check_range_containment(expected, declared) for declared in ranges
        ]
        actual = f"the project has {name} {', '.join(dict.fromkeys(versions or ranges))}".strip()
        return _build_check(
            expected == "*" or any_or_unknown(matches),
            actual,
            f"it needs {name} {expected}, and {actual}",
            f"{actual}, which may not be {expected}: install or lock it to tell",
        )

    def _check_mcp(self, server: str, call: list[Any]) -> ContractCheck:
        tool, arguments = call
        schemas = self._probe.get_tool_schemas(server)
        if schemas is None:
            reason = f"the tools of {server} are not known: run `skillcull tools`"
            return ContractCheck("unknown", reason)
        if tool and tool not in schemas:
            return ContractCheck("fails", f"the MCP server {server} has no tool {tool}")
        has_call = tool and arguments is not None
        errors = self._probe.validate_arguments(schemas[tool], arguments) if has_call else []
        return _build_check(
            None if errors is None else not errors,
            f"the MCP server {server} has {tool or 'tools'}",
            f"its call to {server}'s {tool} no longer fits: {', and '.join(errors or ())}",
            f"the schema of {server}'s {tool} cannot be used",
        )

    def _check_permissions(self, name: str, _: None) -> ContractCheck:
        return _build_check(
            self._probe.get_permission(name),
            f"the agent has the {name} permission",
            f"the agent lacks the {name} permission",
            f"the agent's {name} permission is not configured",
        )

    def _check_resources(self, name: str, states: list[str]) -> ContractCheck:
        return _check_choice(f"the state of {name}", self._probe.get_resource_state(name), states)

    def _check_task_types(self, task_types: list[str], _: None) -> ContractCheck:
        return _check_choice("the task's type", self._environment.task_type, task_types)

    def _check_error_codes(self, codes: list[str], _: None) -> ContractCheck:
        """Fail only on another code of the same format: a task that names none may hit one."""

        def search_task(patterns: Iterable[str]) -> re.Match[str] | None:
            return re.search(rf"\b(?:{'|'.join(patterns) or '(?!)'})\b", self._task, re.IGNORECASE)

        if match := search_task(map(re.escape, codes)):
            return ContractCheck("holds", f"the task names {match[0]}")
        expected = " or ".join(codes)
        numbered_codes = [code for code in codes if re.fullmatch(r"[A-Za-z]+-?\d{3,}", code)]
        if match := search_task(re.sub(r"\d", r"\\d", code) for code in numbered_codes):
            return ContractCheck("fails", f"it is for {expected}, and the task names {match[0]}")
        return ContractCheck("unknown", f"the task does not name {expected}")


def _build_check(
    holds: bool | None, holds_reason: str, fails_reason: str, unknown_reason: str = ""
) -> ContractCheck:
    if holds is None:
        return ContractCheck("unknown", unknown_reason)
    return ContractCheck("holds", holds_reason) if holds else ContractCheck("fails", fails_reason)


def _merge_checks(status: Any, checks: list[ContractCheck], separator: str = "; ") -> ContractCheck:
    reasons = (check.reason for check in checks if check.status == status)
    return ContractCheck(status, separator.join(reasons))


def _check_choice(label: str, value: str | None, choices: list[str]) -> ContractCheck:
    return _build_check(
        None if value is None else _normalize_word(value) in map(_normalize_word, choices),
        f"{label} is {value}",
        f"{label} is {value}, not {' or '.join(choices)}",
        f"{label} is not known",
    )


def _normalize_word(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold().strip(" .")
