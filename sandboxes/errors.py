"""Infrastructure failures. A run with a fault has no reward, and never counts against a skill."""

from typing import ClassVar, Literal

from skillcull.core.errors import ExternalServiceError

FaultKind = Literal["docker", "sandbox", "endpoint", "usage-limit", "verifier", "judge"]


class FaultError(ExternalServiceError):
    fault: ClassVar[FaultKind]


class EngineError(FaultError):
    """The container engine is unavailable, or cannot provide a task's image or container."""

    fault = "docker"


class ModelFaultError(FaultError):
    """The agent's model is unreachable, or returned no usable completion."""

    fault = "endpoint"


class VerifierError(FaultError):
    """The task's verifier produced no valid reward."""

    fault = "verifier"


class LocalSandboxError(FaultError):
    """The operating system's sandbox, or the scratch directory, cannot be set up."""

    fault = "sandbox"


class UsageLimitError(FaultError):
    """The subscription's usage limit is reached. The message has the reset time, if known."""

    fault = "usage-limit"


class JudgeError(FaultError):
    """The judge returned no valid grade."""

    fault = "judge"
