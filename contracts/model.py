"""The model of `contract.yaml`. Class and field docstrings become JSON Schema descriptions."""

import re
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    model_validator,
)

from skillcull.contracts.requirement import (
    SYSTEM_ALIASES,
    Requirement,
    RequirementKind,
    split_comma_list,
)
from skillcull.contracts.version_ranges import parse_range

T = TypeVar("T")


def _coerce_list(value: Any) -> Any:
    """Accept a single item, or comma-separated items, without list brackets."""
    if isinstance(value, str):
        return [item.strip() for item in split_comma_list(value) if item.strip()]
    return [value] if isinstance(value, dict) else value


def _coerce_version_mapping(value: Any) -> Any:
    """Convert a list of names to a mapping that allows any version of each."""
    names = _coerce_list(value) if isinstance(value, str) else value
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return dict.fromkeys(names, "*")
    return value


def _validate_range(text: str) -> str:
    parse_range(text)
    return text.strip() or "*"


def _validate_project_glob(pattern: str) -> str:
    path = PureWindowsPath(pattern)
    if path.anchor or ".." in path.parts or pattern.startswith("~") or not pattern:
        raise ValueError("must be a pattern inside the project, such as pyproject.toml")
    return path.as_posix()


def _require_pattern(pattern: str, error_message: str) -> AfterValidator:
    def validate_text(text: str) -> str:
        if not re.fullmatch(pattern, text.strip(), re.ASCII):
            raise ValueError(error_message)
        return text.strip()

    return AfterValidator(validate_text)


def _normalize_keyword(value: Any) -> Any:
    word = value.strip().lower() if isinstance(value, str) else value
    return SYSTEM_ALIASES.get(word, word) if isinstance(word, str) else word


LenientList = Annotated[list[T], BeforeValidator(_coerce_list)]
VersionRange = Annotated[str, Field(max_length=200), AfterValidator(_validate_range)]
VersionRanges = Annotated[dict[T, VersionRange], BeforeValidator(_coerce_version_mapping)]
ShortName = Annotated[
    str, _require_pattern(r"(?u:\w[\w .:/#-]*)", "must be a word or a short name")
]
ProgramName = Annotated[
    str, _require_pattern(r"\w[\w.+-]*", "must be a program's name, with no path or version")
]
PackageName = Annotated[
    str, _require_pattern(r"(@[\w.-]+/)?\w[\w.-]*", "must be a package's name alone")
]
VariableName = Annotated[
    str, _require_pattern(r"[A-Za-z_]\w*", "must be a variable's name, with no value")
]
ProjectGlob = Annotated[str, AfterValidator(_validate_project_glob)]
System = Annotated[Literal["linux", "macos", "windows"], BeforeValidator(_normalize_keyword)]
Permission = Annotated[Literal["network", "shell", "write"], BeforeValidator(_normalize_keyword)]


class _StrictContractModel(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_values(cls, fields: Any) -> Any:
        """Treat a known key with an empty value as absent."""
        if not isinstance(fields, dict):
            return fields
        return {k: v for k, v in fields.items() if v not in ("", None) or k not in cls.model_fields}


class ContractCall(_StrictContractModel):
    """A call that the skill makes to an MCP tool."""

    server: ShortName
    tool: ShortName | None = None
    arguments: dict[str, JsonValue] | list[str] | None = None
    """Example arguments, or just their names. They must match the tool's input schema."""


class Contract(_StrictContractModel):
    """A skill's requirements. Every listed requirement must hold."""

    os: LenientList[System] = []
    """The skill works on any one of these systems."""
    bins: VersionRanges[ProgramName] = {}
    """Programs on the PATH, each with a version range such as ">=2.30", "^18" or "*"."""
    env: LenientList[VariableName] = []
    """The names of environment variables that must be set."""
    files: LenientList[ProjectGlob] = []
    """Globs, relative to the project. Each must match a path."""
    python: VersionRanges[PackageName] = {}
    """The project's Python dependencies, with version ranges."""
    npm: VersionRanges[PackageName] = {}
    """The project's npm dependencies, with version ranges."""
    mcp: LenientList[ContractCall] = []
    """The MCP calls that the skill makes."""
    permissions: LenientList[Permission] = []
    """The permissions that the agent must have."""
    resources: dict[ShortName, LenientList[ShortName]] = {}
    """For each resource, the states in which the skill works."""
    task_types: LenientList[ShortName] = []
    """The skill is for any one of these task types."""
    error_codes: LenientList[ShortName] = []
    """The skill is for any one of these errors, such as TS2345."""
    any_of: LenientList["Contract"] = []
    """At least one of these must hold."""
    none_of: LenientList["Contract"] = []
    """None of these may hold."""

    def iter_requirements(self) -> Iterator[Requirement]:
        """Yield the contract as plain, JSON-serialisable requirements."""
        kind: RequirementKind
        for kind in ("os", "task_types", "error_codes"):
            if alternatives := getattr(self, kind):
                yield Requirement(kind, alternatives)
        for kind in ("env", "files", "permissions"):
            yield from (Requirement(kind, name) for name in getattr(self, kind))
        for kind in ("bins", "python", "npm", "resources"):
            yield from (Requirement(kind, *entry) for entry in getattr(self, kind).items())
        yield from (Requirement("mcp", c.server, [c.tool, c.arguments]) for c in self.mcp)
        for kind in ("any_of", "none_of"):
            branches = [list(branch.iter_requirements()) for branch in getattr(self, kind)]
            if any(branches):
                yield Requirement(kind, [branch for branch in branches if branch])
