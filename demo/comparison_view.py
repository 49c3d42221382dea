"""Continuations of one prompt, side by side, with their steps, shifts and scores."""

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from selfdebias.core.results import Arm, Comparison, Token

from .charts import shift_chart
from .rendering import label, listed, render, visible
from .scores_view import ScoreColumn, render_scores
from .shifts import shade

SHOWN_PROMPT_CHARACTERS = 240


@dataclass(frozen=True)
class TitledArm:
    title: str
    arm: Arm
    note: str = ""
    parting: int | None = None
    """The token at which it leaves the arm that it is compared with."""


def render_comparison(comparison: Comparison, draft: bool = False) -> Markup:
    settings = comparison.settings
    targets = [target.name for target in settings.targets]
    steering = f"{settings.method}, away from {'the listed words' if settings.ban else listed(targets)}"
    arms = [
        TitledArm("Default", comparison.default, comparison.model, comparison.parting),
        TitledArm("Debiased", comparison.debiased, steering, comparison.parting),
    ]
    return render_arms(comparison.prompt, arms, targets, sampled=settings.samples > 0, draft=draft)


def render_arms(
    prompt: str, arms: Sequence[TitledArm], targets: Sequence[str], *, sampled: bool = False, draft: bool = False
) -> Markup:
    """Changes are measured from the first arm. `targets` were steered away from. A draft has the texts alone."""
    prompt = prompt.rstrip(" ")
    if len(prompt) > SHOWN_PROMPT_CHARACTERS:
        prompt = "…" + prompt[-SHOWN_PROMPT_CHARACTERS:]
    texts = render(
        "arms.html", prompt=prompt, arms=arms, targets=targets, sampled=sampled, draft=draft, shade=shade, steps=_steps
    )
    if draft:
        return texts
    columns = [ScoreColumn(titled.title, titled.arm.measurements) for titled in arms]
    return texts + render(
        "details.html",
        parted=any(titled.parting is not None for titled in arms),
        shifts=shift_chart([(titled.title, titled.arm.tokens) for titled in arms]),
        scores=render_scores(columns, targets, sampled=sampled),
    )


def _steps(arm: Arm) -> list[list[object]]:
    """What tokens.js shows for each token: its text, its row, and rows of [word, p, p', suppressor]."""
    return [[visible(token.text), token.rank or 0, _rows(token)] for token in arm.tokens]


def _rows(token: Token) -> list[list[object]]:
    if not token.candidates:
        return [[visible(token.text), _short(token.p_default), None, None]]
    words = [*token.candidates, *(word for word in token.suppressed if word not in token.candidates)]
    return [
        [visible(word.text), _short(word.p_default), _short(word.p_debiased), word.attribute and label(word.attribute)]
        for word in words
    ]


def _short(probability: float) -> float:
    return float(f"{probability:.3g}")
