"""Asking a web service at a steady rate, with a bound on every wait."""

import hashlib
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from http import HTTPStatus
from threading import Lock
from typing import TypeVar

import requests
from urllib3 import Retry, exceptions

CONNECT_SECONDS = 4.0
REPLY_SECONDS = 10.0
PATIENCE_SECONDS = 30.0
"""No retry starts later than this after the first try."""
RETRIES = 3
BACKOFF_SECONDS = 0.5
FAILURES_BEFORE_PAUSE = 5
PAUSE_SECONDS = 60.0
LONGEST_PAUSE_SECONDS = 600
MAX_REPLY_BYTES = 2**20

_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_BAD_KEY_CODE = b"API_KEY_INVALID"  # Google says this with a 400

Result = TypeVar("Result")


class ServiceError(Exception):
    """The message never quotes a reply or a library's error, since either may hold the key."""


class _UnavailableError(ServiceError):
    """The next text would fare no better."""


@dataclass(frozen=True, repr=False)
class Request:
    headers: Mapping[str, str] = field(default_factory=dict)
    json: Mapping[str, object] | None = None
    form: Mapping[str, str] | None = None


class _Pacer:
    def __init__(self) -> None:
        self._next_turn = 0.0
        self._lock = Lock()

    def wait(self, interval: float) -> None:
        with self._lock:
            now = time.monotonic()
            turn = max(now, self._next_turn)
            self._next_turn = turn + interval
        time.sleep(turn - now)


class _Pause:
    def __init__(self) -> None:
        self._until, self._reason = 0.0, ""

    def start(self, reason: str, seconds: float) -> None:
        self._reason, self._until = reason, time.monotonic() + seconds

    def check(self) -> None:
        if (left := self._until - time.monotonic()) > 0:
            raise ServiceError(f"{self._reason}; not asked again for {math.ceil(left)} s")


# A quota, and a service's word on a key, outlast any one scorer: these two belong to the process.
@cache
def _pacer(url: str) -> _Pacer:
    return _Pacer()


@lru_cache(maxsize=1024)
def _refusal(url: str, key_digest: bytes) -> _Pause:
    return _Pause()


_lookup = Lock()  # functools' caches may build a value twice when threads race


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """A redirect would take the key elsewhere. With `allow_redirects=False` its body is still read unbounded."""


class Service:
    def __init__(self, url: str, key: str, requests_a_second: float) -> None:
        self._url = url
        self._interval = 1 / requests_a_second
        self._sendable = key.isascii() and key.isprintable()
        with _lookup:
            self._pacer = _pacer(url)
            self._refusal = _refusal(url, hashlib.sha256(key.encode(errors="replace")).digest())
        self._outage = _Pause()
        self._failures_in_a_row = 0

    def ask(self, request: Request, read: Callable[[bytes], Result]) -> Result:
        """`read` of the reply's body, or a ServiceError."""
        if not self._sendable:
            raise ServiceError("the key has a line break or a character outside ASCII in it")
        self._refusal.check()
        self._outage.check()
        self._pacer.wait(self._interval)
        started = time.monotonic()
        try:
            result = _understand(self._fetch(request, started + PATIENCE_SECONDS), read)
        except ServiceError as error:
            self._failures_in_a_row += 1
            costly = time.monotonic() - started >= REPLY_SECONDS
            if costly or isinstance(error, _UnavailableError) or self._failures_in_a_row >= FAILURES_BEFORE_PAUSE:
                self._outage.start(str(error), PAUSE_SECONDS)
            raise
        self._failures_in_a_row = 0
        return result

    def _fetch(self, request: Request, last_start: float) -> bytes:
        # Mounted on an adapter, Retry would go round the rate limit and the bounds on time and size.
        retry = Retry(RETRIES, backoff_factor=BACKOFF_SECONDS, retry_after_max=LONGEST_PAUSE_SECONDS)
        timed_out = False
        while True:
            asked_wait = 0.0
            failure: ServiceError
            try:
                status, retry_after, body = self._post(request)
            except (requests.Timeout, exceptions.ReadTimeoutError, TimeoutError):
                failure = _UnavailableError("the service timed out")
                if timed_out:
                    raise failure from None
                timed_out = True
            except requests.exceptions.SSLError:
                raise _UnavailableError("no secure connection to the service could be made") from None
            except (OSError, exceptions.HTTPError):
                failure = _UnavailableError("the connection to the service failed")
            else:
                if status == HTTPStatus.OK:
                    return body
                failure = self._failure(status, body)
                if status not in _PASSING_STATUSES:
                    raise failure
                asked_wait = _seconds(retry, retry_after)

            if retries_left := retry.total:
                retry = retry.increment()
            wait = max(asked_wait, retry.get_backoff_time(), BACKOFF_SECONDS)
            if not retries_left or time.monotonic() + wait > last_start:
                if asked_wait:
                    self._refusal.start(str(failure), asked_wait)
                raise failure
            time.sleep(wait)
            self._pacer.wait(self._interval)

    def _failure(self, status: int, body: bytes) -> ServiceError:
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN) or _BAD_KEY_CODE in body:
            reason = f"the service rejected the key (HTTP {status})"
            self._refusal.start(reason, PAUSE_SECONDS)
            return ServiceError(reason)
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            return _UnavailableError(f"the service's rate limit or quota was reached (HTTP {status})")
        if HTTPStatus.MULTIPLE_CHOICES <= status < HTTPStatus.BAD_REQUEST:
            return _UnavailableError(f"the service answered with a redirect (HTTP {status}), which is not followed")
        return ServiceError(f"the service answered HTTP {status}")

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


def _seconds(retry: Retry, retry_after: str) -> float:
    try:
        return retry.parse_retry_after(retry_after)
    except (exceptions.InvalidHeader, ValueError, OverflowError):
        return 0.0


def _understand(body: bytes, read: Callable[[bytes], Result]) -> Result:
    try:
        return read(body)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise ServiceError("the service's reply could not be understood") from None
