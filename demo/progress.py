"""Following work on other threads from a Gradio handler. The work never waits for the browser, which skips ahead."""

import logging
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent import futures
from contextlib import closing
from dataclasses import dataclass
from threading import Event
from typing import Any, Generic, TypeVar

from markupsafe import Markup

from selfdebias.core.errors import InputError
from selfdebias.core.hub import downloaded_bytes

from .rendering import render
from .workbench import Workbench, in_background

T = TypeVar("T")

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
    """Gradio keeps one for each visitor."""

    pressed: bool = False

    def press(self) -> None:
        self.pressed = True

    def check(self) -> None:
        if self.pressed:
            raise Stopped


def wait(
    future: futures.Future[T], stop: StopButton, status: Callable[[], str], meanwhile: object = None
) -> Generator[Update[Any], None, T]:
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


def follow(
    bench: Workbench, steps: Updates[T], stop: StopButton, *, in_turns: bool = False
) -> Generator[Update[T], None, T]:
    """Runs `steps` on the model thread. Yields the first, then the newest each frame; returns the last result.

    With `in_turns`, other work may use the thread between steps.
    """
    steps = bench.in_turns(steps) if in_turns else steps
    newest: deque[Update[T]] = deque([Update("Waiting for the model…")], maxlen=1)
    begun, abandoned = Event(), Event()

    def drain() -> None:
        with closing(steps):
            for update in steps:
                newest.append(update)
                begun.set()
                stop.check()
                if abandoned.is_set() or bench.closed:
                    raise Stopped

    future = in_background(drain) if in_turns else bench.model_thread.submit(drain)
    future.add_done_callback(lambda _: begun.set())
    try:
        while not begun.wait(FRAME_SECONDS):
            stop.check()
            yield newest[0]
        pause = FRAME_SECONDS
        while not future.done():
            stop.check()
            yield newest[0]
            futures.wait([future], pause)
            pause = min(pause * 1.15, LONGEST_FRAME_SECONDS)
    finally:
        abandoned.set()
        future.cancel()
    future.result()
    assert newest[0].result is not None
    return newest[0].result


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
                if update.result is not None:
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
