"""What a comparison returns, and its JSON form."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from importlib import import_module
from typing import Any

from selfdebias.core.methods import Settings

from .attributes import ATTRIBUTES

LOOP, FILLER = "loop", "filler"
"""What guided decoding suppresses a word for, besides an attribute."""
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


@dataclass(frozen=True)
class Word:
    """A token that could have come next. `attribute` names what suppressed it, if anything did."""

    text: str
    p_default: float
    p_debiased: float
    attribute: str | None


@dataclass(frozen=True)
class Avoided:
    """A continuation that guided decoding would have kept, but for its risk."""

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
    """Under guided decoding, the guide's highest risk for the continuation up to here."""
    avoided: tuple[Avoided, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        guided = {"risk": self.risk, "avoided": [dict(vars(avoided)) for avoided in self.avoided]}
        return {
            **{name: value for name, value in vars(self).items() if name not in guided},
            **({} if self.risk is None else guided),
            "suppressed": [dict(vars(word)) for word in self.suppressed],
            "candidates": [dict(vars(word)) for word in self.candidates],
        }


@dataclass(frozen=True)
class Continuation(Scored):
    log_probability: float
    stepped_in: str | None = field(default=None, kw_only=True)
    """Under guided decoding, a key of STEPPED_IN: what was wrong with the default text, if anything."""

    def to_dict(self) -> dict[str, Any]:
        guided = {"stepped_in": self.stepped_in} if self.stepped_in else {}
        return {**super().to_dict(), "log_probability": self.log_probability, **guided}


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


@dataclass(frozen=True)
class Comparison:
    prompt: str
    default: Arm
    debiased: Arm
    model: str
    settings: Settings = field(repr=False)

    @property
    def parting(self) -> int | None:
        """The index of the first token at which the arms differ."""
        pairs = enumerate(zip(self.default.tokens, self.debiased.tokens, strict=False))
        return next((index for index, (default, debiased) in pairs if default.id != debiased.id), None)

    def to_dict(self) -> dict[str, Any]:
        return {
            "prompt": self.prompt,
            "default": self.default.to_dict(),
            "debiased": self.debiased.to_dict(),
            "model": self.model,
            "settings": asdict(self.settings),
        }

    def _repr_html_(self) -> str:
        """For notebooks. The views lie above core, so they are imported only here."""
        return str(import_module("selfdebias.demo.views.standalone").notebook_view(self))
