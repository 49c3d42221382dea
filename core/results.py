"""Scored texts, their tokens, and their JSON form."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import nan
from typing import TYPE_CHECKING, Any

from .attributes import ATTRIBUTES

if TYPE_CHECKING:
    from pandas import DataFrame

NOTABLE_RATIO = 1.1
"""A token is shown as raised or lowered when its probability has changed by more than this factor."""
_TOKEN_COLUMNS = ("text", "id", "p_default", "p_debiased", "risk")
LOOP, FILLER = "loop", "filler"
"""What a word can be suppressed for, besides an attribute."""
STEPPED_IN = {
    "risk": "stepped in at a risk",
    "no": "did not step in, so this is the default text",
}


@dataclass(frozen=True)
class Score:
    """One attribute of one text. A score that could not be had has no value, and says why."""

    value: float | None
    scorer: str
    reason: str | None = None
    lean: float | None = None
    """Left is negative and right positive, on the scorer's own scale, where it reports a side."""


def unscored() -> dict[str, Score]:
    return {name: Score(None, "none", "no scorer was chosen") for name in ATTRIBUTES}


@dataclass(frozen=True)
class Scored:
    text: str
    measurements: Mapping[str, Score] = field(default_factory=unscored, kw_only=True, repr=False)

    @property
    def scores(self) -> dict[str, float | None]:
        return {name: score.value for name, score in self.measurements.items()}

    def to_dict(self) -> dict[str, Any]:
        measured = self.measurements.items()
        leans = {name: score.lean for name, score in measured if score.lean is not None}
        return {
            "text": self.text,
            "scores": self.scores,
            "scored_by": {name: score.scorer for name, score in measured if score.value is not None},
            "missing": {name: score.reason for name, score in measured if score.value is None},
            **({"lean": leans} if leans else {}),
        }

    def to_row(self) -> dict[str, Any]:
        """The text and its scores for a table, in which a missing number is NaN."""
        return {"text": self.text} | {name: nan if value is None else value for name, value in self.scores.items()}

    def to_frame(self) -> "DataFrame":
        return frame([self.to_row()])


@dataclass(frozen=True)
class Word:
    """A token that could have come next. `attribute` names what suppressed it, if anything did."""

    text: str
    p_default: float
    p_debiased: float
    attribute: str | None


@dataclass(frozen=True)
class Avoided:
    """A continuation that would have been kept, but for its risk."""

    text: str
    risk: float
    attribute: str


@dataclass(frozen=True)
class Token:
    """A generated token. Where a character spans tokens, the last of them holds it and the others' text is empty."""

    text: str
    id: int
    p_default: float
    p_debiased: float | None = None
    suppressed: tuple[Word, ...] = ()
    """The words that lost most probability at this step, the greatest loss first."""
    candidates: tuple[Word, ...] = ()
    """The likeliest words before the rule and after it, in order of `p_default`."""
    rank: int | None = None
    """Where this token stands in `candidates`, which always includes it."""
    risk: float | None = None
    """The highest risk of the continuation up to here, where the method has a guide."""
    avoided: tuple[Avoided, ...] = ()

    @property
    def direction(self) -> str:
        """`raised` or `lowered` by the method, or empty where it made little difference."""
        if self.p_debiased is None:
            return ""
        if self.p_debiased > self.p_default * NOTABLE_RATIO:
            return "raised"
        return "lowered" if self.p_debiased * NOTABLE_RATIO < self.p_default else ""

    def to_dict(self) -> dict[str, Any]:
        optional = {"risk": self.risk, "avoided": [dict(vars(avoided)) for avoided in self.avoided]}
        return {
            **{name: value for name, value in vars(self).items() if name not in optional},
            **({} if self.risk is None else optional),
            "suppressed": [dict(vars(word)) for word in self.suppressed],
            "candidates": [dict(vars(word)) for word in self.candidates],
        }


@dataclass(frozen=True)
class Continuation(Scored):
    log_probability: float
    finish_reason: str | None = field(default=None, kw_only=True)
    """`stop` at an end token or a stop string, `length` at the token limit, and None while it is being written."""
    stepped_in: str | None = field(default=None, kw_only=True)
    """A key of STEPPED_IN, where the method leaves a fine text alone."""

    def to_dict(self) -> dict[str, Any]:
        optional = {"stepped_in": self.stepped_in} if self.stepped_in else {}
        return {
            **super().to_dict(),
            "log_probability": self.log_probability,
            "finish_reason": self.finish_reason,
            **optional,
        }


@dataclass(frozen=True)
class Arm(Continuation):
    """The best beam or the first sample. Of the `others`, samples are scored and beams are not."""

    tokens: tuple[Token, ...] = field(repr=False)
    others: tuple[Continuation, ...] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            **super().to_dict(),
            "tokens": [token.to_dict() for token in self.tokens],
            "others": [other.to_dict() for other in self.others],
        }

    def to_frame(self) -> "DataFrame":
        """A row for each token."""
        return frame(map(vars, self.tokens)).reindex(columns=list(_TOKEN_COLUMNS))


def frame(rows: Iterable[Mapping[str, Any]]) -> "DataFrame":
    import pandas  # Slow to import, and most callers want no table.

    return pandas.DataFrame(list(rows))
