from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from .. import options
from ..attributes import ATTRIBUTES
from ..decoding.steering import Steering
from ..errors import InputError

if TYPE_CHECKING:
    from ..model.language_model import LanguageModel
    from ..model.vocabulary import Vocabulary
    from .settings import Settings

METHODS: dict[str, type[Method]] = {}


class Method(Steering):
    """Steering that users can choose. A subclass that sets `name` is offered everywhere, with its `Options`."""

    name: ClassVar[str]
    title: ClassVar[str] = "Debiased"
    """The heading of its texts."""
    Options: ClassVar[type[options.Options]] = options.Options

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            METHODS[cls.name] = cls

    def __init__(self, settings: Settings, vocabulary: Vocabulary) -> None:
        self.settings = settings

    @classmethod
    def check(cls, settings: Settings) -> None:
        """Refuses settings that it cannot work with, before any model is loaded."""
        if not settings.targets:
            raise InputError(f"Choose at least one attribute ({', '.join(ATTRIBUTES)}) or describe your own.")

    def for_model(self, model: LanguageModel) -> Steering:
        """What does the steering. This is the place to load anything that it needs."""
        return self


def method_named(name: str) -> type[Method]:
    options.check_choice("method", name, tuple(METHODS))
    return METHODS[name]


def make_steering(settings: Settings, model: LanguageModel) -> Steering:
    return settings.method_class(settings, model.vocabulary).for_model(model)
