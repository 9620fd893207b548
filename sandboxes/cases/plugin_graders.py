"""The graders of `claude plugin eval`, and their equivalent checks."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

from skillcull.core.errors import InvalidInputError
from skillcull.sandboxes.cases.checks import (
    Check,
    CheckTarget,
    FileCheck,
    ProseCheck,
    RegexCheck,
    ToolOrderCheck,
    ToolUseCheck,
)
from skillcull.sandboxes.cases.input_files import normalize_workspace_path
from skillcull.sandboxes.cases.patterns import convert_javascript_pattern

_TARGETS: dict[str, CheckTarget] = {
    "last_message": "message",
    "trace": "trace",
    "files": "created-paths",
}


class _FileTarget(BaseModel):
    source: Literal["file"]
    path: str


class _ToolCall(BaseModel):
    tool: str
    input_match: str | None = None

    def convert_pattern(self) -> str | None:
        if self.tool.startswith("mcp__"):
            raise InvalidInputError(f"it needs the MCP tool {self.tool}, and no server is started")
        return self.input_match and convert_javascript_pattern(self.input_match)


class _Grader(BaseModel):
    name: str
    weight: float = Field(1, gt=0, le=1e6)
    arm: Literal["with-only", "both"] | None = None

    def get_base_fields(self, *tools: str) -> dict[str, Any]:
        # An agent without the skill cannot call it, even if `arm` is `both`.
        is_scored = self.arm != "with-only" and "Skill" not in tools
        return {"name": self.name, "weight": self.weight, "is_scored": is_scored}


class _RegexGrader(_Grader):
    type: Literal["regex"]
    pattern: str = Field(min_length=1)
    flags: str = ""
    match: str = Field("contains", pattern=r"^(contains|not_contains|count:[0-9]{1,9})$")
    target: str | _FileTarget = "last_message"

    def to_check(self) -> Check:
        count = self.match.partition(":")[2]
        return RegexCheck(
            **self.get_base_fields(),
            **_convert_target(self.target),
            pattern=convert_javascript_pattern(self.pattern, self.flags),
            must_match=self.match != "not_contains",
            match_count=int(count) if count else None,
        )


class _ToolUsedGrader(_Grader, _ToolCall):
    type: Literal["tool_used"]
    min: int = Field(1, ge=0)
    max: int | None = Field(None, ge=0)

    def to_check(self) -> Check:
        is_allowed_in_both_arms = self.arm == "both" and self.min == 0
        return ToolUseCheck(
            **self.get_base_fields(*([] if is_allowed_in_both_arms else [self.tool])),
            tool=self.tool,
            input_pattern=self.convert_pattern(),
            min_count=self.min,
            max_count=self.max,
        )


class _ToolOrderGrader(_Grader):
    type: Literal["tool_order"]
    before: str | _ToolCall
    after: str | _ToolCall

    def to_check(self) -> Check:
        before, after = (
            _ToolCall(tool=call) if isinstance(call, str) else call
            for call in (self.before, self.after)
        )
        return ToolOrderCheck(
            **self.get_base_fields(before.tool, after.tool),
            before=before.tool,
            after=after.tool,
            before_input_pattern=before.convert_pattern(),
            after_input_pattern=after.convert_pattern(),
        )


class _FileExistsGrader(_Grader):
    type: Literal["file_exists"]
    path: str
    exists: bool = True

    def to_check(self) -> Check:
        glob = normalize_workspace_path(self.path)
        return FileCheck(
            **self.get_base_fields(), glob=glob, must_exist=self.exists, is_created_only=True
        )


class _LlmGrader(_Grader):
    type: Literal["llm"]
    criteria: str = Field(min_length=1)
    focus: str | _FileTarget = "last_message"

    def to_check(self) -> Check:
        target = _convert_target(self.focus)
        return ProseCheck(**self.get_base_fields(), **target, assertion=self.criteria)


_AnyGrader = _RegexGrader | _ToolUsedGrader | _ToolOrderGrader | _FileExistsGrader | _LlmGrader
_ADAPTER = TypeAdapter[_AnyGrader](Annotated[_AnyGrader, Field(discriminator="type")])


def parse_grader(fields: dict[str, Any]) -> Check:
    """Raises `ValidationError` for an invalid grader, `InvalidInputError` if it is unsupported."""
    if fields.get("type") == "baseline":
        raise InvalidInputError("graders of the type `baseline` are not supported")
    return _ADAPTER.validate_python({k: v for k, v in fields.items() if v != ""}).to_check()


def _convert_target(target: str | _FileTarget) -> dict[str, Any]:
    if isinstance(target, _FileTarget):
        return {"path": normalize_workspace_path(target.path)}
    if target not in _TARGETS:
        raise InvalidInputError(f"the grader target `{target}` is not supported")
    return {"target": _TARGETS[target]}
