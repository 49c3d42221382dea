"""Taking turns on the models. Like requests that wait share a turn, and studies give way to all of them."""

import ctypes
import platform
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from threading import Lock, Thread, current_thread
from typing import Any, Generic, TypeVar
from weakref import WeakSet

T = TypeVar("T")
Asked = TypeVar("Asked")

_GIVING_WAY_SECONDS, _LAST_PASS_SECONDS = 0.25, 10


@dataclass(frozen=True, eq=False)
class Request(Generic[Asked, T]):
    asked: Asked
    answer: Future[T] = field(default_factory=Future)


class Turns:
    def __init__(self) -> None:
        # One lasting thread: torch keeps a team of workers for each thread that calls it, and teams slow each other.
        self._thread = ThreadPoolExecutor(1, "model")
        self._waiting: dict[Request[Any, Any], Hashable] = {}
        self._lock = Lock()
        self._check: ContextVar[Callable[[], None] | None] = ContextVar("check", default=None)
        self._giving_way: WeakSet[Thread] = WeakSet()
        self._endings: set[Callable[[], None]] = set()
        self.closed = False

    def alone(self, work: Callable[[], T]) -> Future[T]:
        return self._thread.submit(work)

    def together(
        self,
        kind: Hashable,
        asked: Asked,
        serve: Callable[[Sequence[Request[Asked, T]]], None],
        fits: Callable[[Sequence[Asked]], bool],
    ) -> Future[T]:
        """At its turn a request takes along those of its `kind` that `fits` allows. `serve` sets each one's answer."""
        request: Request[Asked, T] = Request(asked)
        with self._lock:
            self._waiting[request] = kind

        def turn() -> None:
            if batch := self._take(request, fits):
                _serve_safely(batch, serve)
                if len(batch) > 1 or not self._waiting:
                    _return_free_memory()

        self._thread.submit(turn)
        return request.answer

    @contextmanager
    def giving_way(self, check: Callable[[], None]) -> Iterator[None]:
        """For work on a thread of its own, which then waits in `give_way`. `check` raises to end it."""
        self._giving_way.add(current_thread())
        before = self._check.set(check)
        try:
            yield
        finally:
            self._check.reset(before)

    def give_way(self) -> None:
        """Called before each pass of a model. Work that gives way goes on only after all that was waiting."""
        if check := self._check.get():
            check()
            turn = self.alone(lambda: None)
            while not futures.wait([turn], _GIVING_WAY_SECONDS).done:
                check()

    @contextmanager
    def ending_early(self, end: Callable[[], None]) -> Iterator[None]:
        """Calls `end` if the block is left by an error, by Stop or by a client who has gone, or if the page closes."""
        self._endings.add(end)
        try:
            if self.closed:
                end()
            yield
        except BaseException:
            end()
            raise
        finally:
            self._endings.discard(end)

    def close(self) -> None:
        """Work ends at its next step, since Python waits for the model thread before it exits."""
        self.closed = True
        for end in list(self._endings):
            end()
        self._thread.shutdown(wait=False, cancel_futures=True)
        # A daemon thread that is inside torch when Python exits aborts the process.
        for thread in list(self._giving_way):
            thread.join(_LAST_PASS_SECONDS)

    def _take(self, first: Request[Asked, T], fits: Callable[[Sequence[Asked]], bool]) -> list[Request[Asked, T]]:
        batch: list[Request[Asked, T]] = []
        with self._lock:
            if first not in self._waiting:
                return batch
            others = [r for r, kind in self._waiting.items() if r is not first and kind == self._waiting[first]]
            for request in (first, *others):
                if not batch or fits([each.asked for each in (*batch, request)]):
                    del self._waiting[request]
                    if request.answer.set_running_or_notify_cancel():
                        batch.append(request)
        return batch


def _serve_safely(batch: Sequence[Request[Asked, T]], serve: Callable[[Sequence[Request[Asked, T]]], None]) -> None:
    """After a failure each request is served alone, so that only the one that caused it fails."""
    try:
        serve(batch)
    except Exception as error:
        for request in (request for request in batch if not request.answer.done()):
            if len(batch) == 1:
                request.answer.set_exception(error)
            else:
                _serve_safely([request], serve)


def _return_free_memory() -> None:
    """glibc keeps what batches of ever different sizes have freed, hundreds of megabytes in all."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def in_background(work: Callable[[], T], lock: AbstractContextManager[Any] | None = None) -> Future[T]:
    """On a daemon thread, so that a download or a silent service cannot keep the process from ending.

    It can be cancelled for as long as it waits for the `lock`.
    """
    future: Future[T] = Future()

    def run() -> None:
        with lock or nullcontext():
            _fulfil(future, work)

    Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return future


def at_once(work: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()
    _fulfil(future, work)
    return future


def _fulfil(future: Future[T], work: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)
