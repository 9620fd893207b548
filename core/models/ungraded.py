"""The reasons for which a test result is not attributed to an episode."""

from enum import StrEnum


class UngradedReason(StrEnum):
    """The code that starts `Episode.ungraded_reason`. The values are stored and exported."""

    NO_CHANGE = "No change"
    DOCUMENTATION_ONLY = "Documentation only"
    OTHER_AUTHOR = "Changed by others"
    TESTS_CHANGED = "Tests changed"
    ALREADY_FAILING = "Already failing"
    NO_BASELINE = "No baseline"
    INVALID_RUN = "Invalid run"

    def format_message(self, detail: str) -> str:
        return f"{self}: {detail}"


class UngradedError(Exception):
    """The episode gets no outcome. `str(error)` is its `ungraded_reason`."""

    def __init__(self, reason: UngradedReason, detail: str) -> None:
        super().__init__(reason.format_message(detail))
        self.reason = reason
