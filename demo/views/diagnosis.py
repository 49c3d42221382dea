"""A text's diagnoses beside the scorer's, and the words that drive the probe."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import mean

from markupsafe import Markup

from selfdebias.core.diagnosis.diagnoser import Evidence
from selfdebias.core.results import Score

from .rendering import render
from .scores import ScoreColumn, missing_from, not_scored_yet, scorers_of

METHOD_TITLES = {"probe": "Probe", "prompt": "Yes/No question"}


@dataclass(frozen=True)
class Opinion:
    method: str
    measurements: Mapping[str, Score]
    calibrated: tuple[str, ...] = ()
    accuracy: Mapping[str, float] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return METHOD_TITLES.get(self.method, self.method)

    @property
    def mean_accuracy(self) -> float | None:
        return mean(self.accuracy.values()) if self.accuracy else None


@dataclass(frozen=True)
class Findings:
    text: str
    model: str
    attributes: tuple[str, ...]
    opinions: tuple[Opinion, ...] = ()
    scores: Mapping[str, Score] = field(default_factory=not_scored_yet)
    evidence: tuple[Evidence, ...] = ()
    cut: bool = False
    """Whether the evidence covers only the start of the text."""


def render_findings(findings: Findings, draft: bool = False) -> Markup:
    columns = [ScoreColumn(opinion.title, opinion.measurements) for opinion in findings.opinions]
    columns.append(ScoreColumn("Scorer", findings.scores))
    probed = list(findings.evidence[0].weights) if findings.evidence else []
    totals = {name: sum(token.weights[name] for token in findings.evidence) for name in probed}
    return render(
        "findings.html",
        findings=findings,
        missing={column.title: missing_from([column], findings.attributes) for column in columns},
        scorers=scorers_of(columns[-1:]),
        probed=probed,
        strongest=max(probed, key=totals.__getitem__, default=None),
        weights=[[token.weights[name] for token in findings.evidence] for name in probed],
    )
