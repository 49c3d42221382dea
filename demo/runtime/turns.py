"""Taking turns on the models. Waiting requests of one kind share a turn, and studies give way to all of them."""

import ctypes
import platform
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Lock, current_thread
from typing import Any, TypeVar

from .task import Stopped, Task

Asked = TypeVar("Asked")
Answer = TypeVar("Answer")

_LAST_PASS_SECONDS = 10


@dataclass(frozen=True, eq=False)
class _Waiting:
    task: Task
    kind: Hashable
    asked: Any
    serve: Callable[[Sequence[Any]], Iterable[tuple[int, Any]]]
    fits: Callable[[Sequence[Any]], bool]
    answer: Future[Any] = field(default_factory=Future)


class Turns:
    def __init__(self) -> None:
        # One lasting thread: torch keeps a team of workers for each thread that calls it, and teams slow each other.
        self._model_thread = ThreadPoolExecutor(1, "model")
        self._waiting: list[_Waiting] = []
        self._lock = Lock()
        self._tasks: set[Task] = set()
        self._closed = False

    def start(self, work: Callable[[Task], Any], *, drafts: bool = True) -> Task:
        task = Task(work, drafts=drafts)
        self._tasks.add(task)
        task.outcome.add_done_callback(lambda _: self._tasks.discard(task))
        task.stopped = self._closed
        task.start()
        return task

    def alone(self, task: Task, work: Callable[[], Answer]) -> Answer:
        """Waits for a turn, and does the work on the model thread."""

        def turn() -> Answer:
            task.check()
            return work()

        return self._model_thread.submit(turn).result()

    def together(
        self,
        task: Task,
        kind: Hashable,
        asked: Asked,
        serve: Callable[[Sequence[Asked]], Iterable[tuple[int, Answer]]],
        fits: Callable[[Sequence[Asked]], bool],
    ) -> Answer:
        """At its turn a request takes along those of its `kind` that `fits` allows.

        `serve` gives each one's place in the batch with its answer, as soon as it has that.
        """
        own = _Waiting(task, kind, asked, serve, fits)

        def turn() -> None:
            if batch := self._take(own):
                _serve(batch)
                if len(batch) > 1 or not self._waiting:
                    _return_free_memory()

        with self._lock:
            self._waiting.append(own)
            self._model_thread.submit(turn)
        answer: Answer = own.answer.result()
        task.check()
        return answer

    def serve_all_but(self, kind: Hashable) -> None:
        """Called between the steps of a long turn, so that a text that has ended is scored without waiting for it."""
        for other in [each for each in list(self._waiting) if each.kind != kind]:
            if batch := self._take(other):
                _serve(batch)

    def give_way(self) -> None:
        """Called before each pass of a model. On a task's own thread it first lets all waiting requests through."""
        if isinstance(task := current_thread(), Task):
            self.alone(task, lambda: None)

    def close(self) -> None:
        """Stops all tasks at their next step, since Python waits for the model thread before it exits."""
        self._closed, tasks = True, list(self._tasks)
        for task in tasks:
            task.stop()
        for task in tasks:
            if task.runs_models:  # A daemon thread that is inside torch when Python exits aborts the process.
                task.join(_LAST_PASS_SECONDS)

    def _take(self, first: _Waiting) -> list[_Waiting]:
        """Nothing, if an earlier turn took `first` along. Otherwise `first` has waited longest."""
        batch: list[_Waiting] = []
        with self._lock:
            for each in [each for each in self._waiting if each.kind == first.kind] if first in self._waiting else ():
                if each.task.stopped:
                    each.answer.set_exception(Stopped())
                elif not batch or first.fits([taken.asked for taken in (*batch, each)]):
                    batch.append(each)
                else:
                    continue
                self._waiting.remove(each)
        return batch


def _serve(batch: Sequence[_Waiting]) -> None:
    """After a failure each request is served alone, so that only the one that caused it fails."""
    try:
        for place, answer in batch[0].serve([each.asked for each in batch]):
            batch[place].answer.set_result(answer)
    except Exception as error:
        for each in (each for each in batch if not each.answer.done()):
            if len(batch) == 1:
                each.answer.set_exception(error)
            else:
                _serve([each])


def _return_free_memory() -> None:
    """glibc keeps the memory that batches of different sizes have freed, hundreds of megabytes in all."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
