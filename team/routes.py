"""The HTTP API. Each handler calls a use case, and converts its result to a response."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from starlette.responses import Response, StreamingResponse

from skillcull.core.errors import ConflictError, LedgerUnavailableError
from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.episodes.erasure import ErasureScope
from skillcull.core.ledger.episodes.storage import BATCH_SIZE
from skillcull.core.ledger.releases.publication import PublishResult, format_publish_result
from skillcull.core.ledger.tokens import TokenOwner
from skillcull.core.models.enums import TokenRole
from skillcull.core.operations import release_changes
from skillcull.core.operations.episode_data import erase_episodes, export_episode_lines
from skillcull.core.operations.outcome_submission import (
    NoCommitEpisodesError,
    OutcomeSubmission,
    submit_outcome,
)
from skillcull.core.operations.workspace import Workspace, open_workspace
from skillcull.core.releases.active_release import ActiveRelease
from skillcull.core.utils.text import format_count
from skillcull.plugin.server.initializer import BackgroundInitializer
from skillcull.plugin.team_client import messages
from skillcull.plugin.team_client.messages import FilesResponse, TeamMessage, TextResponse
from skillcull.team.catalogue import CatalogueService
from skillcull.team.ingest import ingest_episodes


class ApiRequest(NamedTuple):
    owner: TokenOwner
    body: Any
    """An instance of the route's `body_type`, or None for a GET."""
    if_none_match: str | None


class ApiRoute(NamedTuple):
    path: str
    minimum_role: TokenRole
    body_type: type[TeamMessage] | None
    """None for a GET."""
    handler: Callable[[ApiRequest], TeamMessage | Response]


class TeamApi:
    """The route handlers. `on_outcome` is called when verified outcomes may have been added."""

    def __init__(self, initializer: BackgroundInitializer, on_outcome: Callable[[], None]) -> None:
        self._initializer = initializer
        self._on_outcome = on_outcome
        self._active_release = ActiveRelease(initializer.home)
        self._catalogue = CatalogueService(initializer, self._active_release)
        self._report_lock = threading.Lock()

    def list_routes(self) -> list[ApiRoute]:
        return [
            ApiRoute("/readyz", "agent", None, self._check_readiness),
            ApiRoute("/api/me", "agent", None, self._get_identity),
            ApiRoute("/api/catalogue", "agent", None, self._get_catalogue),
            ApiRoute("/api/files", "agent", messages.FilesRequest, self._read_files),
            ApiRoute("/api/episodes", "agent", messages.EpisodesRequest, self._ingest_episodes),
            ApiRoute("/api/forget", "agent", messages.ForgetRequest, self._erase_episodes),
            ApiRoute("/api/outcomes", "ci", messages.OutcomeRequest, self._submit_outcome),
            ApiRoute("/api/report", "ci", messages.ReportRequest, self._generate_report),
            ApiRoute("/api/history", "ci", None, self._get_history),
            ApiRoute("/api/apply", "maintainer", messages.ApplyRequest, self._apply_proposals),
            ApiRoute("/api/rollback", "maintainer", messages.RollbackRequest, self._roll_back),
            ApiRoute("/api/decide", "maintainer", messages.DecisionRequest, self._apply_decision),
            ApiRoute("/api/export", "maintainer", None, self._export_episodes),
        ]

    def _check_readiness(self, _: ApiRequest) -> TextResponse:
        skills = format_count(len(self._catalogue.require_library()), "skill")
        if error := self._initializer.get_recorder().last_error:
            raise LedgerUnavailableError(f"{error}. Skills are still served.")
        return TextResponse(text=f"{skills}, release {self._active_release.load_release().number}")

    def _get_identity(self, request: ApiRequest) -> TextResponse:
        return TextResponse(text=f"{request.owner.name} ({request.owner.role})")

    def _get_catalogue(self, request: ApiRequest) -> Response:
        body, etag, _ = self._catalogue.get_snapshot()
        if request.if_none_match == etag:
            return Response(status_code=304)
        return Response(body, headers={"ETag": etag}, media_type="application/json")

    def _read_files(self, request: ApiRequest) -> FilesResponse:
        return FilesResponse(contents=self._catalogue.read_files(request.body.keys))

    def _ingest_episodes(self, request: ApiRequest) -> TextResponse:
        ledger = self._initializer.get_recorder().get_ledger()
        library = self._initializer.get_library()
        rejections = ingest_episodes(ledger, library, request.owner, request.body.episodes)
        if request.owner.has_role("ci"):
            self._on_outcome()
        return TextResponse(text="Recorded.", findings=rejections)

    def _erase_episodes(self, request: ApiRequest) -> TextResponse:
        scope = ErasureScope(request.body.field, request.body.value, request.owner.name)
        with Ledger(self._initializer.home) as ledger:
            episodes = format_count(erase_episodes(ledger, [scope]), "episode")
        return TextResponse(text=f"On the team server, the erasure affected {episodes} of yours.")

    def _submit_outcome(self, request: ApiRequest) -> TextResponse:
        body: messages.OutcomeRequest = request.body
        may_block = request.owner.has_role("maintainer")
        lines: list[str] = []
        try:
            with Ledger(self._initializer.home) as ledger:
                submit_outcome(
                    ledger,
                    OutcomeSubmission(
                        body.episodes, body.commit, body.reward, body.failure, body.note
                    ),
                    open_workspace=partial(self._open_workspace, request) if may_block else None,
                    on_recorded=lines.append,
                    on_blocked=lambda result: lines.append(format_publish_result(result)),
                )
        except NoCommitEpisodesError as error:  # normal for most commits in a team's CI
            return TextResponse(text=f"{error} Nothing was recorded.")
        self._on_outcome()
        return TextResponse(text="\n".join(lines))

    def _generate_report(self, request: ApiRequest) -> TextResponse:
        from skillcull.shadow.operations.report import generate_report
        from skillcull.shadow.usage.scope import ReportScope

        body: messages.ReportRequest = request.body
        scope = ReportScope(body.since, body.model, body.project)
        with self._report_lock, self._open_workspace(request) as workspace:
            _, documents, findings = generate_report(
                workspace, [body.format], body.fail_on, scope=scope
            )
        return TextResponse(
            text=documents[body.format], findings=findings, is_filtered=scope.is_filtered
        )

    def _get_history(self, _: ApiRequest) -> TextResponse:
        ledger = self._initializer.get_recorder().get_ledger()
        return TextResponse(text=release_changes.render_release_history(ledger))

    def _apply_proposals(self, request: ApiRequest) -> TextResponse:
        from skillcull.shadow.operations.apply import publish_proposals

        results: list[PublishResult] = []
        with self._report_lock, self._open_workspace(request) as workspace:
            _, notes, _ = publish_proposals(
                workspace, request.body.ids, on_published=results.append
            )
        if not results:
            raise ConflictError(" ".join(notes))
        return TextResponse(text=format_publish_result(results[0]))

    def _roll_back(self, request: ApiRequest) -> TextResponse:
        with self._open_workspace(request) as workspace:
            result = release_changes.publish_rollback(workspace, request.body.to)
        return TextResponse(text=format_publish_result(result))

    def _apply_decision(self, request: ApiRequest) -> TextResponse:
        body: messages.DecisionRequest = request.body
        with self._open_workspace(request) as workspace:
            result = release_changes.publish_decision(
                workspace, body.action, body.skill, body.reason
            )
        return TextResponse(text=format_publish_result(result))

    def _export_episodes(self, _: ApiRequest) -> Response:
        def generate_chunks() -> Iterator[str]:
            with Ledger(self._initializer.home) as ledger:
                lines = (f"{line}\n" for line in export_episode_lines(ledger))
                while chunk := "".join(islice(lines, BATCH_SIZE)):
                    yield chunk

        chunks = generate_chunks()
        first_chunk = next(chunks, "")  # read it while an error can still set the status code
        return StreamingResponse(chain([first_chunk], chunks), media_type="application/jsonl")

    @contextmanager
    def _open_workspace(self, request: ApiRequest) -> Iterator[Workspace]:
        """Open a separate ledger connection, which has a longer lock timeout than MCP calls."""
        with open_workspace(self._initializer.home, self._initializer.project) as workspace:
            workspace.ledger.author = request.owner.name
            yield workspace
