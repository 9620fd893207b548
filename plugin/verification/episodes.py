"""Determine a finished episode's changed files, and its outcome or `ungraded_reason`."""

from pathlib import Path

from skillcull.core.config.home import Home
from skillcull.core.config.settings import VerifierSettings
from skillcull.core.ledger.ingest.outbox import write_pending_event
from skillcull.core.models.ungraded import UngradedError, UngradedReason
from skillcull.core.redaction.redactor import redact
from skillcull.core.utils import git
from skillcull.core.utils.file_types import is_documentation
from skillcull.core.utils.text import to_single_line
from skillcull.plugin.common.conversation_state import EpisodeStart
from skillcull.plugin.verification import snapshots
from skillcull.plugin.verification.authorship import check_authorship
from skillcull.plugin.verification.grader import ChangeGrader, create_documentation_error
from skillcull.plugin.verification.intervals import EpisodeInterval
from skillcull.plugin.verification.snapshots import ProjectSnapshot, SnapshotError
from skillcull.plugin.verification.suite_changes import check_suite_changes


class EpisodeVerifier:
    """Captures the end state on construction, so create it as soon as the agent has stopped."""

    def __init__(
        self,
        home: Home,
        start: EpisodeStart,
        interval: EpisodeInterval,
        verifier: VerifierSettings | None,
    ) -> None:
        self._home, self._start, self._interval, self._verifier = home, start, interval, verifier
        self._project = Path(start.project)
        self._states: tuple[ProjectSnapshot, ProjectSnapshot] | None = None
        self._error = ""
        try:
            self._states = self._capture_states()
            self._paths = self._list_changed_paths(*self._states)
        except (SnapshotError, OSError) as error:
            self._states, self._error = None, str(error)
            self._paths = self._list_touched_paths()
        write_pending_event(home, {"id": start.episode, "changed_files": bool(self._paths)})

    def record_result(self) -> bool:
        """Queue the outcome or the `ungraded_reason`. Returns whether there is an outcome."""
        fields: dict[str, object]
        try:
            fields = self._grade_episode()
        except (UngradedError, SnapshotError, OSError) as error:
            is_described = isinstance(error, UngradedError)
            reason = (
                str(error)
                if is_described
                else UngradedReason.NO_BASELINE.format_message(str(error))
            )
            fields = {"ungraded_reason": to_single_line(redact(reason))}
        if fields:
            write_pending_event(self._home, {"id": self._start.episode, **fields})
        return "outcomes" in fields

    def _capture_states(self) -> tuple[ProjectSnapshot, ProjectSnapshot]:
        if self._verifier:
            start = snapshots.load_start_snapshot(self._home, self._project, self._start.episode)
            commit = git.read_head(self._project)[0]
            return start, snapshots.take_snapshot(self._home, self._project, commit)
        # Without a verify command the prompt hook takes no snapshot, and nothing is copied.
        start = ProjectSnapshot(self._home, self._project, self._start.commit, {})
        return start, snapshots.WorkingTree(self._home, self._project)

    def _list_changed_paths(self, start: ProjectSnapshot, end: ProjectSnapshot) -> list[str]:
        return start.list_changed_paths(end) if self._verifier else self._list_touched_paths()

    def _list_touched_paths(self) -> list[str]:
        return git.list_paths_changed_since(self._project, self._start.time_ns, self._start.commit)

    def _grade_episode(self) -> dict[str, object]:
        if not self._paths:
            if self._verifier:
                raise UngradedError(UngradedReason.NO_CHANGE, "no file changed during the episode.")
            return {}
        if not self._states:
            raise SnapshotError(self._error)
        start, end = self._states
        check_authorship(self._home, self._interval, start, self._paths, self._start.is_read_only)
        if self._verifier:
            grader = ChangeGrader(self._home, self._verifier, start, end)
            outcome = grader.grade_changes(
                self._paths, self._interval.end_ns, self._start.is_repair
            )
            return {"outcomes": [outcome.model_dump(mode="json")]}
        # These reasons exclude the episode from the results that CI reports later.
        if all(map(is_documentation, self._paths)):
            raise create_documentation_error(self._paths)
        check_suite_changes(start, end, self._paths, "")
        return {}
