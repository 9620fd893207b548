"""HTTP client for a team server."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from typing import Self, TypeVar

import httpx2
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from skillcull.core.config.home import Home
from skillcull.core.config.membership import TeamMembership, load_membership
from skillcull.core.errors import (
    ConfigurationError,
    ExternalServiceError,
    InvalidInputError,
    format_validation_error,
)
from skillcull.core.redaction.redactor import redact
from skillcull.core.utils.text import to_single_line
from skillcull.plugin.team_client.messages import TextResponse

logger = logging.getLogger(__name__)

ResponseT = TypeVar("ResponseT", bound=BaseModel)

SERVER_VARIABLE = "SKILLCULL_SERVER"
TOKEN_VARIABLE = "SKILLCULL_TOKEN"
PLAIN_HTTP_VARIABLE = "SKILLCULL_PLAIN_HTTP"


class TeamServerError(ExternalServiceError):
    """The server is unreachable, or returned an error or an invalid response."""


class TeamClient:
    def __init__(self, membership: TeamMembership, timeout_seconds: float = 300) -> None:
        self.membership = membership
        if not (membership.token.isascii() and membership.token.replace("_", "").isalnum()):
            raise ConfigurationError(
                f"Set {TOKEN_VARIABLE} to the token that a maintainer gave you."
            )
        self._http = httpx2.Client(
            base_url=membership.server,
            headers={"Authorization": f"Bearer {membership.token}"},
            timeout=httpx2.Timeout(timeout_seconds, connect=min(timeout_seconds, 5)),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def send_command(self, path: str, message: object = None) -> TextResponse:
        return parse_response(TextResponse, self.send_request(path, message))

    def send_request(self, path: str, message: object = None, **headers: str) -> httpx2.Response:
        with self.stream_request(path, message, **headers) as response:
            response.read()
        return response

    @contextmanager
    def stream_request(
        self, path: str, message: object = None, **headers: str
    ) -> Iterator[httpx2.Response]:
        """POST `message` as JSON, or GET if it is None. Raises `TeamServerError` on failure."""
        body = None if message is None else to_json(message)
        headers["Content-Type"] = "application/json"
        server = self.membership.server
        try:
            method = "POST" if body else "GET"
            with self._http.stream(method, path, content=body, headers=headers) as response:
                logger.debug("%s %s returned %d", method, path, response.status_code)
                if response.status_code not in (200, 304):
                    detail = to_single_line(redact(response.read().decode(errors="replace")))[:500]
                    raise TeamServerError(
                        f"{server} returned HTTP {response.status_code}: {detail}"
                    )
                yield response
        except httpx2.HTTPError as error:
            raise TeamServerError(f"{server} is unreachable: {error}") from None


def parse_response(model: type[ResponseT], response: httpx2.Response) -> ResponseT:
    try:
        return model.model_validate_json(response.content)
    except ValidationError as error:
        raise TeamServerError(
            f"{response.url} is not a skillcull server: {format_validation_error(error)}"
        ) from None


def create_team_client(home: Home) -> TeamClient | None:
    """Return a client for the configured team, or None if there is no team.

    `SKILLCULL_SERVER` and `SKILLCULL_TOKEN` override the saved membership, for use in CI.
    """
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if server := os.environ.get(SERVER_VARIABLE):
        return TeamClient(TeamMembership(normalize_server_url(server), token))
    membership = load_membership(home)
    if token and not membership:
        raise ConfigurationError(f"{TOKEN_VARIABLE} is set, but {SERVER_VARIABLE} is not.")
    return TeamClient(membership._replace(token=token or membership.token)) if membership else None


def normalize_server_url(text: str) -> str:
    """Return the base URL of `text`. Reject plain HTTP, which would expose tokens and prompts."""
    address = text.strip().rstrip("/").removesuffix("/mcp")
    try:
        url = httpx2.URL(address)
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
        raise InvalidInputError(
            "The server address must be a URL such as https://skills.example.com."
        )
    if url.scheme == "http" and not (_is_loopback(url.host) or os.environ.get(PLAIN_HTTP_VARIABLE)):
        raise ConfigurationError(
            f"{address} is not encrypted. Use https, or set {PLAIN_HTTP_VARIABLE}=1 on a network "
            "that you trust."
        )
    return address


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
