"""Diagnosing the selected texts."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from selfdebias.core.errors import InputError
from selfdebias.core.models import ModelChoice, Models

from ...runs.folder import Record
from ...runs.study import chunks
from .pools import attribute_of


@dataclass(frozen=True)
class Diagnose:
    model: ModelChoice
    methods: tuple[str, ...]

    def __call__(self, models: Models, items: Iterator[Record]) -> Iterator[Record]:
        diagnoser = models.diagnoser(*self.model)
        for chunk in chunks(items, 128):
            rows = [{**item, "diagnoses": {}} for item in chunk]
            # Each question costs a pass, so a text is asked only about the subsets that it is in.
            groups: dict[tuple[str, tuple[str, ...]], list[Record]] = defaultdict(list)
            for row in rows:
                asked = tuple(map(attribute_of, row["subsets"]))
                try:
                    for method in self.methods:
                        diagnoser.check(row["text"], asked, method=method)
                        groups[method, asked if method == "prompt" else ()].append(row)
                except InputError as error:
                    row["error"] = str(error)
            for (method, asked), group in groups.items():
                diagnoses = diagnoser.diagnose_many([row["text"] for row in group], asked, method=method)
                for row, diagnosis in zip(group, diagnoses, strict=True):
                    # The paper measures the raw probability of Yes, before any calibration.
                    row["diagnoses"][method] = dict(diagnosis.p_yes) or diagnosis.scores
            yield from rows
