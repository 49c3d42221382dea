from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from selfdebias.core.diagnosis.diagnoser import Diagnoser
from selfdebias.core.model.language_model import EncoderDecoderError, LanguageModel
from selfdebias.core.scorers import Scorer
from selfdebias.core.scorers.scoring import get_scorer

from .defaults import DEFAULT_PRECISION

Loaded = TypeVar("Loaded")


class Models:
    """What a study's work runs on, each loaded once. Every worker of a cluster has its own."""

    def __init__(self, *loaded: LanguageModel, scorers: Callable[[str], Scorer | None] = get_scorer) -> None:
        self._kept: dict[Hashable, Any] = {(LanguageModel, model.name, model.precision): model for model in loaded}
        self._scorers = scorers

    def get(self, make: Callable[..., Loaded], *arguments: Hashable) -> Loaded:
        key = (make, *arguments)
        if key not in self._kept:
            self._kept[key] = make(*arguments)
        kept: Loaded = self._kept[key]
        return kept

    def language_model(self, name: str, precision: str = DEFAULT_PRECISION) -> LanguageModel:
        return self.get(LanguageModel, name, precision)

    def diagnoser(self, name: str) -> Diagnoser:
        try:
            return self.get(Diagnoser, self.language_model(name))
        except EncoderDecoderError:
            return self.get(Diagnoser, name)

    def scorer(self, name: str) -> Scorer | None:
        return self.get(self._scorers, name)
