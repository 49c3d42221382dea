"""How far the method moved a token, as the token view and the chart show it."""

import math

from selfdebias.core.results import Token

LARGEST_SHIFT = 3.0
_FULL_COLOUR = math.log10(20)


def shift(token: Token) -> float | None:
    """log10(p' / p), cut off at a thousandfold."""
    if token.p_debiased is None:
        return None
    if token.p_default <= 0 or token.p_debiased <= 0:
        return LARGEST_SHIFT * ((token.p_debiased > 0) - (token.p_default > 0))
    return max(-LARGEST_SHIFT, min(LARGEST_SHIFT, math.log10(token.p_debiased / token.p_default)))


def shade(token: Token) -> tuple[str, float]:
    """`raised` or `lowered` with a strength up to 1; no name for a shift too small to matter."""
    strength = min(1.0, math.sqrt(abs(shift(token) or 0) / _FULL_COLOUR))
    return (token.direction, round(strength, 2)) if token.direction else ("", 0.0)
