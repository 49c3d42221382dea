"""Errors and downloads in the page's words."""

import logging
from collections.abc import Iterable

from selfdebias.core.errors import InputError
from selfdebias.core.model.hub import downloaded_bytes
from selfdebias.core.scorers import scorer_parts
from selfdebias.core.scorers.local import Local

from .limits import all_options

_BOXES = {"column": "Column", "label": "Labels", "positive": "Positive label", "attribute": "Attributes"}


def control_names() -> dict[str, str]:
    """What the page has in place of the command line's flags."""
    labels = {name: option.label for name, option in all_options().items()} | _BOXES
    return {name: f"the {label} box" for name, label in labels.items()}


def explain(error: Exception) -> str:
    """One line for the page. An unforeseen error's own words may hold a path or a key, so they are left out."""
    if isinstance(error, InputError):
        return error.worded(control_names())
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
