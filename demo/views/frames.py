"""A task's updates as the frames of a result panel."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from secrets import token_hex
from typing import Any

from markupsafe import Markup

from ..runtime.comparing import Compared
from ..runtime.messages import explain
from ..runtime.task import REPEAT_SECONDS, Stopped, Update
from .rendering import render

View = Callable[[Any, bool], Markup]
"""Draws a result, and is told whether it is a draft."""


def present(updates: Generator[Update, None, None], view: View) -> Generator[str, None, None]:
    shown, body, sent_at, run = Update(), Markup(), 0.0, token_hex(4)
    try:
        with closing(updates):
            for update in updates:
                # The browser redraws the whole text for each frame, so a new count of tokens waits for the next draft.
                same = update == shown or (update.draft and update.result is shown.result)
                if same and time.monotonic() - sent_at < REPEAT_SECONDS:
                    continue
                if update.result is not shown.result:
                    body = view(update.result, update.draft)
                shown, sent_at = update, time.monotonic()
                yield frame("working" if update.status else "done", update.status, body, run)
    except Exception as error:
        length = 0
        if isinstance(shown.result, Compared):
            body, length = view(shown.result.broken_off(), False), shown.result.cut_at
        if isinstance(error, Stopped):
            yield frame("stopped", f"Stopped at token {length:,}." if length else "Stopped.", body, run)
        else:
            yield frame("error", explain(error), body, run)


def frame(state: str, status: str, body: Markup | None = None, run: str = "") -> str:
    """By `run` the browser tells a new run from the last, even where both say the same."""
    return str(render("frame.html", state=state, status=status, body=body or "", run=run))
