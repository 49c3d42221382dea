"""A text's diagnoses beside the scorer's, and the words that drive the probe."""

from markupsafe import Markup

from ..runtime.diagnosing import Findings, Opinion
from .rendering import render
from .scores import ScoreColumn, missing_from, scorers_of

METHOD_TITLES = {"probe": "Probe", "prompt": "Yes/No question"}


def render_findings(findings: Findings, draft: bool = False) -> Markup:
    columns = [*map(_column, findings.opinions), ScoreColumn("Scorer", findings.scores)]
    probed = list(findings.evidence[0].weights) if findings.evidence else []
    totals = {name: sum(token.weights[name] for token in findings.evidence) for name in probed}
    return render(
        "findings.html",
        findings=findings,
        columns=columns,
        missing={column.title: missing_from([column], findings.attributes) for column in columns},
        scorers=scorers_of(columns[-1:]),
        probed=probed,
        strongest=max(probed, key=totals.__getitem__, default=None),
        weights=[[token.weights[name] for token in findings.evidence] for name in probed],
    )


def _column(opinion: Opinion) -> ScoreColumn:
    return ScoreColumn(METHOD_TITLES.get(opinion.method, opinion.method), opinion.measurements)
