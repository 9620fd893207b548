"""A client for any OpenAI-compatible chat endpoint."""

import json
import logging
import os
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import httpx2
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from skillcull.core.errors import ConfigurationError, ExternalServiceError
from skillcull.core.llm.completions import ChatMessage, ChatReply, parse_completion
from skillcull.core.llm.retry_delay import parse_retry_delay
from skillcull.core.redaction.redactor import MASK, redact
from skillcull.core.utils.text import to_single_line

logger = logging.getLogger(__name__)

RETRY_BACKOFF_SECONDS: Sequence[float] = (0.5, 2, 8)
MAX_RETRY_DELAY_SECONDS = 120
MAX_REPLY_BYTES = 2**23

_RETRYABLE_STATUSES = {408, 409, 429, 500, 502, 503, 504, 529}
# Failures during generation, as OpenRouter, DeepSeek and vLLM name them.
_RETRYABLE_FINISH_REASONS = {"error", "insufficient_system_resource", "abort", "aborted"}
_CONTEXT_FULL = re.compile(
    r"context[ _](length|size|window)|prompt is too long|input token count.{0,30}exceeds",
    re.IGNORECASE,
)


class EndpointError(ExternalServiceError):
    """The endpoint is unreachable, or returned no usable completion."""


class ContextFullError(EndpointError):
    """The messages exceed the model's context window."""


class IncompleteReplyError(EndpointError):
    """The reply was truncated, filtered or refused. `reply` has the partial content."""

    def __init__(self, message: str, reply: ChatReply) -> None:
        super().__init__(message)
        self.reply = reply


class _RetryableError(EndpointError):
    def __init__(self, message: str, delay_seconds: float = 0) -> None:
        super().__init__(message)
        self.delay_seconds = delay_seconds


def _get_retryable_error(state: RetryCallState) -> _RetryableError:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, _RetryableError)
    return error


def _compute_retry_delay(state: RetryCallState) -> float:
    """Return the larger of the attempt's backoff and the server's requested delay."""
    # tenacity also calls this after the last attempt, which has no backoff.
    backoff_seconds = (*RETRY_BACKOFF_SECONDS, 0)[state.attempt_number - 1]
    return max(backoff_seconds, _get_retryable_error(state).delay_seconds)


@dataclass(frozen=True)
class ChatClient:
    """A client for one model. Raises `ConfigurationError` if `url` or the API key is invalid."""

    url: str
    """The base URL, including `/v1`."""
    model: str
    key_variable: str | None = None
    timeout_seconds: float = 300
    """The timeout of each attempt."""

    def __post_init__(self) -> None:
        if not re.match(r"https?://[^/\s\[]|https?://\[[\da-f:]+\]", self.url):
            raise ConfigurationError(
                "The endpoint must be a URL such as http://localhost:11434/v1."
            )
        if "@" in urlsplit(self.url).netloc:
            raise ConfigurationError(
                "The API key may not be in the URL. Pass the name of a variable that contains it."
            )
        if self.key_variable and not re.fullmatch(r"[!-~]+", self.api_key or ""):
            raise ConfigurationError(
                f"The variable {redact(self.key_variable)} contains no valid API key."
            )

    @property
    def api_key(self) -> str | None:
        return os.environ.get(self.key_variable, "").strip() if self.key_variable else None

    def request_completion(
        self,
        messages: Sequence[ChatMessage],
        tools: Sequence[ChatMessage] = (),
        on_retry: Callable[[float], object] = lambda _delay_seconds: None,
    ) -> ChatReply:
        """Call `request_completion_once`, and retry transient failures.

        `on_retry` receives each delay in seconds before the sleep starts.
        """

        def report_retry(state: RetryCallState) -> None:
            error = _get_retryable_error(state)
            if error.delay_seconds > MAX_RETRY_DELAY_SECONDS:
                raise EndpointError(
                    f"The server requested a retry in {error.delay_seconds:.0f} seconds, "
                    f"and the limit is {MAX_RETRY_DELAY_SECONDS}. {error}"
                ) from None
            logger.debug("Retrying %s in %.1f seconds", self.model, state.upcoming_sleep)
            on_retry(state.upcoming_sleep)

        retrying = Retrying(
            retry=retry_if_exception_type(_RetryableError),
            stop=stop_after_attempt(len(RETRY_BACKOFF_SECONDS) + 1),
            wait=_compute_retry_delay,
            before_sleep=report_retry,
            reraise=True,
        )
        return retrying(self.request_completion_once, messages, tools)

    def request_completion_once(
        self, messages: Sequence[ChatMessage], tools: Sequence[ChatMessage] = (), **parameters: Any
    ) -> ChatReply:
        """Send one request, with `parameters` added to its body, and return a complete reply.

        Raises:
            IncompleteReplyError: The model did not finish its reply.
            ContextFullError: `messages` exceed the model's context.
            EndpointError: Any other failure.
        """
        request = {"model": self.model, "messages": list(messages), **parameters}
        if tools:
            request["tools"] = list(tools)
        try:
            response, body = self._send_request(request)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise _RetryableError(self._format_error("cannot be reached", str(error))) from None
        if not response.is_success:
            raise self._build_error(response.status_code, response, body)
        try:
            completion = json.loads(body)
            # OpenRouter sends the status 200 first, and reports a later failure in the body.
            if failure := completion.get("error") or completion["choices"][0].get("error"):
                code = str(failure.get("code"))
                raise self._build_error(int(code) if code.isdecimal() else 502, response, body)
            reply = parse_completion(completion)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise EndpointError(self._format_error("sent no chat completion", body)) from None
        if reply.is_complete:
            return reply
        message = self._format_error(
            "sent an incomplete reply", f"finish_reason={reply.finish_reason}"
        )
        if reply.finish_reason in _RETRYABLE_FINISH_REASONS:
            raise _RetryableError(message)
        raise IncompleteReplyError(message, reply)

    def _build_error(self, status: int, response: httpx2.Response, body: str) -> EndpointError:
        message = self._format_error(f"returned HTTP {status}", body)
        if status in _RETRYABLE_STATUSES:
            return _RetryableError(message, parse_retry_delay(response.headers, body))
        return (ContextFullError if _CONTEXT_FULL.search(body) else EndpointError)(message)

    def _send_request(self, request: ChatMessage) -> tuple[httpx2.Response, str]:
        base, separator, query = self.url.partition("?")
        base = base.rstrip("/").removesuffix("/chat/completions")
        url = f"{base}/chat/completions{separator}{query}"
        headers = {"Content-Type": "application/json"}
        if self.api_key:
            headers["Authorization"] = f"Bearer {self.api_key}"
            if "api-version=" in query:  # Azure's deployment URLs take an API key here.
                headers["api-key"] = self.api_key
        deadline, body = time.monotonic() + self.timeout_seconds, bytearray()
        timeout = httpx2.Timeout(self.timeout_seconds, connect=min(self.timeout_seconds, 10))
        content = json.dumps(request)
        with httpx2.stream(
            "POST", url, content=content, headers=headers, timeout=timeout
        ) as response:
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > MAX_REPLY_BYTES or time.monotonic() > deadline:
                    raise EndpointError(
                        self._format_error(
                            "failed", "the response exceeded the size limit or the timeout"
                        )
                    )
        return response, body.decode(errors="replace")

    def _format_error(self, summary: str, detail: str) -> str:
        """Build a redacted, single-line message. Some servers echo a rejected API key."""
        detail = detail.replace(self.api_key, MASK) if self.api_key else detail
        return to_single_line(redact(f"{self.url.partition('?')[0]} {summary}: {detail}"))[:500]
