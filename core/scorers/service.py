"""Asking a web service at a steady rate, with a bound on every wait."""

import hashlib
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from threading import Event
from typing import TypeVar

import requests
from tenacity import RetryCallState, Retrying, retry_if_exception_type
from urllib3 import Retry, exceptions

from . import pacing

CONNECT_SECONDS = 4.0
REPLY_SECONDS = 10.0
PATIENCE_SECONDS = 30.0
"""No retry starts later than this after the first try, unless it waits for a limit on tokens."""
RETRIES = 3
BACKOFF_SECONDS = 0.5
FAILURES_BEFORE_PAUSE = 5
PAUSE_SECONDS = 60.0
LONGEST_PAUSE_SECONDS = 600
MAX_REPLY_BYTES = 2**20

_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_BAD_KEY_CODE = b"API_KEY_INVALID"  # Google says this with a 400
_RATE_CODE = b"rate_limit_exceeded"  # OpenAI's 429 can also mean that the credit is spent

Result = TypeVar("Result")


class ServiceError(Exception):
    """The message never quotes a reply or a library's error, since either may hold the key."""


class _Failure(ServiceError):
    """`lasting` means that the next text would fare no better."""

    def __init__(self, reason: str, *, lasting: bool = False) -> None:
        super().__init__(reason)
        self.lasting = lasting


class _PassingFailure(_Failure):
    """Worth another try."""

    def __init__(self, reason: str, *, lasting: bool = False, asked_wait: float = 0, retries: int = RETRIES) -> None:
        super().__init__(reason, lasting=lasting)
        self.asked_wait, self.retries = asked_wait, retries


@dataclass(frozen=True, repr=False)
class Request:
    headers: Mapping[str, str] = field(default_factory=dict)
    json: Mapping[str, object] | None = None
    form: Mapping[str, str] | None = None


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """A redirect would take the key elsewhere. With `allow_redirects=False` its body is still read unbounded."""


class Service:
    def __init__(self, url: str, key: str, requests_a_second: float, tokens_a_minute: float = math.inf) -> None:
        self._url, self._interval, self._tokens_a_minute = url, 1 / requests_a_second, tokens_a_minute
        self._sendable = key.isascii() and key.isprintable()
        self._meter = pacing.meter_for(url)
        self._refusal = pacing.pause_for(url, hashlib.sha256(key.encode(errors="replace")).digest())
        self._outage = pacing.Pause()
        self._failures_in_a_row = 0
        self._stopped = Event()

    def stop(self) -> None:
        self._stopped.set()

    def ask(self, request: Request, read: Callable[[bytes], Result], tokens: int = 0) -> Result:
        """`read` of the reply's body, or a ServiceError."""
        if not self._sendable:
            raise ServiceError("the key has a line break or a character outside ASCII in it")
        if reason := self._refusal.reason or self._outage.reason:
            raise ServiceError(reason)
        self._wait_for_turn(tokens)
        started = time.monotonic()
        retrying = Retrying(
            retry=retry_if_exception_type(_PassingFailure),
            wait=_next_wait,
            stop=self._gives_up,
            sleep=lambda seconds: self._wait_for_turn(tokens, seconds),
            reraise=True,
        )
        try:
            result = _understand(retrying(self._fetch, request), read)
        except ServiceError as error:
            self._failures_in_a_row += 1
            lasting = time.monotonic() - started >= REPLY_SECONDS or (isinstance(error, _Failure) and error.lasting)
            if lasting or self._failures_in_a_row >= FAILURES_BEFORE_PAUSE:
                self._outage.start(str(error), PAUSE_SECONDS)
            if isinstance(error, _PassingFailure) and error.asked_wait:
                self._refusal.start(str(error), error.asked_wait)
            raise
        self._failures_in_a_row = 0
        return result

    def _wait_for_turn(self, tokens: int, seconds: float = 0) -> None:
        while not self._stopped.wait(seconds):
            if not (seconds := self._meter.take_turn(self._interval, tokens, self._tokens_a_minute)):
                return
        raise ServiceError("scoring was stopped")

    def _gives_up(self, state: RetryCallState) -> bool:
        failure = _failure_of(state)
        # Others may spend the same tokens, and those come back only as the minute passes.
        metered = self._tokens_a_minute < math.inf and failure.asked_wait
        patience = PATIENCE_SECONDS + (2 * pacing.MINUTE_SECONDS if metered else 0)
        too_late = (state.seconds_since_start or 0) + state.upcoming_sleep > patience
        return too_late or state.attempt_number > failure.retries

    def _fetch(self, request: Request) -> bytes:
        try:
            status, retry_after, body = self._post(request)
        except (requests.Timeout, exceptions.ReadTimeoutError, TimeoutError):
            raise _PassingFailure("the service timed out", lasting=True, retries=1) from None
        except requests.exceptions.SSLError:
            raise _Failure("no secure connection to the service could be made", lasting=True) from None
        except (OSError, exceptions.HTTPError):
            raise _PassingFailure("the connection to the service failed", lasting=True) from None
        if status != HTTPStatus.OK:
            raise self._refused(status, _seconds(retry_after), body)
        return body

    def _refused(self, status: int, asked_wait: float, body: bytes) -> ServiceError:
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN) or _BAD_KEY_CODE in body:
            reason = f"the service rejected the key (HTTP {status})"
            self._refusal.start(reason, PAUSE_SECONDS)
            return ServiceError(reason)
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            asked_wait = asked_wait or (pacing.MINUTE_SECONDS / RETRIES if _RATE_CODE in body else 0)
            reason = f"the service's rate limit or quota was reached (HTTP {status})"
            return _PassingFailure(reason, lasting=True, asked_wait=asked_wait)
        if HTTPStatus.MULTIPLE_CHOICES <= status < HTTPStatus.BAD_REQUEST:
            reason = f"the service answered with a redirect (HTTP {status}), which is not followed"
            return _Failure(reason, lasting=True)
        reason = f"the service answered HTTP {status}"
        return _PassingFailure(reason, asked_wait=asked_wait) if status in _PASSING_STATUSES else ServiceError(reason)

    def _post(self, request: Request) -> tuple[int, str, bytes]:
        deadline = time.monotonic() + CONNECT_SECONDS + REPLY_SECONDS
        with (
            _Session() as session,
            session.post(
                self._url,
                headers=dict(request.headers),
                json=request.json,
                data=request.form,
                auth=lambda prepared: prepared,  # or a .netrc entry would replace the key
                timeout=(CONNECT_SECONDS, REPLY_SECONDS),
                stream=True,
            ) as response,
        ):
            body = b""
            while chunk := response.raw.read1(MAX_REPLY_BYTES, decode_content=True):
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    raise ServiceError("the service's reply was too large")
                if time.monotonic() > deadline:
                    raise TimeoutError
            return response.status_code, response.headers.get("Retry-After", "0"), body


def _failure_of(state: RetryCallState) -> _PassingFailure:
    failure = state.outcome and state.outcome.exception()
    assert isinstance(failure, _PassingFailure)
    return failure


def _next_wait(state: RetryCallState) -> float:
    return max(_failure_of(state).asked_wait, BACKOFF_SECONDS * 2.0 ** (state.attempt_number - 1))


def _seconds(retry_after: str) -> float:
    try:
        return Retry(retry_after_max=LONGEST_PAUSE_SECONDS).parse_retry_after(retry_after)
    except (exceptions.InvalidHeader, ValueError, OverflowError):
        return 0.0


def _understand(body: bytes, read: Callable[[bytes], Result]) -> Result:
    try:
        return read(body)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise ServiceError("the service's reply could not be understood") from None
