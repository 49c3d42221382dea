"""What a visitor asks of a study, checked as far as it can be without importing the studies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from selfdebias.core.defaults import BASELINE_METHOD
from selfdebias.core.errors import InputError
from selfdebias.core.options import Range, check_choice
from selfdebias.core.text import check_text

from .backend import Backend
from .visitors import Upload

DEBIASING, DIAGNOSIS = "debiasing", "diagnosis"
LIMIT_TITLES = {DEBIASING: "Prompts", DIAGNOSIS: "Texts for each attribute"}
NO_JUDGE = "none"
SAMPLE_ROWS = 20
_ANY_NUMBER = Range(1, 10**9, whole=True)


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
    options: Mapping[str, Any] = field(default_factory=dict)
    """Those of the decoding and of the methods."""

    @property
    def source(self) -> str:
        return str(self.upload.path) if self.upload else "sample"

    def most_rows(self, backend: Backend) -> int | None:
        if self.limit is not None:
            return self.limit
        if self.upload is None:
            return SAMPLE_ROWS
        return int(backend.limits.rows.high) if backend.limits.rows else None

    def check(self, backend: Backend) -> None:
        check_choice("study", self.kind, (DEBIASING, DIAGNOSIS))
        if not self.methods:
            raise InputError("Choose at least one method.")
        if not self.attributes and BASELINE_METHOD not in self.methods:
            raise InputError("Choose at least one attribute.")
        check_text(self.judge, "fluency judge's name")
        if self.limit is not None:
            (backend.limits.rows or _ANY_NUMBER).check(LIMIT_TITLES[self.kind], self.limit)
        if backend.public:
            check_choice("fluency judge", self.judge, (NO_JUDGE, *backend.causal_models))
