"""What an agent produced in one run of a case."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from skillcull.sandboxes.graders.tool_calls import ToolCall


@dataclass(frozen=True, kw_only=True)
class RunOutput:
    final_message: str = ""
    tool_calls: Sequence[ToolCall] = ()
    trace: str = ""
    initial_files: Mapping[str, bytes] = field(default_factory=dict)
    final_files: Mapping[str, bytes] = field(default_factory=dict)
    """The workspace after the agent, and before any script check."""

    @property
    def created_paths(self) -> list[str]:
        return sorted(self.final_files.keys() - self.initial_files.keys())
