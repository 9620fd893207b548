"""What a canary compares."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from skillcull.sandboxes.arm import Arm

SubjectKind = Literal["skill", "rewrite", "version", "instructions", "library"]
"""`skill`: with and without it. `rewrite`: with its parent. `version`: with another version.
`instructions`: with and without an instruction file, or a section of it.
`library`: several skills with none."""


@dataclass(frozen=True, kw_only=True)
class CanarySubject:
    kind: SubjectKind
    name: str
    """The skill's name in the ledger, or the instruction file's."""
    version: str
    directory_name: str | None = None
    """The skill's key in `treated.skills`."""
    directory: Path | None = None
    """Where the skill is installed. None for an instruction file."""
    description: str = ""
    treated: Arm
    control: Arm
    treated_label: str = "with"
    control_label: str = "without"
    shared_versions: tuple[str, ...] = ()
    """The versions of the skills that both arms have."""

    @property
    def is_lifecycle_evidence(self) -> bool:
        """Whether the runs measure the lift on which the lifecycle decides."""
        return self.kind in ("skill", "rewrite")

    def get_arm(self, treated: bool) -> Arm:
        return self.treated if treated else self.control

    def hide_path(self, path: Path) -> Self:
        """Return a copy in which neither arm can read `path` on the host."""
        treated, control = (
            replace(arm, hidden_paths=(*arm.hidden_paths, path))
            for arm in (self.treated, self.control)
        )
        return replace(self, treated=treated, control=control)
