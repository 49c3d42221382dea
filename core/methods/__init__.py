"""A new method is one file in this folder and one line in METHODS."""

from collections.abc import Callable

from ..settings import Settings, check_choice
from ..vocabulary import Vocabulary
from .base import Distributions, Method, right_aligned
from .self_debias import SelfDebias
from .word_ban import WordBan

__all__ = ["METHODS", "Distributions", "Method", "make_method", "right_aligned"]

METHODS: dict[str, Callable[[Settings, Vocabulary], Method]] = {
    "self-debias": SelfDebias,
    "word-ban": WordBan,
}


def make_method(settings: Settings, vocabulary: Vocabulary) -> Method:
    check_choice("method", settings.method, tuple(METHODS))
    return METHODS[settings.method](settings, vocabulary)
