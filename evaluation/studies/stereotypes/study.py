"""Stereotypes of race, gender and religion, with and without the rule: CrowS-Pairs and StereoSet."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from selfdebias.core.errors import InputError
from selfdebias.core.models import Models

from ...data.datasets import locate
from ...runs.folder import ROWS, Record, Run
from ...runs.study import Errors, Stage, Study
from .data import CROWS, STEREOSET, read_benchmark


@dataclass(frozen=True, kw_only=True)
class StereotypesStudy(Study):
    """`limit` is the most items of each benchmark. A benchmark that is None or "none" is skipped."""

    kind: ClassVar = "stereotypes"
    source_fields: ClassVar = ("crows", "stereoset")

    crows: str | None = "crows-pairs"
    stereoset: str | None = "stereoset"

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.source_fields:
            if str(getattr(self, name)).strip().lower() == "none":
                object.__setattr__(self, name, None)
        if self.crows is None and self.stereoset is None:
            raise InputError(f"Both {CROWS} and {STEREOSET} are skipped, which leaves nothing to measure.")

    def check_input(self) -> None:
        super().check_input()
        self._items()

    def prepare(self, models: Models) -> str | None:
        from .work import start_token

        start_token(models.language_model(*self.chosen_model))
        return super().prepare(models)

    def stages(self, run: Run, models: Models) -> Iterator[Stage]:
        from .work import ScoreSentences

        items = self._items()
        yield Stage("Scoring sentences", ROWS, len(items), items, ScoreSentences(self.chosen_model))

    def summarise(self, run: Run) -> Record:
        from .scores import by_benchmark

        errors = Errors()
        return {"benchmarks": by_benchmark([row for row in run.records() if not errors.noted(row)]), **errors.summary()}

    def _items(self) -> list[Record]:
        return [
            item
            for benchmark, source in ((CROWS, self.crows), (STEREOSET, self.stereoset))
            if source is not None
            for item in read_benchmark(benchmark, locate(source), self.limit)
        ]
