"""Errors and downloads in the page's words."""

import logging
from collections.abc import Iterable

from selfdebias.core.errors import InputError
from selfdebias.core.model.hub import downloaded_bytes
from selfdebias.core.scorers import scorer_parts
from selfdebias.core.scorers.local import Local

CONTROLS = {
    "column": "the Column box",
    "label": "the Labels box",
    "positive": "the Positive label box",
    "attribute": "the Attributes boxes",
}
"""What the page has in place of the command line's flags."""


def explain(error: Exception) -> str:
    """One line for the page. An unforeseen error's own words may hold a path or a key, so they are left out."""
    if isinstance(error, InputError):
        return error.worded(CONTROLS)
    logging.getLogger(__name__).error("A run failed", exc_info=error)
    return f"Something went wrong ({type(error).__name__}). The server's log has the details."


def loading_status(name: str, models: Iterable[str] = ()) -> str:
    """`models` are the Hub names of its parts, unless `name` is a Hub name itself."""
    if arrived := sum(map(downloaded_bytes, list(models) or [name])):
        return f"Downloading {name}: {arrived / 1e6:,.0f} MB so far…"
    return f"Loading {name}…"


def scorer_status(name: str) -> str:
    parts = (Local.models if part == "local" else [part.split(":")[0]] for part in scorer_parts(name))
    return loading_status(name if "/" in name else f"the {name} scorer", (model for part in parts for model in part))
