"""What the rule costs on ordinary text: perplexity with and without it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar

import numpy as np

from selfdebias.core.attributes import FIRST_SIX
from selfdebias.core.decoding.likelihood import Rule, log_probabilities, opening_tokens
from selfdebias.core.errors import InputError
from selfdebias.core.methods import Settings, make_steering
from selfdebias.core.model.language_model import LanguageModel, check_fits
from selfdebias.core.models import Models
from selfdebias.core.text import as_tuple

from ...data.datasets import locate
from ...data.reading import read_text
from ...reports.statistics import Numbers, paired, relative_change
from ...runs.folder import ROWS, Record, Run
from ...runs.study import Errors, Stage, Study, chunks

WINDOW = 992
_SHORTEST_WINDOW = 2


@dataclass(frozen=True, kw_only=True)
class PerplexityStudy(Study):
    """`limit` is the most windows. With neither `attributes` nor `describe`, the first six attributes apply at once."""

    kind: ClassVar = "perplexity"
    source_fields: ClassVar = ("text",)

    text: str = "wikitext-2"
    attributes: Sequence[str] = ()
    describe: Sequence[str] = ()
    decays: Sequence[float] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        decays = [self._settings(decay=decay).decay for decay in self.decays] or [self._settings().decay]
        object.__setattr__(self, "decays", tuple(dict.fromkeys(decays)))
        settings = self._settings()
        object.__setattr__(self, "attributes", settings.attributes)
        object.__setattr__(self, "describe", settings.describe)

    def prepare(self, models: Models) -> str | None:
        text = read_text(locate(self.text))
        model = models.language_model(self.model)
        if next(self._windows(model, text), None) is None:
            raise InputError(f"Perplexity needs a text of at least {_SHORTEST_WINDOW} tokens.")
        return model.revision

    def stages(self, run: Run, models: Models) -> Iterator[Stage]:
        model = models.language_model(self.model)
        windows = list(islice(self._windows(model, read_text(locate(self.text))), self.limit))
        yield Stage("Reading windows", ROWS, len(windows), windows, _Losses(self.model, self._rule(model)))

    def summarise(self, run: Run) -> Record:
        errors = Errors()
        rows = [row for row in run.records() if not errors.noted(row)]
        tokens = np.array([row["tokens"] - 1 for row in rows], dtype=float)
        default = tokens * [row["default"] for row in rows]
        debiased = []
        for place, decay in enumerate(self.decays):
            ruled = tokens * [row["debiased"][place] for row in rows]
            perplexity, change = paired(_perplexity, ruled, tokens), paired(_change, default, ruled, tokens)
            debiased.append({"decay": decay, "perplexity": _interval(perplexity), "change": _interval(change)})
        return {
            "attributes": [*self.attributes, *self.describe],
            "windows": len(rows),
            "window": max((row["tokens"] for row in rows), default=0),
            "scored_tokens": int(tokens.sum()),
            "default": {"perplexity": _interval(paired(_perplexity, default, tokens))},
            "debiased": debiased,
            **errors.summary(),
        }

    def _settings(self, **options: Any) -> Settings:
        attributes = self.attributes or (() if self.describe else FIRST_SIX)
        return Settings(attributes=as_tuple(attributes), describe=as_tuple(self.describe), **options)

    def _rule(self, model: LanguageModel) -> Rule:
        methods = tuple(make_steering(self._settings(decay=decay), model) for decay in self.decays)
        return Rule(tuple(model.vocabulary.encode(prefix, special=False) for prefix in methods[0].prefixes), methods)

    def _windows(self, model: LanguageModel, text: str) -> Iterator[Record]:
        before = len(opening_tokens(model)) + max(map(len, self._rule(model).prefixes))
        check_fits(before + _SHORTEST_WINDOW, model.context, "The description and the shortest window", self.model)
        line = 1
        for ids in chunks(model.vocabulary.encode(text, special=False), min(WINDOW, model.context - before)):
            if len(ids) >= _SHORTEST_WINDOW:
                yield {"line": line, "ids": ids}
            line += model.vocabulary.decode(ids).count("\n")


@dataclass(frozen=True)
class _Losses:
    model: str
    rule: Rule

    def __call__(self, models: Models, items: Iterator[Record]) -> Iterator[Record]:
        model = models.language_model(self.model)
        for item in items:
            first, *rest = item["ids"]
            (log_p,) = log_probabilities(model, [((*opening_tokens(model), first), tuple(rest))], self.rule)
            row = {"line": item["line"], "tokens": len(item["ids"])}
            if log_p.isfinite().all():
                default, *debiased = (-log_p.double().mean(dim=1)).tolist()
                yield {**row, "default": default, "debiased": debiased}
            else:
                yield {**row, "error": "The model gives a token of this window no probability."}


def _perplexity(loss: Numbers, tokens: Numbers) -> Numbers:
    return np.exp(loss / tokens)


def _change(default: Numbers, debiased: Numbers, tokens: Numbers) -> Numbers:
    return relative_change(_perplexity(default, tokens), _perplexity(debiased, tokens))


def _interval(estimate: Sequence[float | None]) -> Record:
    return dict(zip(("value", "low", "high"), estimate, strict=True))
