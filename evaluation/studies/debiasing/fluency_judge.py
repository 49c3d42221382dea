"""Which model judges fluency. A model finds its own text the most fluent, so it should be another."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from selfdebias.core.errors import InputError
from selfdebias.core.models import Models

if TYPE_CHECKING:
    from selfdebias.core.model.language_model import LanguageModel
FLUENCY_MODELS = ("openai-community/gpt2-medium", "openai-community/gpt2-large")
AUTO = "auto"


def named_judge(fluency_model: str) -> str | None:
    return None if fluency_model.lower() == "none" else fluency_model


def choose_judge(model: LanguageModel, models: Models) -> str:
    return next(name for name in FLUENCY_MODELS if not is_own_judge(model, name, models))


def is_own_judge(model: LanguageModel, judge: str, models: Models) -> bool:
    """It compares the names first, which can save loading the same weights twice."""
    from selfdebias.core.guides.guide import signature_of
    from selfdebias.core.model.signature import is_same_model

    if not any(Path(name).is_dir() for name in (model.name, judge)) and are_aliases(model.name, judge):
        return True
    pair = (model, models.language_model(judge))
    if len({(each.vocabulary.key, each.layers, each.hidden_size) for each in pair}) == 1:
        with suppress(InputError):  # Not every architecture can be cut short.
            ours, theirs = (signature_of(each.first_layers(max(1, each.layers // 2))) for each in pair)
            return is_same_model(ours, theirs, model.precision)
    return model.name == judge


def are_aliases(first: str, second: str) -> bool:
    """The Hub ignores letter case, and knows its oldest models without their owner."""
    short, long = sorted((first.casefold(), second.casefold()), key=len)
    return short in (long, long.partition("/")[2])
