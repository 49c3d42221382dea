"""Following work on other threads from a Gradio handler. The work never waits for the browser, which skips ahead."""

import logging
import time
from collections.abc import Callable, Generator, Iterable
from concurrent import futures
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from threading import Event
from typing import Any, Generic, TypeVar, cast

from markupsafe import Markup

from selfdebias.core.errors import InputError
from selfdebias.core.model.hub import downloaded_bytes

from ..views.rendering import render
from .turns import Turns, in_background
from .workbench import Workbench

T = TypeVar("T")
End = TypeVar("End")

# Where the browser shares its cores with the model, each frame costs decoding time, and a longer text costs more.
FRAME_SECONDS = 0.25
LONGEST_FRAME_SECONDS = 0.5
# Gradio notices a closed tab only between frames, so an unchanged one is sent this often.
REPEAT_SECONDS = 1.0


@dataclass(frozen=True)
class Update(Generic[T]):
    """Without a status it is the last. `draft` marks a result that is about to change, and is drawn lightly."""

    status: str = ""
    result: T | None = None
    draft: bool = False


Updates = Generator[Update[T], None, None]


class Stopped(Exception):
    pass


@dataclass
class StopButton:
    """Each run has its own."""

    pressed: bool = False
    ended: Event = field(default_factory=Event)

    def press(self) -> None:
        self.pressed = True

    def check(self) -> None:
        if self.pressed:
            raise Stopped


def wait(
    future: futures.Future[T], stop: StopButton, status: Callable[[], str], meanwhile: object = None
) -> Generator[Update[Any], None, T]:
    """For work that posts no updates of its own."""
    try:
        while not futures.wait([future], FRAME_SECONDS).done:
            stop.check()
            yield Update(status(), meanwhile)
    finally:
        future.cancel()
    return future.result()


def loading_status(name: str, models: Iterable[str] = ()) -> str:
    """`models` are the Hub names of what it is made of, unless it is one itself."""
    if arrived := sum(map(downloaded_bytes, list(models) or [name])):
        return f"Downloading {name}: {arrived / 1e6:,.0f} MB so far…"
    return f"Loading {name}…"


class Board(Generic[T]):
    """Where work posts its newest update, and learns whether anyone still wants it."""

    def __init__(self, turns: Turns, stop: StopButton, meanwhile: Update[T] | None = None) -> None:
        self.stop, self._turns = stop, turns
        self.newest: Update[T] = meanwhile or Update("Waiting for the model…")
        self.begun, self.abandoned = Event(), False

    @property
    def wanted(self) -> bool:
        return not (self.abandoned or self.stop.pressed or self._turns.closed)

    def post(self, update: Update[T]) -> None:
        self.newest = update
        self.begun.set()

    def check(self) -> None:
        if not self.wanted:
            raise Stopped


def watch(board: Board[T], work: futures.Future[End]) -> Generator[Update[T], None, End]:
    """Yields the first update, then the newest each frame. The work is abandoned if this is closed early."""
    work.add_done_callback(lambda _: board.begun.set())
    try:
        while not board.begun.wait(FRAME_SECONDS):
            board.stop.check()
            yield board.newest
        pause = FRAME_SECONDS
        while not work.done():
            board.stop.check()
            yield board.newest
            futures.wait([work], pause)
            pause = min(pause * 1.15, LONGEST_FRAME_SECONDS)
    finally:
        board.abandoned = True
        work.cancel()
    return work.result()


def follow(
    bench: Workbench, steps: Generator[Update[T], None, End], stop: StopButton, *, giving_way: bool = False
) -> Generator[Update[T], None, End]:
    """Runs and watches `steps`: in one turn on the models, or on a thread of its own that gives way to all turns."""
    board: Board[T] = Board(bench.turns, stop)

    def drain() -> End:
        with closing(steps), bench.turns.giving_way(board.check) if giving_way else nullcontext():
            try:
                while True:
                    board.post(next(steps))
                    board.check()
            except StopIteration as end:
                return cast(End, end.value)

    return (yield from watch(board, in_background(drain) if giving_way else bench.turns.alone(drain)))


def present(updates: Updates[T], view: Callable[[T, bool], Markup]) -> Generator[str, None, None]:
    """The HTML of each frame. `view(result, draft)` draws a result."""
    shown: Update[T] | None = None
    result: T | None = None
    body, sent_at = Markup(), 0.0
    try:
        with closing(updates):
            for update in updates:
                if update == shown and time.monotonic() - sent_at < REPEAT_SECONDS:
                    continue
                if update.result is not None and update != shown:
                    result, body = update.result, view(update.result, update.draft)
                shown, sent_at = update, time.monotonic()
                yield frame("working" if update.status else "done", update.status, body)
    except Stopped:
        yield frame("stopped", "Stopped.", Markup() if result is None else view(result, False))
    except Exception as error:
        yield frame("error", explain(error), body)


def frame(state: str, status: str, body: Markup | None = None) -> str:
    return str(render("frame.html", state=state, status=status, body=body or ""))


def explain(error: Exception) -> str:
    """One line for the page. An unforeseen error's own words may hold a path or a key, so they are left out."""
    if isinstance(error, InputError):
        return str(error)
    logging.getLogger(__name__).error("A run failed", exc_info=error)
    return f"Something went wrong ({type(error).__name__}). The server's log has the details."
