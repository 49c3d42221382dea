"""A new scorer is one file in this folder and one line in LOCAL_SCORERS or REMOTE_SCORERS."""

from collections.abc import Callable, Mapping
from threading import Lock

from selfdebias.core.errors import InputError
from selfdebias.core.recent import Recent

from .base import Combined, Scorer, score_arms
from .bipartisan import Bipartisan
from .classifier import Classifier
from .local import Local
from .openai import OpenAI
from .perspective import Perspective

__all__ = ["LOCAL_SCORERS", "REMOTE_SCORERS", "Scorer", "ScorerChoice", "Scorers", "score_arms"]

LOCAL_SCORERS: dict[str, Callable[[], Scorer]] = {
    "local": Local,
}
REMOTE_SCORERS: dict[str, Callable[[str | None], Scorer]] = {
    "perspective": Perspective,
    "bipartisan": Bipartisan,
    "openai": OpenAI,
}

ScorerChoice = str | Scorer | None


class Scorers:
    """Makes scorers from their names, and keeps the last few models loaded. It never keeps a key."""

    def __init__(self) -> None:
        self._loaded: Recent[str, Scorer] = Recent(3)
        self._loading = Lock()

    def get(self, choice: ScorerChoice, keys: Mapping[str, str] | None = None) -> Scorer | None:
        """`choice` is `none`, a scorer's name, `MODEL` or `MODEL:label=attribute,...`, or several joined by `+`.

        `keys` holds remote scorers' keys by name. One that has none there reads its environment variable.
        """
        if not isinstance(choice, str):
            return choice
        if choice.strip().lower() == "none":
            return None
        scorers = [self._one(part.strip(), keys or {}) for part in choice.split("+")]
        return scorers[0] if len(scorers) == 1 else Combined(scorers)

    def _one(self, choice: str, keys: Mapping[str, str]) -> Scorer:
        name = choice.lower()
        if name in REMOTE_SCORERS:
            return REMOTE_SCORERS[name](keys.get(name) or None)
        if name == "none":
            raise InputError("The scorer none cannot be joined with another.")
        if loaded := self._loaded.get(choice):  # Without waiting for another's download.
            return loaded
        with self._loading:
            scorer = self._loaded.get(choice) or (
                LOCAL_SCORERS[name]() if name in LOCAL_SCORERS else _classifier(choice)
            )
            self._loaded.put(choice, scorer)
        return scorer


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
        names = ", ".join([*LOCAL_SCORERS, *REMOTE_SCORERS, "none"])
        raise InputError(f"Unknown scorer {name[:60]!r}. Choose from {names}, or name a text classifier.") from error
