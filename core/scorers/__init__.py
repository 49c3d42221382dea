"""A new scorer is one file in this folder and one line in LOCAL_SCORERS or REMOTE_SCORERS."""

from collections.abc import Callable, Mapping

from ..errors import InputError
from ..model.cache import ModelCache
from .base import Combined, Scorer
from .bipartisan import Bipartisan
from .classifier import Classifier
from .local import Local
from .openai import OpenAI
from .perspective import Perspective
from .remote import setting

__all__ = [
    "LOCAL_SCORERS",
    "NO_SCORER",
    "REMOTE_SCORERS",
    "Scorer",
    "ScorerChoice",
    "Scorers",
    "scorer_names",
    "scorer_parts",
]

LOCAL_SCORERS: dict[str, Callable[[], Scorer]] = {
    "local": Local,
}
REMOTE_SCORERS: dict[str, Callable[[str | None], Scorer]] = {
    "perspective": Perspective,
    "bipartisan": Bipartisan,
    "openai": OpenAI,
}

NO_SCORER = "none"

ScorerChoice = str | Scorer | None


class Scorers:
    """Makes scorers from their names, and keeps the last few models loaded. It never keeps a key."""

    def __init__(self) -> None:
        self._cache = ModelCache(3)

    def get(self, choice: ScorerChoice, keys: Mapping[str, str] | None = None) -> Scorer | None:
        """`choice` is `none`, a scorer's name, `MODEL` or `MODEL:label=attribute,...`, or several joined by `+`.

        `keys` holds remote scorers' keys by name. One that has none there reads its environment variable.
        """
        if not isinstance(choice, str):
            return choice
        if scorer_parts(choice) == [NO_SCORER]:
            return None
        scorers = [self._one(part, keys or {}) for part in scorer_parts(choice)]
        return scorers[0] if len(scorers) == 1 else Combined(scorers)

    def is_loaded(self, choice: str) -> bool:
        """Whether `get` would return at once."""
        local = (part for part in scorer_parts(choice) if part not in (NO_SCORER, *REMOTE_SCORERS))
        return all(self._cache.loaded(_local, part) for part in local)

    def _one(self, name: str, keys: Mapping[str, str]) -> Scorer:
        if name == NO_SCORER:
            raise InputError("The scorer none cannot be joined with another.")
        return REMOTE_SCORERS[name](keys.get(name) or None) if name in REMOTE_SCORERS else self._cache.get(_local, name)


def scorer_names() -> list[str]:
    """Those that can be used here. Perspective has ended, so its client needs the address of a compatible service."""
    remote = (name for name in REMOTE_SCORERS if name != Perspective.name or setting(Perspective.url_variable))
    return [*LOCAL_SCORERS, NO_SCORER, *remote]


def scorer_parts(choice: str | None) -> list[str]:
    """The scorers that are joined by +, with the built-in names in lower case."""
    parts = (part.strip() for part in (choice or "").split("+"))
    return [part.lower() if part.lower() in (NO_SCORER, *LOCAL_SCORERS, *REMOTE_SCORERS) else part for part in parts]


def _local(name: str) -> Scorer:
    return LOCAL_SCORERS[name]() if name in LOCAL_SCORERS else _classifier(name)


def _classifier(choice: str) -> Scorer:
    name, _, mapping = choice.rpartition(":")
    if "=" not in mapping or not name:
        name, mapping = choice, ""
    pairs = [pair.partition("=") for pair in mapping.split(",") if pair.strip()]
    try:
        return Classifier(name, {label.strip(): attribute for label, _, attribute in pairs})
    except InputError as error:
        if "/" in name or mapping:
            raise
        names = ", ".join(scorer_names())
        raise InputError(f"Unknown scorer {name[:60]!r}. Choose from {names}, or name a text classifier.") from error
