"""A task's updates as the frames of a result panel."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any

from markupsafe import Markup

from ..runtime.messages import explain
from ..runtime.task import REPEAT_SECONDS, Stopped, Update
from .rendering import render

View = Callable[[Any, bool], Markup]
"""Draws a result, and is told whether it is a draft."""


def present(updates: Generator[Update, None, None], view: View) -> Generator[str, None, None]:
    shown, body, sent_at = Update(), Markup(), 0.0
    try:
        with closing(updates):
            for update in updates:
                if update == shown and time.monotonic() - sent_at < REPEAT_SECONDS:
                    continue
                if update.result is not shown.result:
                    body = view(update.result, update.draft)
                shown, sent_at = update, time.monotonic()
                yield frame("working" if update.status else "done", update.status, body)
    except Stopped:
        yield frame("stopped", "Stopped.", view(shown.result, False) if shown.draft else body)
    except Exception as error:
        yield frame("error", explain(error), body)


def frame(state: str, status: str, body: Markup | None = None) -> str:
    return str(render("frame.html", state=state, status=status, body=body or ""))
