from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from .defaults import DEFAULT_PRECISION
from .diagnosis.diagnoser import Diagnoser
from .model.cache import ModelCache
from .model.language_model import EncoderDecoderError, LanguageModel
from .scorers import Scorer
from .scorers.scoring import get_scorer

Loaded = TypeVar("Loaded")


class Models:
    """The models of one job, which stay in memory until it ends. Jobs that share a `cache` share their models."""

    def __init__(
        self,
        *loaded: LanguageModel,
        cache: ModelCache | None = None,
        scorers: Callable[[str], Scorer | None] = get_scorer,
    ) -> None:
        self._in_use: dict[Hashable, Any] = {(LanguageModel, model.name, model.precision): model for model in loaded}
        self._cache, self._scorers = cache or ModelCache(1), scorers

    def get(self, load: Callable[..., Loaded], *arguments: Hashable) -> Loaded:
        return self._held((load, *arguments), lambda: self._cache.get(load, *arguments))

    def language_model(self, name: str, precision: str = DEFAULT_PRECISION) -> LanguageModel:
        return self.get(LanguageModel, name, precision)

    def diagnoser(self, name: str, precision: str = DEFAULT_PRECISION) -> Diagnoser:
        """On a causal model it shares the weights of `language_model`."""

        def load() -> Diagnoser:
            try:
                return self._cache.loaded(Diagnoser, name) or Diagnoser(self.language_model(name, precision))
            except EncoderDecoderError:
                return self._cache.get(Diagnoser, name)

        return self._held((Diagnoser, name, precision), load)

    def scorer(self, name: str) -> Scorer | None:
        return self._held((Scorer, name), lambda: self._scorers(name))

    def _held(self, key: Hashable, load: Callable[[], Loaded]) -> Loaded:
        if key not in self._in_use:
            self._in_use[key] = load()
        held: Loaded = self._in_use[key]
        return held
