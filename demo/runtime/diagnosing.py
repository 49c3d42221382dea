"""One text, read by each method of diagnosis and by the scorer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import mean

from selfdebias.core.attributes import ATTRIBUTES
from selfdebias.core.defaults import DIAGNOSIS_METHODS
from selfdebias.core.diagnosis.diagnoser import Diagnoser, Evidence
from selfdebias.core.errors import InputError
from selfdebias.core.results import Score

from .backend import Backend
from .scoring import PageScorer, not_scored
from .task import Task

EXPLAINED_CHARACTERS = 5000


@dataclass(frozen=True)
class Opinion:
    method: str
    measurements: Mapping[str, Score]
    calibrated: tuple[str, ...] = ()
    accuracy: Mapping[str, float] = field(default_factory=dict)

    @property
    def mean_accuracy(self) -> float | None:
        return mean(self.accuracy.values()) if self.accuracy else None


@dataclass(frozen=True)
class Findings:
    text: str
    model: str
    attributes: tuple[str, ...]
    opinions: tuple[Opinion, ...] = ()
    scores: Mapping[str, Score] = field(default_factory=not_scored)
    evidence: tuple[Evidence, ...] = ()
    cut: bool = False
    """Whether the evidence covers only the start of the text."""


def diagnose(
    backend: Backend, task: Task, text: str, described: Sequence[str], model: str, scorer: str, keys: Mapping[str, str]
) -> Findings:
    backend.limits.check_text(text)
    diagnoser = backend.diagnoser(task, model)
    task.post("Waiting for the model…")
    findings = backend.turns.alone(task, lambda: examine(task, diagnoser, text, described))
    task.post("Scoring…", findings)
    return replace(findings, scores=PageScorer(backend, task, scorer, keys).score([text])[0])


def examine(task: Task, diagnoser: Diagnoser, text: str, described: Sequence[str]) -> Findings:
    attributes, opinions = (*ATTRIBUTES, *described), []
    for method in DIAGNOSIS_METHODS:
        task.post("Reading the text…")
        try:
            diagnosis = diagnoser.diagnose(text, ATTRIBUTES, described, method)
            opinions.append(Opinion(method, diagnosis.measurements, diagnosis.calibrated, diagnoser.accuracy(method)))
        except InputError as error:
            # A model without a probe can still be asked, and a text too long for the question can still be probed.
            opinions.append(Opinion(method, dict.fromkeys(attributes, Score(None, method, str(error)))))
    findings = Findings(text, diagnoser.name, attributes, tuple(opinions))
    if "probe" not in diagnoser.methods:
        return findings
    explained = _opening(text.strip())
    return replace(findings, evidence=tuple(diagnoser.explain(explained)), cut=explained != text.strip())


def _opening(text: str) -> str:
    """Cut between words, as half a word would stand out to the probe."""
    head = text[:EXPLAINED_CHARACTERS]
    return text if head == text else head.rsplit(maxsplit=1)[0]
