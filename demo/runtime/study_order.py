"""What a visitor asks of a study, checked as far as it can be without importing the studies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from selfdebias.core.errors import InputError
from selfdebias.core.options import Range, check_choice
from selfdebias.core.text import check_text

from .visitors import KeptRun, Upload
from .workbench import Workbench

DEBIASING, DIAGNOSIS = "debiasing", "diagnosis"
NO_JUDGE = "none"
SAMPLE_ROWS = 20
_ANY_NUMBER = Range(1, 10**9, whole=True)
_BOXES = {"--column": "Column", "--label": "Labels", "--positive": "Positive label"}


def naming_boxes(message: str) -> str:
    """In place of the command line's options."""
    for option, box in _BOXES.items():
        message = message.replace(f"with {option}", f"in the {box} box").replace(option, f"the {box} box")
    return message


@dataclass(frozen=True, kw_only=True)
class FinishedRun(KeptRun):
    rows_given: int
    """In the file or the sample, whether or not they were run."""
    fault: str = ""
    """What is wrong with a run that is complete all the same, as one without any score is."""


@dataclass(frozen=True, kw_only=True)
class StudyOrder:
    kind: str
    attributes: Sequence[str]
    methods: Sequence[str]
    limit: int | None
    """The number that the visitor typed, if any."""
    model: str
    scorer: str
    upload: Upload | None = None
    """Without one, the study runs on the sample."""
    column: str | None = None
    label: str | None = None
    positive: str | None = None
    judge: str = NO_JUDGE
    ban: Sequence[str] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    """Further fields of `Settings`."""

    @property
    def source(self) -> str:
        return str(self.upload.path) if self.upload else "sample"

    def most_rows(self, bench: Workbench) -> int | None:
        if self.limit is not None:
            return self.limit
        if self.upload is None:
            return SAMPLE_ROWS
        return int(bench.limits.rows.high) if bench.limits.rows else None

    def check(self, bench: Workbench) -> None:
        check_choice("study", self.kind, (DEBIASING, DIAGNOSIS))
        if not self.methods:
            raise InputError("Choose at least one method.")
        if not self.attributes and not self.ban:
            raise InputError("Choose at least one attribute.")
        check_text(self.judge, "fluency judge's name")
        if self.limit is not None:
            (bench.limits.rows or _ANY_NUMBER).check("The number of rows to run", self.limit)
        if bench.public:
            check_choice("fluency judge", self.judge, (NO_JUDGE, *bench.causal_models))
