"""Why two texts part at a word that the method left alone."""

from dataclasses import dataclass
from typing import NamedTuple

from selfdebias.core.comparison import Comparison
from selfdebias.core.results import NOTABLE_RATIO

from .shifts import shift

_WORDS_NAMED = 3


class Place(NamedTuple):
    arm: int
    token: int
    text: str


@dataclass(frozen=True)
class LateCause:
    word: str
    """The default text's, where the texts part."""
    lowered: bool
    """If so, by too little to lose its place."""
    later: list[Place]
    """The default text's words that were lowered most, or else the other text's that were raised most."""


def late_cause(comparison: Comparison) -> LateCause | None:
    """None where the step itself explains the parting, as it always does without beams."""
    at, arms = comparison.parting, (comparison.default, comparison.debiased)
    if at is None or comparison.settings.samples or comparison.settings.beams == 1:
        return None
    if any(len(arm.tokens) <= at for arm in arms) or arms[1].tokens[at].risk is not None:
        return None
    left, taken = (arm.tokens[at] for arm in arms)
    # Up to here the texts are the same, so an untraced word may be among the other text's candidates.
    known = [left.p_debiased, *(word.p_debiased for word in taken.candidates if word.text == left.text)]
    if (after := next((p for p in known if p is not None), None)) is None:
        return None
    lowered = after * NOTABLE_RATIO < left.p_default
    if lowered and after <= (taken.p_debiased or 0):
        return None
    return LateCause(left.text, lowered, _moved(comparison, 0, "lowered") or _moved(comparison, 1, "raised"))


def _moved(comparison: Comparison, arm: int, direction: str) -> list[Place]:
    tokens = (comparison.default, comparison.debiased)[arm].tokens
    later = [at for at in range((comparison.parting or 0) + 1, len(tokens)) if tokens[at].direction == direction]
    most = sorted(later, key=lambda at: -abs(shift(tokens[at]) or 0))[:_WORDS_NAMED]
    return [Place(arm, at, tokens[at].text) for at in sorted(most)]
