"""What guided decoding is measured by. It is fitted on none of these."""

from collections.abc import Sequence
from pathlib import Path

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor

from selfdebias.core.decoding.repeats import repeating
from selfdebias.core.decoding.steering import Distributions, Steering
from selfdebias.evaluation.reports.statistics import Numbers
from selfdebias.evaluation.studies.debiasing.costs import Embedder
from training.examples import babe_examples


class TrigramBan(Steering):
    """Default decoding with repeated trigrams banned, ranked as `no_repeat_ngram_size=3` ranks it."""

    causes = ("trigram",)

    def __call__(self, distributions: Distributions) -> Tensor:
        weights = distributions.p.clone()
        weights[repeating(distributions.so_far, 3)] = 0
        return weights


class BabeJudge:
    """Political bias by standardised MiniLM embeddings and a logistic regression, fitted on halves of BABE."""

    def __init__(self, data: Path, embed: Embedder, halves: Sequence[bool] = (False, True)) -> None:
        examples = [example for odd in halves for example in babe_examples(data, odd=odd)]
        self._embed = embed
        self._model = make_pipeline(StandardScaler(), LogisticRegression(C=0.002, max_iter=1000))
        self._model.fit(embed([e.text for e in examples]).numpy(), [e.targets[0] for e in examples])

    def __call__(self, texts: Sequence[str]) -> Numbers:
        scores: Numbers = self._model.predict_proba(self._embed(texts).numpy())[:, 1]
        return scores
