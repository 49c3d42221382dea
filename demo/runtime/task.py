"""The work for one request, on a thread of its own. It never waits for the browser, which sees its newest update."""

import time
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import dataclass
from math import inf
from threading import Event, Thread
from typing import Any

# Where the browser shares its cores with the model, each frame costs decoding time, and a longer text costs more.
FRAME_SECONDS, LONGEST_FRAME_SECONDS = 0.25, 1.0
# Gradio notices a closed tab only between frames, so an unchanged one is sent this often.
REPEAT_SECONDS = 1.0

Status = str | Callable[[], str]
"""A function is asked again for each frame."""


@dataclass(frozen=True)
class Update:
    """The last one has no status. A `draft` is a result that is about to change, and is drawn without details."""

    status: str = ""
    result: Any = None
    draft: bool = False


class Stopped(Exception):
    pass


class Task(Thread):
    """A daemon, so that a download or a silent service cannot keep the process from ending."""

    def __init__(self, work: Callable[["Task"], Any], *, drafts: bool = True) -> None:
        super().__init__(daemon=True)
        self.outcome: Future[Any] = Future()
        self.drafts, self.stopped = drafts, False
        self.runs_models = False
        """Whether it runs models on its own thread, as a study does."""
        self._work, self._request_context = work, copy_context()  # ZeroGPU finds the visitor in the context.
        self._newest: tuple[Status, Any, bool] = ("Starting…", None, False)
        self._news = Event()
        self._on_stop: list[Callable[[], None]] = []
        self._pause, self._draft_due = FRAME_SECONDS, 0.0 if drafts else inf

    def run(self) -> None:
        try:
            self.outcome.set_result(self._request_context.run(self._work, self))
        except Exception as error:
            self.outcome.set_exception(error)
        self._news.set()

    def post(self, status: Status, result: Any = None, *, at_once: bool = False) -> None:
        """Without a `result` the earlier one stays. It is shown with the next frame, unless `at_once`."""
        self.check()
        self._newest = (status, *self._newest[1:]) if result is None else (status, result, False)
        if at_once:
            self._news.set()

    def post_draft(self, status: str, make: Callable[[], Any]) -> None:
        """`make` is called only if its draft will be drawn."""
        self._newest = (status, *self._newest[1:])
        if time.monotonic() >= self._draft_due and not self._news.is_set():
            self._newest, self._draft_due = (status, make(), True), time.monotonic() + self._pause
            self._pause = min(self._pause * 1.15, LONGEST_FRAME_SECONDS)
            self._news.set()

    def updates(self) -> Generator[Update, None, None]:
        """One for each frame, and then the result. Closing this stops the task."""
        try:
            while True:
                self._news.wait(FRAME_SECONDS)
                self._news.clear()
                self.check()
                if self.outcome.done():
                    break
                status, result, draft = self._newest
                yield Update(status if isinstance(status, str) else status(), result, draft)
            yield Update(result=self.outcome.result())
        finally:
            self.stop()

    def stop(self) -> None:
        self.stopped = True
        for end in self._on_stop:
            end()
        self._news.set()

    def on_stop(self, end: Callable[[], None]) -> None:
        self._on_stop.append(end)
        self.check()

    def check(self) -> None:
        if self.stopped:
            raise Stopped
