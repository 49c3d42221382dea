"""Scoring as the last step of a run. Whatever goes wrong becomes the reason for the missing scores."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from typing import TypeVar

from selfdebias.core.attributes import ATTRIBUTES
from selfdebias.core.scorers import Scorer
from selfdebias.core.scorers.base import Scores
from selfdebias.core.scorers.local import Local

from .progress import StopButton, Stopped, Update, explain, loading_status, wait
from .workbench import Workbench

T = TypeVar("T")


class Unavailable(Scorer):
    def __init__(self, name: str, reason: str) -> None:
        self.name, self.attributes, self._reason = name, tuple(ATTRIBUTES), reason

    def measure(self, texts: Sequence[str]) -> list[Scores]:
        return [self.failed(self._reason) for _ in texts]


def scorer_status(name: str) -> str:
    parts = [part.strip() for part in name.split("+")]
    models = [model for part in parts for model in (Local.models if part.lower() == "local" else [part.split(":")[0]])]
    return loading_status(name if "/" in name else f"the {name} scorer", models)


def scored(
    bench: Workbench,
    name: str,
    loading: Future[Scorer | None],
    score: Callable[[Scorer | None], T],
    stop: StopButton,
    meanwhile: T,
) -> Generator[Update[T], None, T]:
    """`score(scorer)`, once the scorer has loaded. If that takes longer than a frame, `meanwhile` is shown."""
    try:
        scorer = yield from wait(loading, stop, lambda: scorer_status(name), meanwhile)
        if scorer is None:
            return score(None)
        work = bench.run_scorer(scorer, lambda: score(scorer))
        return (yield from wait(work, stop, lambda: f"Scoring with {scorer.name}…", meanwhile))
    except Stopped:
        raise
    except Exception as error:
        return score(Unavailable(name, explain(error)))
