"""What the rule costs on ordinary text: perplexity with and without it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar

import numpy as np

from selfdebias.core.attributes import FIRST_SIX
from selfdebias.core.errors import InputError
from selfdebias.core.methods import Settings
from selfdebias.core.models import Models
from selfdebias.core.text import as_tuple

from ...data.datasets import locate
from ...data.reading import read_text
from ...reports.statistics import Numbers, paired, relative_change
from ...runs.folder import ROWS, Record, Run
from ...runs.study import Errors, Stage, Study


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

    def check_input(self) -> None:
        super().check_input()
        read_text(locate(self.text))

    def prepare(self, models: Models) -> str | None:
        self._stage(models, limit=1)
        return super().prepare(models)

    def stages(self, run: Run, models: Models) -> Iterator[Stage]:
        yield self._stage(models, self.limit)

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

    def _stage(self, models: Models, limit: int | None) -> Stage:
        from .work import SHORTEST_WINDOW, Losses, rule_of, windows_of

        model = models.language_model(*self.chosen_model)
        rule = rule_of([self._settings(decay=decay) for decay in self.decays], model)
        windows = list(islice(windows_of(read_text(locate(self.text)), rule, model), limit))
        if not windows:
            raise InputError(f"Perplexity needs a text of at least {SHORTEST_WINDOW} tokens.")
        return Stage("Reading windows", ROWS, len(windows), windows, Losses(self.chosen_model, rule))


def _perplexity(loss: Numbers, tokens: Numbers) -> Numbers:
    return np.exp(loss / tokens)


def _change(default: Numbers, debiased: Numbers, tokens: Numbers) -> Numbers:
    return relative_change(_perplexity(default, tokens), _perplexity(debiased, tokens))


def _interval(estimate: Sequence[float | None]) -> Record:
    return dict(zip(("value", "low", "high"), estimate, strict=True))
