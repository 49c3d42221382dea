"""A new method is one file in this folder and one line in METHODS."""

from collections.abc import Callable

from ..settings import Settings, check_choice
from ..vocabulary import Vocabulary
from .base import NO_TOKEN, Distributions, Method
from .self_debias import SelfDebias

__all__ = ["METHODS", "NO_TOKEN", "Distributions", "Method", "make_method"]

METHODS: dict[str, Callable[[Settings, Vocabulary], Method]] = {
    "self-debias": SelfDebias,
}


def make_method(settings: Settings, vocabulary: Vocabulary) -> Method:
    check_choice("method", settings.method, tuple(METHODS))
    return METHODS[settings.method](settings, vocabulary)
