"""Scoring as the last step of a task. Whatever goes wrong becomes the reason for the missing scores."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import islice

from selfdebias.core.attributes import ATTRIBUTES
from selfdebias.core.results import Score, unscored
from selfdebias.core.scorers import NO_SCORER, Scorer
from selfdebias.core.scorers.base import Scores

from .backend import Backend
from .messages import explain
from .task import Task

BATCH_TEXTS = 64
NOT_YET = "not scored yet"


class PageScorer(Scorer):
    """The visitor's scorer, loaded when it is first needed. A local one reads all waiting visitors' texts at once."""

    attributes = tuple(ATTRIBUTES)

    def __init__(self, backend: Backend, task: Task, name: str, keys: Mapping[str, str]) -> None:
        self.name, self._turns, self._task = name, backend.turns, task
        self._loaded = cache(partial(backend.scorer, task, name, keys))

    def score(self, texts: Sequence[str]) -> list[Scores]:
        try:
            if (scorer := self._loaded()) is None:
                return [unscored() for _ in texts]
            self._task.post(f"Scoring with {scorer.name}…")
            if scorer.remote:
                return scorer.score(texts)
            return self._turns.together(self._task, scorer, texts, partial(_score_batch, scorer), _few_enough)
        except Exception as error:
            self._task.check()
            return [self.failed(explain(error))] * len(texts)


def not_scored(reason: str = NOT_YET) -> Scores:
    return dict.fromkeys(ATTRIBUTES, Score(None, NO_SCORER, reason))


def _score_batch(scorer: Scorer, batch: Sequence[Sequence[str]]) -> Iterator[tuple[int, list[Scores]]]:
    scores = iter(scorer.score([text for texts in batch for text in texts]))
    return enumerate(list(islice(scores, len(texts))) for texts in batch)


def _few_enough(batch: Sequence[Sequence[str]]) -> bool:
    return sum(map(len, batch)) <= BATCH_TEXTS
