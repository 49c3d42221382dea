"""Scoring as the last step of a run. Whatever goes wrong becomes the reason for the missing scores."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from functools import partial
from itertools import islice
from typing import TypeVar

from selfdebias.core.attributes import ATTRIBUTES
from selfdebias.core.results import unscored
from selfdebias.core.scorers import Scorer
from selfdebias.core.scorers.base import Scores
from selfdebias.core.scorers.local import Local

from .progress import StopButton, Stopped, Update, explain, loading_status, wait
from .turns import Request, Turns, in_background
from .workbench import Workbench

T = TypeVar("T")

BATCH_TEXTS = 64


class Unavailable(Scorer):
    def __init__(self, name: str, reason: str) -> None:
        self.name, self.attributes, self._reason = name, tuple(ATTRIBUTES), reason

    def measure(self, texts: Sequence[str]) -> list[Scores]:
        return [self.failed(self._reason) for _ in texts]


class TakingTurns(Scorer):
    """A local scorer that reads the texts of all waiting visitors at once."""

    def __init__(self, scorer: Scorer, turns: Turns) -> None:
        self.name, self.attributes, self._scorer, self._turns = scorer.name, scorer.attributes, scorer, turns

    def measure(self, texts: Sequence[str]) -> list[Scores]:
        return self._turns.together(self._scorer, texts, self._score_batch, _few_enough).result()

    def _score_batch(self, batch: Sequence[Request[Sequence[str], list[Scores]]]) -> None:
        scores = iter(self._scorer.score([text for request in batch for text in request.asked]))
        for request in batch:
            request.answer.set_result(list(islice(scores, len(request.asked))))


def _few_enough(batch: Sequence[Sequence[str]]) -> bool:
    return sum(map(len, batch)) <= BATCH_TEXTS


def scores_of(text: str, scorer: Scorer | None) -> Scores:
    return scorer.score([text])[0] if scorer else unscored()


def scorer_status(name: str) -> str:
    parts = [part.strip() for part in name.split("+")]
    models = [model for part in parts for model in (Local.models if part.lower() == "local" else [part.split(":")[0]])]
    return loading_status(name if "/" in name else f"the {name} scorer", models)


def scored(
    bench: Workbench,
    name: str,
    loading: Future[Scorer | None],
    stop: StopButton,
    score: Callable[[Scorer | None], T],
    meanwhile: T,
) -> Generator[Update[T], None, T]:
    """`score(scorer)`, once the scorer has loaded. If that takes longer than a frame, `meanwhile` is shown."""
    try:
        scorer = yield from wait(loading, stop, lambda: scorer_status(name), meanwhile)
        if scorer is None:
            return score(None)
        stop.check()
        with bench.turns.ending_early(scorer.stop):
            work = in_background(partial(score, scorer if scorer.remote else TakingTurns(scorer, bench.turns)))
            return (yield from wait(work, stop, lambda: f"Scoring with {scorer.name}…", meanwhile))
    except Stopped:
        raise
    except Exception as error:
        return score(Unavailable(name, explain(error)))
