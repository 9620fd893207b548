"""Checks each request's Host and Origin headers, rate limit, token and role."""

import logging
import time
from collections.abc import Mapping, Sequence

from anyio import to_thread
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from skillcull.core.config.settings import ServerSettings
from skillcull.core.models.enums import TokenRole
from skillcull.plugin.common.caller import TOKEN_OWNER_KEY
from skillcull.team.token_cache import TokenCache

logger = logging.getLogger(__name__)

HEALTH_PATH = "/healthz"
"""Exempt from all checks: probes send neither a token nor the host name. It exposes no data."""

_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "[::1]")
_BURST_SECONDS = 10
_MAX_BUCKETS = 100_000


class AuthMiddleware:
    """Rejects a request, or stores its `TokenOwner` in the ASGI scope.

    A path that is not in `minimum_roles` gets a 404.
    """

    def __init__(
        self,
        app: ASGIApp,
        token_cache: TokenCache,
        minimum_roles: Mapping[str, TokenRole],
        settings: ServerSettings,
    ) -> None:
        self._app = app
        self._token_cache = token_cache
        self._minimum_roles = minimum_roles
        self._rate_limiter = RateLimiter(settings.requests_per_second)
        self._host_validator = _create_host_validator([*_LOOPBACK_HOSTS, *settings.hosts])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_exempt = scope["type"] == "lifespan" or scope["path"] == HEALTH_PATH
        rejection = None if is_exempt else await self._check_request(Request(scope))
        if rejection:
            logger.debug("Rejected a request with status %d", rejection.status_code)
        await (rejection or self._app)(scope, receive, send)

    async def _check_request(self, request: Request) -> Response | None:
        """Return the error response, or None if `request` is authorised."""
        if error := await self._host_validator.validate_request(request):
            hint = "Add the server's host names to server.hosts, or pass them to --allow-host."
            return PlainTextResponse(f"{bytes(error.body).decode()}. {hint}", error.status_code)
        scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
        token = credentials.strip()
        if scheme.lower() != "bearer" or not token:
            return _build_unauthorised_response("Send a token as `Authorization: Bearer TOKEN`.")
        if not self._rate_limiter.allow_request(token[:200]):
            limit = self._rate_limiter.requests_per_second
            message = f"Too many requests: the limit is {limit} per second for each token."
            return PlainTextResponse(message, 429, {"Retry-After": "1"})
        if not (owner := await to_thread.run_sync(self._token_cache.find_owner, token)):
            return _build_unauthorised_response("The token is unknown or revoked.")
        if not (role := self._minimum_roles.get(request.scope["path"])):
            return PlainTextResponse("There is no such route. Check the server URL.", 404)
        if not owner.has_role(role):
            return PlainTextResponse(f"This requires the {role} role, not {owner.role}.", 403)
        request.scope[TOKEN_OWNER_KEY] = owner
        return None


class RateLimiter:
    """One token bucket for each key, stored as the time at which the bucket is full again."""

    def __init__(self, requests_per_second: int) -> None:
        self.requests_per_second = requests_per_second
        self._refill_times: dict[str, float] = {}

    def allow_request(self, key: str) -> bool:
        now = time.monotonic()
        refill_time = max(self._refill_times.get(key, now), now) + 1 / self.requests_per_second
        if refill_time > now + _BURST_SECONDS:
            return False
        if len(self._refill_times) > _MAX_BUCKETS:
            self._refill_times = {k: t for k, t in self._refill_times.items() if t > now}
        self._refill_times[key] = refill_time
        return True


def _create_host_validator(hosts: Sequence[str]) -> TransportSecurityMiddleware:
    patterns = [pattern for host in hosts for pattern in (host, f"{host}:*")]
    origins = [f"{scheme}://{pattern}" for scheme in ("http", "https") for pattern in patterns]
    return TransportSecurityMiddleware(
        TransportSecuritySettings(allowed_hosts=patterns, allowed_origins=origins)
    )


def _build_unauthorised_response(message: str) -> Response:
    return PlainTextResponse(message, 401, {"WWW-Authenticate": "Bearer"})
