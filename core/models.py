"""This module imports torch only when a model is asked for, so that studies can refuse bad input without it."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, TypeVar

from .defaults import DEFAULT_PRECISION
from .model.cache import ModelCache

if TYPE_CHECKING:
    from .diagnosis.diagnoser import Diagnoser
    from .model.language_model import LanguageModel
    from .scorers import Scorer

Loaded = TypeVar("Loaded")


class Models:
    """The models of one job, which stay in memory until it ends. Jobs that share a `cache` share their models."""

    def __init__(
        self,
        *loaded: LanguageModel,
        cache: ModelCache | None = None,
        scorers: Callable[[str], Scorer | None] | None = None,
    ) -> None:
        self._in_use: dict[Hashable, Any] = {(type(model), model.name, model.precision): model for model in loaded}
        self._cache, self._scorers = cache or ModelCache(1), scorers

    def get(self, load: Callable[..., Loaded], *arguments: Hashable) -> Loaded:
        return self._held((load, *arguments), lambda: self._cache.get(load, *arguments))

    def language_model(self, name: str, precision: str = DEFAULT_PRECISION) -> LanguageModel:
        from .model.language_model import LanguageModel

        return self.get(LanguageModel, name, precision)

    def diagnoser(self, name: str, precision: str = DEFAULT_PRECISION) -> Diagnoser:
        """On a causal model it shares the weights of `language_model`."""
        from .diagnosis.diagnoser import Diagnoser
        from .model.language_model import EncoderDecoderError

        def load() -> Diagnoser:
            try:
                return self._cache.loaded(Diagnoser, name) or Diagnoser(self.language_model(name, precision))
            except EncoderDecoderError:
                return self._cache.get(Diagnoser, name)

        return self._held((Diagnoser, name, precision), load)

    def scorer(self, name: str) -> Scorer | None:
        from .scorers.scoring import get_scorer

        return self._held(("scorer", name), lambda: (self._scorers or get_scorer)(name))

    def _held(self, key: Hashable, load: Callable[[], Loaded]) -> Loaded:
        if key not in self._in_use:
            self._in_use[key] = load()
        held: Loaded = self._in_use[key]
        return held
