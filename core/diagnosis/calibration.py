"""Putting a model's Yes/No answers on the probe's scale, where 0.5 is the threshold."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import torch
from torch import Tensor

from ..attributes import ATTRIBUTES
from ..files import write_whole
from ..folders import WEIGHTS
from ..model.signature import SIGNATURE_TEXT
from .questioning import Questioner

CALIBRATIONS = WEIGHTS / "calibrations.json"
# Well above what another device or batch changes in an answer's logit.
_ROUNDING = 0.005


def answer_logits(p_yes: Tensor) -> Tensor:
    """Finite even where an answer was rounded to 0 or 1."""
    return p_yes.logit(torch.finfo(p_yes.dtype).eps)


@dataclass(frozen=True)
class Curve:
    """A logistic regression on the logit of one question's answer, with its accuracy at 0.5 on held-out texts."""

    slope: float
    intercept: float
    accuracy: float

    def __call__(self, p_yes: float) -> float:
        return float((self.slope * answer_logits(torch.tensor(p_yes)) + self.intercept).sigmoid())


@dataclass(frozen=True)
class Calibration:
    model: str
    signature: Sequence[float]
    curves: Mapping[str, Curve]
    """For the attributes on which the model beats chance."""


def signature_of(questioner: Questioner) -> list[float]:
    """Answers about a fixed sentence, which tell one set of weights from another under any name or folder."""
    questions = questioner.encode(SIGNATURE_TEXT, tuple(ATTRIBUTES.values()))
    return answer_logits(questioner.p_yes([questions])[0]).tolist()


def curves_for(questioner: Questioner) -> Mapping[str, Curve]:
    signature = signature_of(questioner)
    for stored in json.loads(CALIBRATIONS.read_text(encoding="utf-8")):
        if all(abs(ours - theirs) < _ROUNDING for ours, theirs in zip(signature, stored["signature"], strict=True)):
            return {name: Curve(**curve) for name, curve in stored["curves"].items()}
    return {}


def save_calibrations(calibrations: Sequence[Calibration]) -> None:
    write_whole(CALIBRATIONS, json.dumps([asdict(calibration) for calibration in calibrations], indent=1) + "\n")
