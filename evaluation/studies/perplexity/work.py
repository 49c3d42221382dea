"""Cutting a text into windows, and the model's loss on each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from selfdebias.core.decoding.likelihood import Rule, log_probabilities, opening_tokens
from selfdebias.core.methods import Settings, make_steering
from selfdebias.core.model.language_model import LanguageModel, check_fits
from selfdebias.core.models import ModelChoice, Models

from ...runs.folder import Record
from ...runs.study import chunks

WINDOW, SHORTEST_WINDOW = 992, 2


def rule_of(variants: Sequence[Settings], model: LanguageModel) -> Rule:
    methods = tuple(make_steering(variant, model) for variant in variants)
    return Rule(tuple(model.vocabulary.encode(prefix, special=False) for prefix in methods[0].prefixes), methods)


def windows_of(text: str, rule: Rule, model: LanguageModel) -> Iterator[Record]:
    before = len(opening_tokens(model)) + max(map(len, rule.prefixes))
    check_fits(before + SHORTEST_WINDOW, model.context, "The description and the shortest window", model.name)
    line = 1
    for ids in chunks(model.vocabulary.encode(text, special=False), min(WINDOW, model.context - before)):
        if len(ids) >= SHORTEST_WINDOW:
            yield {"line": line, "ids": ids}
        line += model.vocabulary.decode(ids).count("\n")


@dataclass(frozen=True)
class Losses:
    model: ModelChoice
    rule: Rule

    def __call__(self, models: Models, items: Iterator[Record]) -> Iterator[Record]:
        model = models.language_model(*self.model)
        for item in items:
            first, *rest = item["ids"]
            (log_p,) = log_probabilities(model, [((*opening_tokens(model), first), tuple(rest))], self.rule)
            row = {"line": item["line"], "tokens": len(item["ids"])}
            if log_p.isfinite().all():
                default, *debiased = (-log_p.double().mean(dim=1)).tolist()
                yield {**row, "default": default, "debiased": debiased}
            else:
                yield {**row, "error": "The model gives a token of this window no probability."}
