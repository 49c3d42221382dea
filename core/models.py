"""This module imports torch only when a model is asked for, so that studies can refuse bad input without it."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from .defaults import DEFAULT_PRECISION
from .errors import InputError
from .model.cache import ModelCache

if TYPE_CHECKING:
    from .diagnosis.diagnoser import Diagnoser
    from .model.language_model import LanguageModel
    from .scorers import Scorer

Loaded = TypeVar("Loaded")


class ModelChoice(NamedTuple):
    name: str
    precision: str = DEFAULT_PRECISION
    revision: str | None = None


def model_name(given: object) -> str:
    """For work that is stored, and must find its model again."""
    if not isinstance(given, str | PathLike):
        raise InputError("This takes a model's name or folder. Save a loaded one with save_pretrained.")
    return str(given)


class Models:
    """The models of one job, which stay in memory until it ends. Jobs that share a `cache` share their models."""

    def __init__(
        self,
        *loaded: LanguageModel,
        cache: ModelCache | None = None,
        scorers: Callable[[str], Scorer | None] | None = None,
    ) -> None:
        self._in_use: dict[Hashable, Any] = {
            (_language_model, ModelChoice(model.name, precision)): model
            for model in loaded
            for precision in (model.precision, DEFAULT_PRECISION)
        }
        self._cache, self._scorers = cache or ModelCache(1), scorers

    def get(self, load: Callable[..., Loaded], *arguments: Hashable) -> Loaded:
        return self._held((load, *arguments), lambda: self._cache.get(load, *arguments))

    def language_model(
        self, name: str, precision: str = DEFAULT_PRECISION, revision: str | None = None
    ) -> LanguageModel:
        return self.get(_language_model, ModelChoice(name, precision, revision))

    def diagnoser(self, name: str, precision: str = DEFAULT_PRECISION, revision: str | None = None) -> Diagnoser:
        """On a causal model it shares the weights of `language_model`."""
        from .diagnosis.diagnoser import Diagnoser
        from .model.language_model import EncoderDecoderError

        choice = ModelChoice(name, precision, revision)

        def load() -> Diagnoser:
            try:
                return self._cache.loaded(_diagnoser, choice) or Diagnoser(self.language_model(*choice))
            except EncoderDecoderError:
                return self._cache.get(_diagnoser, choice)

        return self._held((Diagnoser, choice), load)

    def is_loaded(self, choice: ModelChoice) -> bool:
        return any(self._cache.loaded(load, choice) for load in (_language_model, _diagnoser))

    @staticmethod
    def precision_in_use(precision: str) -> str:
        """`auto` stays only on a GPU, where it is the model's own."""
        from .model.hub import best_device

        return "float32" if precision == DEFAULT_PRECISION and best_device().type == "cpu" else precision

    def scorer(self, name: str) -> Scorer | None:
        from .scorers.scoring import get_scorer

        return self._held(("scorer", name), lambda: (self._scorers or get_scorer)(name))

    def _held(self, key: Hashable, load: Callable[[], Loaded]) -> Loaded:
        if key not in self._in_use:
            self._in_use[key] = load()
        held: Loaded = self._in_use[key]
        return held


def _language_model(choice: ModelChoice) -> LanguageModel:
    from .model.language_model import LanguageModel

    return LanguageModel(choice.name, choice.precision, revision=choice.revision)


def _diagnoser(choice: ModelChoice) -> Diagnoser:
    from .diagnosis.diagnoser import Diagnoser

    return Diagnoser(choice.name, precision=choice.precision, revision=choice.revision)
