"""A new method is one file in this folder and one line in METHODS."""

from collections.abc import Callable

from selfdebias.core.decoding.steering import Critic, Distributions, Method, right_aligned
from selfdebias.core.methods.guided.steering import Guided
from selfdebias.core.model.language_model import LanguageModel
from selfdebias.core.model.vocabulary import Vocabulary
from selfdebias.core.options import check_choice

from .self_debias import SelfDebias
from .settings import GUIDED, SELF_DEBIAS, WORD_BAN, Settings
from .word_ban import WordBan

__all__ = ["METHODS", "Critic", "Distributions", "Method", "make_method", "right_aligned"]

METHODS: dict[str, Callable[[Settings, Vocabulary], Method]] = {
    SELF_DEBIAS: SelfDebias,
    GUIDED: Guided,
    WORD_BAN: WordBan,
}


def make_method(settings: Settings, model: LanguageModel) -> Method:
    check_choice("method", settings.method, tuple(METHODS))
    method = METHODS[settings.method](settings, model.vocabulary)
    method.prepare(model)
    return method
