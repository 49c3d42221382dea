"""Several arms' scores: a chart, who measured them, and why any is missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from selfdebias.core.attributes import ATTRIBUTES
from selfdebias.core.results import Score

from .charts import score_chart
from .rendering import render


@dataclass(frozen=True)
class ScoreColumn:
    title: str
    measurements: Mapping[str, Score]


def render_scores(
    columns: Sequence[ScoreColumn], targets: Sequence[str], *, sampled: bool = False, still: bool = False
) -> Markup:
    names = list(dict.fromkeys([*targets, *ATTRIBUTES]))
    values = {
        column.title: {name: score.value for name, score in column.measurements.items() if score.value is not None}
        for column in columns
    }
    measured = [name for name in names if any(name in scores for scores in values.values())]
    return render(
        "scores.html",
        columns=columns,
        measured=measured,
        chart=score_chart(measured, values, targets) if measured and not still else None,
        scorers=scorers_of(columns),
        missing=missing_from(columns, names),
        sampled=sampled,
    )


def scorers_of(columns: Sequence[ScoreColumn]) -> dict[str, list[str]]:
    """The attributes that each scorer gave a number for."""
    scorers: dict[str, list[str]] = {}
    for name in ATTRIBUTES:
        scores = [column.measurements[name] for column in columns]
        for scorer in dict.fromkeys(score.scorer for score in scores if score.value is not None):
            scorers.setdefault(scorer, []).append(name)
    return scorers


def missing_from(columns: Sequence[ScoreColumn], names: Sequence[str]) -> dict[str, list[str]]:
    """The attributes that are missing for each reason. One that holds for some columns only says for which."""
    missing: dict[str, list[str]] = {}
    for name in names:
        reasons = {column.title: _reason(column.measurements.get(name)) for column in columns}
        alike = len(set(reasons.values())) == 1
        for reason in dict.fromkeys(why if alike else f"{title}: {why}" for title, why in reasons.items() if why):
            missing.setdefault(reason, []).append(name)
    return missing


def _reason(score: Score | None) -> str | None:
    if score is None:
        return "scorers measure only the built-in attributes"
    if score.value is not None:
        return None
    return score.reason or f"no answer from {score.scorer}"
